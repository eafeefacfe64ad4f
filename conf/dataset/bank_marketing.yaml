# 37,931 sales calls. A call costs 1; missing a subscriber costs the interest on their deposit.
name: bank_marketing
path: ${csopt.data:bank_marketing.csv.gz}
target: target
positive: "yes"
# Other costs may replace these, and the columns must not then become features.
drop: [cost_fn, cost_fp, cost_tp, cost_tn]
costs:
  fn: cost_fn
  fp: cost_fp
  tp: cost_tp
  tn: cost_tn
