"""Give XGBoost the costs: in its scikit-learn wrapper, then in `cv` with a cost for each row."""

import numpy as np
import xgboost as xgb
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

import csopt

X, y = make_classification(6_000, n_informative=6, weights=[0.9], flip_y=0.05, random_state=0)
X_rest, X_test, y_rest, y_test = train_test_split(X, y, random_state=0)
X_train, X_valid, y_train, y_valid = train_test_split(X_rest, y_rest, random_state=0)

# [true][decision]: a false alarm costs 1 and a miss costs 10.
costs = np.array([[0, 1], [10, 0]])
objective = csopt.xgboost_objective(costs)
model = xgb.XGBClassifier(
    objective=objective,
    base_score=objective.base_score(y_train),
    eval_metric=objective.metric(),
    early_stopping_rounds=20,
    max_depth=4,
)
model.fit(X_train, y_train, eval_set=[(X_valid, y_valid)], verbose=False)
print(f"Test cost of model.predict:    {costs[y_test, model.predict(X_test)].mean():.3f}")
print(f"Test cost of objective.decide: {costs[y_test, objective.decide(model, X_test)].mean():.3f}")

# Now each row has its own price for a miss, and R rises to 8 over the first 20 rounds.
by_row = np.tile(costs.astype(float), (len(y_rest), 1, 1))
by_row[:, 1, 0] = np.random.default_rng(0).lognormal(2, 0.8, len(y_rest))
objective = csopt.xgboost_objective(by_row, R=8, ramp=20)
scores = xgb.cv(
    {**objective.params(y_rest), "max_depth": 4},
    xgb.DMatrix(X_rest, y_rest, **objective.row_numbers()),
    num_boost_round=40,
    obj=objective,
    custom_metric=objective.metric(),
)
print(f"Cross-validated cost, priced by row: {scores['test-cost-mean'].iloc[-1]:.3f}")
