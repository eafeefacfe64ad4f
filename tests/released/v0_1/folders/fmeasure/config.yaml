dataset:
  name: null
  path: loans.csv
  target: status
  positive: bad
  test_path: null
  test_size: 0.25
  group: null
  time: null
  weight: null
  drop: null
  keep: null
  categorical: null
  header: null
  skip_rows: null
  separator: null
  encoding: null
  sheet: null
  decimal: null
  day_first: null
  case_sensitive: false
costs:
  fn: null
  fp: null
  tp: null
  tn: null
  matrix: null
  path: null
task:
  name: fmeasure
  beta: 2.0
  epsilon: null
  background: null
backend:
  name: linear
loss:
  name: auto
strategy:
  name: auto
search:
  n_trials: 3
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
decide:
  capacity: null
  per: null
  decision: null
  priors: null
  min_precision: null
  min_recall: null
  confidence: null
seed: 0
output: fmeasure
