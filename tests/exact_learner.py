"""Small model classes whose every error profile is known, so that a fit can be exact."""

import json
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

from csopt._decide.cone.fmeasure import Errors, Totals

CASES = [
    json.loads(line)
    for line in (Path(__file__).parent / "reference" / "cone.jsonl").read_text().splitlines()
]


class ExactLearner:
    def __init__(self, positives, negatives, beta, profiles):
        self.totals = Totals(positives, negatives, beta)
        self.profiles = np.array(profiles, dtype=float)
        self.optimum = float(self.totals.f_measure(*self.profiles.T).max())

    @classmethod
    def of(cls, case):
        return cls(case["positives"], case["negatives"], case["beta"], case["profiles"])

    def __call__(self, t):
        return Errors(*self.profiles[self.totals.cost(t, *self.profiles.T).argmin()].tolist())

    def objective(self, trial):
        errors, totals = self(trial.suggest_float("t", 0, 1)), self.totals
        trial.set_user_attr("tp", totals.positives - errors.fn)
        trial.set_user_attr("fn", errors.fn)
        trial.set_user_attr("fp", errors.fp)
        trial.set_user_attr("tn", totals.negatives - errors.fp)
        return float(totals.f_measure(errors.fn, errors.fp))


@st.composite
def exact_learners(draw):
    positives, negatives = draw(st.integers(1, 300)), draw(st.integers(1, 3000))
    profile = st.tuples(st.integers(0, positives), st.integers(0, negatives))
    profiles = [(0, negatives), (positives, 0), *draw(st.lists(profile, max_size=30))]
    return ExactLearner(positives, negatives, draw(st.sampled_from([0.3, 1, 2, 5])), profiles)
