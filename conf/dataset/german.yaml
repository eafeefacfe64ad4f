# 1,000 loan applicants: 1 is a good risk and 2 a bad one. The costs are the donor's.
name: german
path: ${csopt.data:german.csv.gz}
target: target
positive: 2
costs:
  fn: 5
  fp: 1
