# @package _global_
# Run a sweep's jobs side by side on this machine, one for each core.
defaults:
  - override /hydra/launcher: joblib

hydra:
  launcher:
    n_jobs: -1
    batch_size: 1
