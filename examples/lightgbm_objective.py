"""Give LightGBM the costs of three classes. Needs the `lightgbm` extra."""

import lightgbm as lgb
import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

import csopt

X, y = make_classification(4_000, n_informative=6, n_classes=3, flip_y=0.2, random_state=0)
X_rest, X_test, y_rest, y_test = train_test_split(X, y, random_state=0)
X_train, X_valid, y_train, y_valid = train_test_split(X_rest, y_rest, random_state=0)

# [true][decision]
costs = np.array([[0, 1, 2], [6, 0, 1], [3, 2, 0]])
objective = csopt.lightgbm_objective(costs)
booster = lgb.train(
    {**objective.params(), "num_leaves": 15, "verbosity": -1},
    lgb.Dataset(X_train, y_train),
    init_model=objective.init_model(X_train, y_train),
    valid_sets=[lgb.Dataset(X_valid, y_valid)],
    feval=objective.metric(),
    callbacks=[lgb.early_stopping(20, verbose=False)],
)
most_likely = objective.proba(booster, X_test).argmax(axis=1)
cheapest = objective.decide(booster, X_test)
print(f"Test cost of the most likely class: {costs[y_test, most_likely].mean():.3f}")
print(f"Test cost of the cheapest decision: {costs[y_test, cheapest].mean():.3f}")
