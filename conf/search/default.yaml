# csopt picks the number of trials and the folds.
n_trials: null
timeout: null
n_jobs: 1
