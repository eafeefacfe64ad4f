"""The saving when a decision hides the outcome, as declining a loan does.

Two rules differ only on their swap set. A row there without an outcome counts with its worst and
its best class, which gives a range. If chance decided whether it got one, the rows that did stand
in for it: each row has the saving that the model expects, and each seen row adds what that missed,
over its propensity. That is the doubly robust estimator.
"""

import math

import numpy as np

from csopt._base.result import Comparison
from csopt._base.wording import counted, decimals_for
from csopt._data.costs.costs import Costs
from csopt._decide.goals.goal import ratio
from csopt._evidence.paired import Bootstrap, PairedComparison
from csopt._evidence.slices import Everyone
from csopt.protocols import Array

_Z = 1.96
# A few heavy rows may all have come out alike, and resampling them then shows no noise. As in the
# Agresti-Coull interval, the noise counts two more that came out worst.
_IMAGINED_ROWS = 2
_ERRORS_TOO_FEW = 3


def saving_on_all_rows(paired: PairedComparison, everyone: Everyone, other: Array) -> Comparison:
    """The model against the decisions `other`, on the labelled rows of `paired` and the rest.

    With a `saving_range`, `saving` is the value in it that is nearest to 0.
    """
    rows, labelled = everyone.rows, paired.rows
    differs, is_seen = everyone.decisions != other, np.arange(len(rows)) < len(labelled)
    chances = is_seen * 1.0 if everyone.chances is None else everyone.chances
    if _explored_too_few(chances[differs], is_seen[differs]):
        chances = is_seen * 1.0
    is_unknown = differs & (chances == 0)
    if not paired.goal.uses_costs:
        # A measure is no sum over the rows, so no row's part in it can be bounded alone.
        found = paired.against(other[is_seen])
        found["significant"] &= not is_unknown.any()
        return found | {"n_unknown": int(is_unknown.sum())}
    gaps = _gaps(paired, everyone, other)
    least, most, expected = gaps.min(axis=1), gaps.max(axis=1), (everyone.proba * gaps).sum(axis=1)
    real = gaps[np.flatnonzero(is_seen), labelled.labels]
    estimated = expected.copy()
    estimated[is_seen] += (real - expected[is_seen]) / chances[is_seen]
    least[is_seen] = most[is_seen] = real
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    bootstrap, shares = Bootstrap(rows, 0), weights / weights.sum()

    is_covered = differs & ~is_seen & ~is_unknown
    worst_miss = np.maximum(most - expected, expected - least)[is_covered]
    jolts = shares[is_covered] * worst_miss / chances[is_covered]
    unseen_noise = math.sqrt(_IMAGINED_ROWS * np.mean(jolts**2)) if is_covered.any() else 0.0

    def end(terms: Array, side: int, noise: float = 0.0) -> tuple[float, float]:
        """A mean, and the low (0) or the high (1) end of its interval."""
        tally, mean = np.column_stack([terms, np.ones(len(terms))]), float(shares @ terms)
        interval = bootstrap.interval(bootstrap.resampled(tally, ratio)) or (-math.inf, math.inf)
        return mean, mean + (2 * side - 1) * math.hypot(interval[side] - mean, _Z * noise)

    (surely_above, floor), (surely_below, ceiling) = end(least, 0), end(most, 1)
    low, lower = end(np.where(is_unknown, least, estimated), 0, unseen_noise)
    high, upper = end(np.where(is_unknown, most, estimated), 1, unseen_noise)
    low, high = np.clip([low, high], surely_above, surely_below).tolist()
    lower, upper = np.clip([lower, upper], floor, ceiling).tolist()
    found = {
        "saving": min(max(0.0, low), high),
        "saving_interval": [lower, upper] if math.isfinite(upper - lower) else None,
        "saving_range": [low, high] if is_unknown.any() else None,
        "significant": (lower > 0 or upper < 0) and bootstrap.can_tell(differs),
        "n_unknown": int(is_unknown.sum()),
    }
    if is_covered.any():
        evidence = differs & is_seen & (chances < 0.5)
        found["effective_rows"] = effective_rows(weights[evidence] / chances[evidence])
    return found


def has_every_outcome(found: Comparison) -> bool:
    """If not, a slice's labelled rows are too few, or the wrong ones, to show its saving."""
    return not found.get("n_unknown") and "effective_rows" not in found


def effective_rows(weights: Array) -> float:
    """How many rows of equal weight would give a mean that is as precise (Kish)."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def unknowns_in_words(found: Comparison, model: str, rival: str, costs: Costs) -> list[str]:
    """What the missing outcomes mean for the saving against `rival`."""
    sentences = []
    if n_unknown := found.get("n_unknown"):
        what = "what it gains cannot be told"
        if ends := found.get("saving_range"):
            decimals = decimals_for(max(map(abs, ends)), 3)
            what = "it saves anything from {:z,.{n}f} to {:z,.{n}f} a row".format(*ends, n=decimals)
            what += ", if their amounts are as expected" * bool(costs.outcome)
        sentences.append(
            f"{model} differs from {rival} on {counted(n_unknown, 'row')} without an outcome, "
            f"so {what}."
        )
        sentences.append(
            f"It is {'better' if found['saving'] > 0 else 'worse'} whatever those outcomes are."
            if found["significant"]
            else "These rows cannot tell which is better. decide.explore buys such outcomes, and "
            "dataset.propensity counts them."
        )
    if "effective_rows" in found:
        sentences.append(
            "Explored rows stand in for those whose outcome was left to chance. Where the two "
            f"differ, they are worth {counted(round(found['effective_rows']), 'row')}."
        )
    return sentences


def _explored_too_few(chances: Array, is_seen: Array) -> bool:
    """Whether far fewer rows were seen than their chances promise, as when labels are still due."""
    unseen = chances[~is_seen & (chances > 0)]
    stood_for = (1 / chances[is_seen] - 1).sum()
    return bool(len(unseen) - stood_for > _ERRORS_TOO_FEW * math.sqrt((1 / unseen).sum()))


def _gaps(paired: PairedComparison, everyone: Everyone, other: Array) -> Array:
    """(rows, classes): what the model would save on each row, were it of each class."""
    n_rows, known = len(everyone.rows), paired.rows
    costs = np.broadcast_to(everyone.rows.costs, (n_rows, *known.costs.shape[-2:]))
    at = np.arange(n_rows)
    gaps = costs[at, :, other] - costs[at, :, everyone.decisions]
    # An amount that is known only afterwards takes the place of its expectation.
    at, real = at[: len(known)], np.broadcast_to(known.costs, (len(known), *costs.shape[1:]))
    bills = (real[at, known.labels, made[at]] for made in (other, everyone.decisions))
    gaps[at, known.labels] = next(bills) - next(bills)
    return gaps
