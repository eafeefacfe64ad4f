# The root of every run's config. A key that no group sets keeps the default of its schema.
defaults:
  - _self_
  - dataset: default
  - task: cost
  - backend: auto
  - loss: auto
  - features: auto
  - strategy: auto
  - search: default
  - tracking: default
  - launcher: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  output_subdir: null
  job:
    name: csopt
    chdir: false
