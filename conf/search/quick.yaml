# A first look.
n_trials: 8
folds: 3
repeats: 1
