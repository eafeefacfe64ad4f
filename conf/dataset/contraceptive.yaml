# 1,473 women's method: 1 is none, 2 long-term and 3 short-term. The costs are an illustration.
name: contraceptive
path: ${csopt.data:contraceptive.csv.gz}
target: target
costs:
  matrix:
    1: {1: 0, 2: 1, 3: 2}
    2: {1: 6, 2: 0, 3: 1}
    3: {1: 3, 2: 2, 3: 0}
