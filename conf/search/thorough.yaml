# For when an hour is worth a small gain.
n_trials: 300
timeout: 3600
