"""What the held-out rows say about thresholds, wrong costs, calibration and other runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.math.costs import best_constant, cheapest, expected_costs, paid, regrets
from csopt._base.result import Comparison, Result
from csopt._data.table.dataset import Dataset
from csopt._decide.constraints import Constraints
from csopt._decide.goals.goal import Forecast, Goal
from csopt._evidence.paired import Bootstrap, PairedComparison
from csopt._evidence.results import words
from csopt._evidence.results.reading import REMEDY
from csopt.protocols import Array

FACTORS = 2.0 ** np.linspace(-3, 3, 13)


@dataclass(frozen=True)
class HeldOut:
    """The model's probabilities and decisions for rows that it was not trained on."""

    proba: Array
    labels: Array
    costs: Array
    decisions: Array
    weights: Array
    limits: Constraints
    units: Array | None
    """Rows that share one are resampled together."""
    expected: Array
    """The costs to decide by. They differ from `costs` where those are known only afterwards."""

    @classmethod
    def read(cls, path: Path) -> "HeldOut":
        try:
            with np.load(path) as arrays:
                labels = arrays["labels"]
                weights = arrays.get("weights", np.ones(len(labels)))
                return cls(
                    arrays["proba"],
                    labels,
                    arrays["costs"],
                    arrays["decisions"],
                    weights,
                    Constraints(tuple(arrays.get("limits", ()))),
                    arrays.get("units"),
                    arrays.get("expected", arrays["costs"]),
                )
        except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
            raise CsoptError(f"{path} is missing or damaged ({error}). {REMEDY}") from error

    @cached_property
    def shares(self) -> Array:
        return self.weights / self.weights.sum()

    def mean_cost(self, decisions: Array, costs: Array | None = None) -> float:
        prices = self.costs if costs is None else costs
        return float(self.shares @ paid(self.labels, decisions, prices))

    def within_limits(self, limits: Constraints) -> Array:
        """The cheapest decisions that keep to the limits on these very rows."""
        forecast = Forecast(self.proba, self.labels, self.expected, self.weights)
        return cheapest(self.proba, self.expected + limits.surcharge(forecast, self.expected))

    def cost_by_threshold(self, label: int, decision: int, thresholds: Array) -> Array:
        """Rows whose probability of `label` reaches the threshold get `decision`, and the rest
        the cheapest of the others."""
        expected = expected_costs(self.proba, self.expected)
        expected[:, decision] = np.inf
        below = paid(self.labels, expected.argmin(axis=1), self.costs)
        above = paid(self.labels, np.full(len(below), decision), self.costs)
        return self.shares @ below + self._sum_from(self.proba[:, label], above - below, thresholds)

    def score_by_threshold(self, goal: Goal, background: int, thresholds: Array) -> Array:
        """Of flagging rows with their likeliest other class."""
        others = np.where(np.arange(self.proba.shape[1]) == background, -1.0, self.proba)
        choices = np.full(len(others), background), others.argmax(axis=1)
        below, above = (goal.tally(self.labels, made, self.costs) for made in choices)
        gains = [self._sum_from(others.max(axis=1), term, thresholds) for term in (above - below).T]
        return goal.score_of(self.shares @ below + np.column_stack(gains))

    def precision_and_recall(self, background: int, thresholds: Array) -> tuple[Array, Array]:
        """Of flagging rows with their likeliest other class; NaN where none is flagged."""
        others = np.where(np.arange(self.proba.shape[1]) == background, -1.0, self.proba)
        scores = others.max(axis=1)
        hits = self._sum_from(scores, others.argmax(axis=1) == self.labels, thresholds)
        flagged = self._sum_from(scores, np.ones(len(scores)), thresholds)
        with np.errstate(invalid="ignore", divide="ignore"):
            return hits / flagged, hits / (self.shares @ (self.labels != background))

    def under_wrong_costs(self, label: int) -> Array:
        """If mistakes on `label` really cost each of `FACTORS` times as much: the mean cost of the
        decisions as made, of deciding again with the true costs, and of the best constant."""
        both, found = np.array([self.costs, self.expected], dtype=float), []
        extra = np.zeros_like(both)
        extra[..., label, :] = (both - both.min(axis=-1, keepdims=True))[..., label, :]
        for factor in FACTORS:
            true, told = both + (factor - 1) * extra
            constant = np.full(len(self.labels), best_constant(self.labels, true, self.shares))
            rules = (self.decisions, cheapest(self.proba, told), constant)
            found.append([self.mean_cost(decisions, true) for decisions in rules])
        return np.array(found).T

    def reliability(self, label: int) -> tuple[Array, Array]:
        """The mean probability, and the share that has `label`, in bins of equally many rows."""
        proba = self.proba[:, label]
        n_bins = int(np.clip(len(proba) // 40, 2, 12))
        bins = np.searchsorted(np.quantile(proba, np.arange(1, n_bins) / n_bins), proba)
        mass, said, seen = (
            np.bincount(bins, self.shares * values) for values in (1.0, proba, self.labels == label)
        )
        return said[mass > 0] / mass[mass > 0], seen[mass > 0] / mass[mass > 0]

    def by_stake(self) -> list[int]:
        """The classes, from the one whose mistakes are dearest."""
        stakes = regrets(self.costs).max(axis=-1).reshape(-1, self.proba.shape[1]).mean(axis=0)
        return np.argsort(-stakes, kind="stable").tolist()

    def _sum_from(self, scores: Array, values: Array, thresholds: Array) -> Array:
        order = np.argsort(scores)
        tails = np.append(np.cumsum((self.shares * values)[order][::-1])[::-1], 0.0)
        return tails[np.searchsorted(scores[order], thresholds)]


def paired_differences(runs: Mapping[Path, Result]) -> dict[Path, Comparison]:
    """What the first run, the best in validation, saves against each that shares its test rows."""
    (first, leader), *others = runs.items()
    alike = [folder for folder, result in others if _test_rows(result) == _test_rows(leader)]
    if not (leader["test"] and alike):
        return {}
    rows = HeldOut.read(first / "evidence.npz")
    data = Dataset(rows.labels, rows.labels, rows.costs, rows.weights, rows.units)
    paired = PairedComparison(words.goal_of(leader), data, rows.decisions, Bootstrap(data, 0))
    return {
        folder: paired.against(HeldOut.read(folder / "evidence.npz").decisions) for folder in alike
    }


def _test_rows(result: Result) -> object:
    data = result["data"]
    rows = data.get("test_fingerprint") or (data["fingerprint"], data["split"], result["seed"])
    return rows, result["costs"]["decisions"]
