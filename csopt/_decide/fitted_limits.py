"""What the `decide` keys come to for one row: a class balance, thresholds and a price.

They are found on the validation rows and stored with the model, so that a row gets the same
decision alone or in a batch.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.math.costs import cheapest, expected_costs
from csopt._base.math.labels import Label
from csopt._base.wording import amount
from csopt._decide.constraints import next_best, price_of_share
from csopt._decide.floors import precision_threshold, recall_threshold
from csopt._decide.settings import Floors, Settings
from csopt._decide.validation import Validation
from csopt._graph.nodes import apply, columns_of, row_sums, width_of
from csopt.protocols import Array

# Finite, so that a forbidden decision still ranks before one that has run out.
FORBIDDEN = float(np.finfo(float).max) / 4
# A floor's threshold is some row's very probability, which rounding must not bring below it.
_SLACK_IN_LOG_ODDS = 1e-5
_HALF_STEP = 2.0**-53 * (1 + 2.0**-52)
_MOST_STEPS = 100
_TOLERANCE = 1e-8


@dataclass(frozen=True)
class FittedLimits:
    priors: Array | None = None
    ratios: Array | None = None
    """Each class's share now, over its share in training."""
    always_from: float = math.inf
    never_below: float = -math.inf
    """Thresholds on the probability of the floors' class, under the balance of training."""
    price: float = 0.0
    """What the limited decision costs on top, to keep to its share."""
    notes: tuple[str, ...] = ()

    def rebalanced(self, proba: Any) -> Any:
        return proba if self.ratios is None else shifted(proba, self.ratios)

    def ranked(self, settings: Settings, proba: Any, expected: Any) -> Any:
        """`expected` costs, changed so that the least is the decision that the limits call for.

        They and `proba` are matrices, or the nodes of a graph.
        """
        ranked, decisions = expected, np.arange(width_of(expected))
        if floors := settings.floors:
            score, is_flag = proba[:, [floors.label]], decisions == floors.decision
            if math.isfinite(self.never_below):
                barred = (score < _eased(self.never_below)) & is_flag
                ranked = apply("where", barred, FORBIDDEN, ranked)
            if math.isfinite(self.always_from):
                least = apply("min", *columns_of(ranked))
                just_below = least - apply("max", apply("abs", least), 1e-280) * _HALF_STEP
                due = self.is_due(floors, proba) & is_flag
                ranked = apply("where", due, just_below, ranked)
        return ranked + self.price * (decisions == settings.limited)

    def is_due(self, floors: Floors, proba: Any) -> Any:
        """Whether the floor on recall needs each row flagged."""
        return proba[:, [floors.label]] >= _eased(min(self.always_from, 2.0))

    def with_floors(
        self, floors: Floors, validation: Validation, costs: Array | None, label: Label
    ) -> Self:
        """`costs` are those in force for the validation rows, where they are known."""
        rows = validation.scored(floors.label)
        confidence, always_from, never_below = floors.confidence, math.inf, -math.inf
        if floors.recall and floors.precision and confidence:
            confidence = 1 - (1 - confidence) / 2
        promises = []
        if floors.recall:
            lowest = recall_threshold(rows, floors.recall, confidence)
            always_from = min(validation.readings(floors.label, lowest))
            promises.append(f"recall at least {floors.recall:g}")
        if floors.precision:
            costs = _known(costs, "A floor on precision")
            wanted = cheapest(self.rebalanced(validation.proba), costs) == floors.decision
            ratios = np.ones(validation.proba.shape[1]) if self.ratios is None else self.ratios
            highest = precision_threshold(
                rows.where(wanted | (rows.scores >= always_from)),
                floors.precision,
                confidence,
                ratios[floors.label] / np.delete(ratios, floors.label).max(),
            )
            never_below = max(validation.readings(floors.label, highest))
            promises.append(f"precision at least {floors.precision:g}")
        if never_below > always_from:
            raise CsoptError(
                f"The data cannot support {' and '.join(promises)} at once: the rows that the "
                "recall needs bring the precision too low. Lower one floor, or decide.confidence."
            )
        fitted = replace(self, always_from=always_from, never_below=never_below)
        sure = f"{floors.confidence * 100:g}% confidence" if floors.confidence else "no margin"
        return fitted.noted(
            f"For {str(label)!r}, {' and '.join(promises)} with {sure}, "
            f"judged on {validation.n_rows:,} validation rows: {fitted._thresholds_in_words()}."
        )

    def with_share(
        self, settings: Settings, validation: Validation, costs: Array | None, decision: Label
    ) -> Self:
        assert settings.share is not None
        proba, weights = validation.like_final, validation.weights
        if self.ratios is not None:
            weights = self.ratios[validation.labels] * (1.0 if weights is None else weights)
        expected = expected_costs(self.rebalanced(proba), _known(costs, "A share"))
        savings = next_best(self.ranked(settings, proba, expected), settings.limited)[1]
        price = price_of_share(savings, weights, settings.share) if settings.share else FORBIDDEN
        limit = f"{str(decision)!r} to {settings.share * 100:.4g}% of rows"
        if not settings.share:
            return replace(self, price=price).noted(f"No row gets {str(decision)!r}.")
        return replace(self, price=price).noted(
            f"To keep {limit}, it goes only to a row that it is expected to save more than "
            f"{amount(price)}, judged on {validation.n_rows:,} validation rows."
            if price
            else f"The costs alone keep {limit}."
        )

    def noted(self, note: str) -> Self:
        return replace(self, notes=(*self.notes, note))

    def _thresholds_in_words(self) -> str:
        rules = []
        if math.isfinite(self.always_from):
            rules.append(f"always flagged from a probability of {self.always_from:.3g}")
        if math.isfinite(self.never_below):
            rules.append(f"never flagged below a probability of {self.never_below:.3g}")
        scale = "" if self.ratios is None else " (under the balance of training)"
        return f"a row is {' and '.join(rules)}{scale}" if rules else "the costs alone achieve it"


def _eased(proba: float) -> float:
    return proba * (1 - _SLACK_IN_LOG_ODDS * (1 - proba) - 1e-15)


def _known(costs: Array | None, what: str) -> Array:
    if costs is None:
        raise CsoptError(
            f"{what} is checked on the validation rows, which have no such per-row costs. "
            "Use the run's own costs or plain numbers, or train again."
        )
    return costs


def shifted(proba: Any, ratios: Array) -> Any:
    """`ratios` holds each class's new share divided by its old one."""
    scaled = proba * ratios
    return scaled / row_sums(scaled)


def estimate_priors(proba: Array, old: Array) -> tuple[Array, Array]:
    """The class shares under which unlabelled rows are likeliest, and their standard errors.

    One imagined row, split among the classes as in `old`, keeps every share above zero. The
    likelihood is the one that Saerens et al. climb by EM; Newton's method needs far fewer steps.
    """
    likelihoods = proba / old

    def height(shares: Array) -> float:
        return float(np.log(likelihoods @ shares).sum() + old @ np.log(shares))

    shares = old
    for _ in range(_MOST_STEPS):
        # Derivatives are by each share's relative change, which keeps rare classes well scaled.
        posterior = shifted(likelihoods, shares)
        inverse = np.linalg.inv(posterior.T @ posterior + np.diag(old))
        along = inverse @ shares
        covariance = inverse - np.outer(along, along) / (shares @ along)
        gradient = posterior.sum(axis=0) + old - (len(proba) + 1) * shares
        step = covariance @ gradient
        if gradient @ step < _TOLERANCE:
            break
        step /= max(1.0, -step.min() / 0.9)
        reached = height(shares)
        while height(shares * (1 + step)) < reached and abs(step).max() > _TOLERANCE:
            step /= 2
        shares = shares * (1 + step)
    return shares / shares.sum(), shares * np.sqrt(np.diag(covariance).clip(0))
