# 1,000 loan applicants, coded as numbers: 1 is a good risk and 2 a bad one. The costs are the donor's.
name: german_numeric
path: ${csopt.data:german_numeric.csv.gz}
target: target
positive: 2
costs:
  fn: 5
  fp: 1
