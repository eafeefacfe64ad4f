"""A Hydra application that finds the eights among scikit-learn's digits.

python app.py -m 'C=tag(log, interval(1e-4, 10))' scale=true,false 't=interval(0, 1)'
python app.py -m hydra.sweeper.sampler=cone 't=interval(0, 1)'
"""

import hydra
from omegaconf import DictConfig
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, f1_score
from sklearn.model_selection import cross_val_predict


@hydra.main(config_path=".", config_name="config", version_base="1.3")
def main(config: DictConfig) -> dict[str, float]:
    X, digits = load_digits(return_X_y=True)
    y = digits == 8
    # For F1, CONE prices a miss at 2 - t and a false alarm at t.
    weights = {True: 2 - config.t, False: max(config.t, 1e-6)}
    model = LogisticRegression(C=config.C, class_weight=weights, solver="liblinear")
    flagged = cross_val_predict(model, X / 16 if config.scale else X, y, cv=3)
    tn, fp, fn, tp = confusion_matrix(y, flagged).ravel()
    return {"value": f1_score(y, flagged), "tp": tp, "fn": fn, "fp": fp, "tn": tn}


if __name__ == "__main__":
    main()
