# csopt picks the number of trials, the folds and the cores.
n_trials: null
timeout: null
n_jobs: null
