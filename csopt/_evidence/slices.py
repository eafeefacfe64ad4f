"""The model on each value or band of a column, and where it clearly loses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

from csopt._base.math.costs import paid
from csopt._base.math.labels import Label
from csopt._base.math.link import softmax
from csopt._base.records import Scale
from csopt._base.wording import amount, counted
from csopt._data.table.dataset import Dataset
from csopt._evidence.paired import Bootstrap, PairedComparison
from csopt.protocols import Array

_RISK, _TAIL = 0.05, 0.025
_FEWEST_ROWS_TO_LOSE = 30
_MOST_NAMED = 3
_MOST_TILT = 50.0


@dataclass(frozen=True)
class Everyone:
    """The labelled rows, then any others, such as declined applicants, and their decisions."""

    rows: Dataset
    decisions: Array
    proba: Array
    right: Sequence[int]
    """For each class, the decision that suits it."""
    chances: Array | None = None
    """Of each row's outcome being seen, where the file has propensities."""


@dataclass(frozen=True)
class Slicer:
    """`paired` and `proba` cover the labelled rows."""

    paired: PairedComparison
    proba: Array
    decisions: Sequence[Label]
    flag: tuple[int, int] | None
    """The positive class and the decision that suits it."""
    right: Sequence[int]
    reference: tuple[str, Array] | None
    """The name and the decisions of the baseline that savings are counted against."""
    baselines: Mapping[str, Array]
    """The decisions that the model should not lose to in any slice, by their titles."""
    everyone: Everyone
    seed: int

    def slices(self, columns: Mapping[str, Mapping[str, Array]]) -> list[dict[str, Any]]:
        # A slice is hardly level with two constants at once, so they count as one test.
        has_incumbent = self.reference is not None and self.reference[0] == "incumbent"
        n_tests = sum(map(len, columns.values())) * (1 + has_incumbent)
        found = []
        for column, by_value in columns.items():
            for value, rows in by_value.items():
                labelled = rows[rows < len(self.proba)]
                figures = (
                    self._figures(labelled, _RISK / n_tests) if len(labelled) else self._blank()
                )
                figures["n_unlabelled"] = len(rows) - len(labelled)
                found.append({"column": column, "value": value, **figures, **self._shares(rows)})
        return found

    def _blank(self) -> dict[str, Any]:
        """The figures of a slice in which no row has a label."""
        usual = self._figures(np.arange(1), _RISK)
        return {name: usual[name] if name == "against" else None for name in usual} | {"n_rows": 0}

    def _shares(self, rows: Array) -> dict[str, Any]:
        whole, made = self.everyone.rows, self.everyone.decisions[rows]
        data = replace(whole, features=whole.labels, beside=None).take(rows)
        paired = PairedComparison(self.paired.goal, data, made, Bootstrap(data, self.seed))
        shares = {
            str(name): _rate(paired, made == at, np.ones(len(rows)))
            for at, name in enumerate(self.decisions)
        }
        return {
            "shares": {name: rate[0] for name, rate in shares.items()},
            "share_intervals": {name: rate[1] for name, rate in shares.items()},
        }

    def _figures(self, rows: Array, risk: float) -> dict[str, Any]:
        whole = self.paired
        data = replace(whole.rows, features=whole.rows.labels, beside=None).take(rows)
        paired = PairedComparison(
            whole.goal, data, whole.decisions[rows], Bootstrap(data, self.seed)
        )
        figures = {"n_rows": len(rows), **paired.own()}
        if self.reference:
            saving = paired.against(self.reference[1][rows])
            figures |= {"against": self.reference[0]}
            figures |= {key: saving[key] for key in ("saving", "saving_interval")}
        everyone, made = np.ones(len(rows)), paired.decisions
        mistaken = np.isin(made, self.right) & (made != np.array(self.right)[data.labels])
        rates = {"error_rate": _rate(paired, mistaken, everyone)}
        if self.flag:
            chance, real = self.proba[rows, self.flag[0]], data.labels == self.flag[0]
            rates |= {
                "predicted_rate": _rate(paired, chance, everyone),
                "observed_rate": _rate(paired, real, everyone),
                "false_negative_rate": _rate(paired, mistaken, real),
                "false_positive_rate": _rate(paired, made == self.flag[1], ~real),
                "auc": _auc(paired, chance, real),
            }
        for name, (rate, interval) in rates.items():
            figures |= {name: rate, f"{name}_interval": interval}
        return figures | {"loses_to": self._loss(paired, rows, risk)}

    def _loss(self, paired: PairedComparison, rows: Array, risk: float) -> dict[str, Any] | None:
        """The baseline that beats the model by most, among those that do beyond doubt."""
        losses, n_units = list[dict[str, Any]](), paired.bootstrap.n_units
        for title, decisions in self.baselines.items() if n_units > 2 else ():
            outcome = paired.against(decisions[rows])
            if len(rows) >= _FEWEST_ROWS_TO_LOSE and outcome["significant"]:
                error = max(
                    paired.error(decisions[rows]), self._expected_error(paired, rows, decisions)
                )
                if outcome["saving"] < stdtrit(n_units - 1, risk) * error:
                    losses.append({"rival": title, "by": -outcome["saving"]})
        return max(losses, key=lambda loss: loss["by"], default=None)

    def _expected_error(self, paired: PairedComparison, rows: Array, decisions: Array) -> float:
        """The noise if the two were level, since a slice may lack a rare class by chance."""
        data, proba = paired.rows, self.proba[rows]
        if not paired.goal.uses_costs:
            return 0.0
        classes = (np.full(len(rows), label) for label in range(data.n_classes))
        gaps = np.column_stack(
            [
                paid(c, decisions[rows], data.costs) - paid(c, paired.decisions, data.costs)
                for c in classes
            ]
        )
        weights = np.ones(len(rows)) if data.weights is None else data.weights

        def tilted(tilt: float) -> Array:
            return softmax(np.log(proba) + tilt * gaps / abs(gaps).max())

        def saving(tilt: float) -> float:
            return float(weights @ (tilted(tilt) * gaps).sum(axis=1))

        if gaps.any() and saving(-_MOST_TILT) < 0 < saving(_MOST_TILT):
            proba = tilted(brentq(saving, -_MOST_TILT, _MOST_TILT, xtol=1e-3))
        spread = (proba * gaps**2).sum(axis=1) - (proba * gaps).sum(axis=1) ** 2
        return float(np.sqrt(weights**2 @ spread.clip(0)) / weights.sum())


def failures_in_words(slices: Sequence[Mapping[str, Any]], scale: Scale) -> list[str]:
    """One sentence for each of the slices that lose most in all."""
    lost = [one for one in slices if one["loses_to"]]
    lost.sort(key=lambda one: -one["loses_to"]["by"] * one["n_rows"])
    sentences = [
        f"Where {one['column']} is {one['value']} ({counted(one['n_rows'], 'row')}) it loses to "
        f"{one['loses_to']['rival']} by {amount(one['loses_to']['by'])}"
        f"{'' if scale.rises else ' a row'}, which is more than noise among "
        f"{counted(len(slices), 'slice')}."
        for one in lost[:_MOST_NAMED]
    ]
    rest = len(lost) - _MOST_NAMED
    return sentences + [f"It clearly loses in {counted(rest, 'other slice')} too."] * (rest > 0)


def _rate(
    paired: PairedComparison, hits: Array, among: Array
) -> tuple[float | None, list[float] | None]:
    weights = among * (1.0 if paired.rows.weights is None else paired.rows.weights)
    if not weights.sum():
        return None, None
    resampled = _resampled_mean(paired, hits, among)
    interval = paired.bootstrap.interval(resampled)
    rate = float(hits @ weights / weights.sum())
    if interval and hits.dtype == bool and rate in (0, 1):
        # No resample differs, so this is the exact bound for none, or all, of so many rows.
        edge = _TAIL ** ((weights**2).sum() / weights.sum() ** 2)
        interval = [float(edge), 1.0] if rate else [0.0, float(1 - edge)]
    return rate, interval


def _resampled_mean(paired: PairedComparison, values: Array, among: Array) -> Array:
    """NaN for a resample that holds none of the rows."""
    terms = np.column_stack([values * among, among * 1.0])
    with np.errstate(invalid="ignore"):
        return paired.bootstrap.resampled(terms, lambda sums: sums[:, 0] / sums[:, 1])


def _auc(
    paired: PairedComparison, scores: Array, real: Array
) -> tuple[float | None, list[float] | None]:
    """Resampled through each row's share of the other class that it is rightly ranked against."""
    weights = np.ones(len(real)) if paired.rows.weights is None else paired.rows.weights
    ranks = np.unique(scores, return_inverse=True)[1]
    positive, negative = (np.bincount(ranks, weights * side) for side in (real, ~real))
    if not (positive.sum() and negative.sum()):
        return None, None
    beaten = ((np.cumsum(negative) - negative / 2) / negative.sum())[ranks]
    beating = (1 - (np.cumsum(positive) - positive / 2) / positive.sum())[ranks]
    auc = float(np.average(beaten, weights=weights * real))
    halves = _resampled_mean(paired, beaten, real) + _resampled_mean(paired, beating, ~real)
    return auc, paired.bootstrap.interval((halves - auc).clip(0, 1))
