# @package _global_
# Submit a sweep as a Slurm job array. The nodes must see this folder and this Python.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  launcher:
    cpus_per_task: ${search.n_jobs}
    mem_gb: 8
    timeout_min: 240
    # A job that is put back in the queue resumes its study.
    max_num_timeout: 3
