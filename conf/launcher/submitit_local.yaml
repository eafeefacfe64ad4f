# @package _global_
# Rehearse a Slurm sweep on this machine. Every job starts at once.
defaults:
  - override /hydra/launcher: submitit_local

hydra:
  launcher:
    timeout_min: 240
