"""Maximise F2 in an Optuna study of your own, and see how much is left to gain."""

import optuna
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score
from sklearn.model_selection import train_test_split

import csopt

BETA = 2.0
X, y = make_classification(6000, weights=[0.93], flip_y=0.02, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)


def fit(t):
    weights = {0: t, 1: 1 + BETA**2 - t}
    return LogisticRegression(class_weight=weights).fit(X_train, y_train)


def objective(trial):
    model = fit(trial.suggest_float("t", 0, 1))
    return csopt.ConeSampler.report(trial, y_train, model.predict(X_train))


optuna.logging.set_verbosity(optuna.logging.WARNING)
sampler = csopt.ConeSampler(BETA, tolerance=0.001)
study = optuna.create_study(direction="maximize", sampler=sampler)
study.optimize(objective, n_trials=19)

bound = sampler.bound(study)
print("    t     F2  bound")
for step in bound["steps"]:
    print(f"{step['t']:.3f}  {step['f_measure']:.3f}  {step['polygon_bound']:.3f}")
print(bound["note"])
predicted = fit(study.best_params["t"]).predict(X_test)
print(f"Test F2: {fbeta_score(y_test, predicted, beta=BETA):.3f}")
