"""The estimators in scikit-learn code: per-row costs, a pipeline of your own, and F-measure."""

import numpy as np
from scipy.stats import loguniform
from sklearn import set_config
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import csopt

set_config(enable_metadata_routing=True)
X, y = make_classification(3000, weights=[0.9], flip_y=0.05, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
pipeline = make_pipeline(StandardScaler(), LogisticRegression())

# A check costs 10, and a missed fraud its amount.
costs = np.zeros((len(y), 2, 2))
costs[:, :, 1] = 10
costs[:, 1, 0] = np.random.default_rng(0).lognormal(4, 1, len(y))
for name, model in (
    ("ignores", pipeline),
    ("uses", csopt.CostSensitiveClassifier(backend="linear")),
):
    scores = cross_validate(model, X, y, scoring=csopt.savings_scorer(), params={"costs": costs})
    print(f"A linear model that {name} the costs saves {scores['test_score'].mean():.0%}.")

space = {"logisticregression__C": loguniform(1e-3, 10)}
search = csopt.CostSearchCV([[0, 1], [9, 0]], estimator=pipeline, param_distributions=space)
search.set_params(n_trials=6).fit(X_train, y_train)
print(f"With {search.best_params_} a test row costs {-search.score(X_test, y_test):.3f}.")

cone = csopt.ConeSearchCV(pipeline, n_trials=8).fit(X_train, y_train)
print(f"Trained at t = {cone.best_t_:.3f}, the test F1 is {cone.score(X_test, y_test):.3f}.")
print(cone.bound_note_)
