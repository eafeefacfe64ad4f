dataset:
  name: null
  path: loans.csv
  target: status
  positive: bad
  test_path: null
  test_size: 0.25
  test_from: null
  group: null
  time: null
  weight: null
  drop: null
  keep: null
  categorical: null
  text: null
  monotone: null
  outcome: null
  header: null
  skip_rows: null
  separator: null
  encoding: null
  sheet: null
  decimal: null
  day_first: null
  case_sensitive: false
  order: null
costs:
  fn: 5
  fp: 1
  tp: null
  tn: null
  matrix: null
  path: null
task:
  name: cost
  beta: 1.0
  epsilon: null
  background: null
  metric: null
  at_recall: null
  at_precision: null
backend:
  name: auto
loss:
  name: auto
features:
  name: auto
strategy:
  name: auto
search:
  n_trials: 12
  timeout: null
  n_jobs: 1
  storage: null
  study: csopt
  scheduler: null
  folds: 2
  repeats: 1
  prune: true
tracking:
  enabled: false
  uri: null
  experiment: csopt
  models: all
  name: null
  keep_rows: true
decide:
  capacity: null
  per: null
  decision: null
  priors: null
  min_precision: null
  min_recall: null
  confidence: null
  share: null
baseline:
  decision: null
  score: null
  meanings: null
report:
  by: null
  volume: null
seed: 0
output: auto_killed
