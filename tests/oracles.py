"""Models whose probabilities are known, for tests of what is done with them."""

import numpy as np
import pandas as pd
from scipy.special import expit

from csopt._base import Part
from csopt._costs import parse_costs
from csopt._features import Encoder
from csopt._goals import LeastCost
from csopt._math import Calibrator
from csopt._model import Component, DecisionModel, Member, Predictor
from csopt._table import Schema, Target

FIVE_TO_ONE = [[0, 1], [5, 0]]
M = [[0, 1, 2], [6, 0, 1], [3, 2, 0]]


class Reader:
    """Reads its probabilities from the features, which it may sharpen or flatten."""

    def __init__(self, power):
        self.power = power

    def margins(self, features):
        return self.power * np.log(features.to_numpy(dtype=float))


def reader(n_classes=2, power=1.0):
    nothing = np.empty(0, dtype=int)
    encoder = Encoder("raw", nothing, nothing, nothing, [])
    member = Member("reader", encoder, Reader(power), np.zeros(n_classes))
    return Predictor.plain(Component((member,), Calibrator.identity(n_classes)))


def both(p):
    return np.column_stack([1 - np.asarray(p), p])


def rows(proba, **columns):
    """The input that makes an oracle answer `proba`; one column stands for two classes."""
    proba = both(proba) if np.ndim(proba) == 1 else np.asarray(proba)
    return pd.DataFrame(proba).add_prefix("p").assign(**columns)


def oracle(costs=FIVE_TO_ONE, classes=("fine", "risky"), validation=None, **more):
    target = Target("y", classes, 1 if len(classes) == 2 else None)
    return DecisionModel(
        Schema.infer(rows(np.random.default_rng(0).dirichlet(np.ones(len(classes)), 5))),
        target,
        reader(len(classes)),
        parse_costs(costs, target),
        validation=validation,
        **{"goal": LeastCost(), "parts": (Part(0, "reader", "cross_entropy", {}),)} | more,
    )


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
