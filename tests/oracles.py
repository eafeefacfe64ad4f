"""Models whose probabilities are known, for tests of what is done with them."""

import json
import sys
import warnings
import zipfile
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

import csopt

FIVE_TO_ONE = [[0, 1], [5, 0]]
M = [[0, 1, 2], [6, 0, 1], [3, 2, 0]]


@contextmanager
def toy_backends():
    """Install the plugin in toy_site for a while, and give its module."""
    site = str(Path(__file__).with_name("toy_site"))
    sys.path.append(site)
    try:
        yield import_module("toy_backends")
    finally:
        sys.path.remove(site)


def both(p):
    return np.column_stack([1 - np.asarray(p), p])


def rows(proba, **columns):
    """The input that makes an oracle answer `proba`; one column stands for two classes."""
    proba = both(proba) if np.ndim(proba) == 1 else np.asarray(proba)
    return pd.DataFrame(proba).add_prefix("p").assign(**columns)


def oracle(costs=FIVE_TO_ONE, classes=("fine", "risky"), known=None, **settings):
    """A model that answers what `rows` holds. `known` are probabilities and class numbers."""
    even = np.random.default_rng(0).dirichlet(np.ones(len(classes)), 2 * len(classes))
    proba, labels = known or (even, np.arange(len(even)) % len(classes))
    positive = classes[1] if len(classes) == 2 else None
    settings = {"backend": "reader", "loss": "cross_entropy", "pos_label": positive} | settings
    classifier = csopt.CostSensitiveClassifier(costs, **settings)
    with toy_backends(), warnings.catch_warnings(action="ignore", category=csopt.CsoptWarning):
        return classifier.fit(rows(proba), np.array(classes)[labels]).model_


def saved_components(model, folder):
    """The backend of each member of each component, as the saved file has them."""
    with zipfile.ZipFile(model.save(folder)) as archive:
        predictor = json.loads(archive.read("state.json"))["state"]["predictors"][0]
    return [[member["backend"] for member in part["members"]] for part in predictor["components"]]


def forecasts(n_rows, share):
    """The true probabilities and class numbers of rows spread evenly over `gaussians`."""
    counts = [round(n_rows * (1 - share)), round(n_rows * share)]
    labels = np.repeat([0, 1], counts)
    x = np.concatenate([ndtri((np.arange(n) + 0.5) / n) for n in counts]) + 2 * labels
    order = np.random.default_rng(0).permutation(n_rows)
    return posterior(x[order], share), labels[order]


def gaussians(n_rows, share, rng, gap=2.0):
    """A feature that is N(0, 1) for negatives and N(gap, 1) for positives, and the labels."""
    labels = (rng.random(n_rows) < share).astype(int)
    return rng.normal(size=n_rows) + gap * labels, labels


def posterior(x, share, gap=2.0):
    return expit(gap * x - gap**2 / 2 + np.log(share / (1 - share)))


def loans(n_rows=400, seed=0):
    """Rows as people have them: text, gaps, whole numbers, an amount and a day."""
    rng = np.random.default_rng(seed)
    risk, labels = gaussians(n_rows, 0.3, rng)
    frame = pd.DataFrame(
        {
            "risk": risk.round(3),
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(18, 80, n_rows)),
            "town": np.where(rng.random(n_rows) < 0.2 + 0.4 * labels, "Ely", "Rye"),
            "amount": rng.integers(1, 30, n_rows),
            "day": rng.choice(["Mon", "Tue", "Wed"], n_rows),
        }
    )
    return frame, np.array(["good", "bad"])[labels]
