"""Simulate how often `test.lower_bound` lies below a fixed rule's true F-measure.

    python benchmarks/f_coverage.py

The truth is the rule's F on two million rows of the same kind.
"""

from __future__ import annotations

import argparse
import itertools

import numpy as np
import pandas as pd

from csopt._decide.cone.fmeasure import FMeasure
from csopt._decide.goals.fmeasure import lower_bound

# The spread of the log of the weights, and the mean number of rows in a group.
DESIGNS = {"plain": (0, 1), "weights": (1, 1), "heavy": (2, 1), "groups": (0, 10), "both": (1, 10)}


def sample(
    rng: np.random.Generator, n_rows: int, design: str, n_classes: int, skill: float
) -> tuple[np.ndarray, ...]:
    """Labels, decisions, weights and groups. A tenth of the rows are positive.

    Groups differ in size, and their rows share most of their luck. Mistakes weigh more than hits.
    """
    spread, size = DESIGNS[design]
    groups = np.repeat(np.arange(n_rows // size), rng.geometric(1 / size, n_rows // size))
    noise = rng.normal(size=(3, len(groups)))
    cause, error, slip = 0.6 * noise + 0.8 * rng.normal(size=(3, groups[-1] + 1))[:, groups]
    real, flagged = cause > 1.28, skill * cause + np.sqrt(1 - skill**2) * error > 1.28
    kinds = rng.integers(1, n_classes, len(groups))
    labels = real * kinds
    decisions = flagged * np.where(slip > 1, kinds % (n_classes - 1) + 1, kinds)
    weights = np.exp(spread * (rng.normal(size=len(groups)) + 0.3 * (labels != decisions)))
    return labels, decisions, weights, groups


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=2000)
    draws, rng, rows = parser.parse_args().draws, np.random.default_rng(0), []
    for design, n_classes, skill in itertools.product(DESIGNS, (2, 4), (0.6, 0.97)):
        measures = [FMeasure(beta, n_classes) for beta in (0.5, 1, 3)]
        world = sample(rng, 2_000_000, design, n_classes, skill)
        truths = [measure.score(*world[:3]) for measure in measures]
        for n_rows in (200, 2000):
            tests = (sample(rng, n_rows, design, n_classes, skill) for _ in range(draws))
            bounds = np.array([[lower_bound(one, *test) for one in measures] for test in tests])
            rows += [
                (design, n_rows, measure.beta, (bound <= truth).mean(), np.median(truth - bound))
                for measure, truth, bound in zip(measures, truths, bounds.T, strict=True)
            ]
    table = pd.DataFrame(rows, columns=["design", "rows", "beta", "held", "slack"])
    print("The lowest share that held, over 2 and 4 classes and a weak and a strong rule")
    print(table.pivot_table("held", "design", ["rows", "beta"], "min").round(3))
    print("\nThe median distance below the truth")
    print(table.pivot_table("slack", "design", ["rows", "beta"], "median").round(3))


if __name__ == "__main__":
    main()
