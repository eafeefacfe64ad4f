"""From a model's margins to probabilities that can be trusted under any costs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from csopt._base.math.link import softmax
from csopt._base.math.stacking import fit_stack
from csopt.protocols import Array

_SMALLEST_SLOPE = 1e-3
_MOST_KNOTS = 7


@dataclass(frozen=True)
class Calibrator:
    """A rising map of margins.

    With two classes it is piecewise linear in the log-odds, bending at `knots`. With more, it
    mixes the log-probabilities with a squashed copy of them, which tames an overconfident model.
    """

    knots: Array
    slopes: Array
    biases: Array

    @classmethod
    def identity(cls, n_classes: int) -> Self:
        return cls(np.empty(0), _unit_slopes(n_classes, 0), np.zeros(n_classes))

    @classmethod
    def fit(
        cls, margins: Array, labels: Array, weights: Array | None = None, *, trusted: bool = False
    ) -> Self:
        """Fit to rows that the model did not train on.

        `trusted` margins, as from cross-entropy, are changed only on good evidence.
        """
        n_classes = margins.shape[1]
        knots = _knots(margins[:, 1] - margins[:, 0], labels) if n_classes == 2 else np.empty(0)
        centre = _unit_slopes(n_classes, len(knots))
        precision = (4.0 if trusted else 0.1) / len(centre) * np.eye(len(centre))
        if n_classes == 2:
            # Neighbouring slopes stay alike unless the rows say otherwise.
            bends = np.diff(np.eye(len(centre)), axis=0)
            precision += (30.0 if trusted else 4.0) * bends.T @ bends
        slopes, biases = fit_stack(
            _terms(margins, knots),
            labels,
            weights,
            centre=centre,
            precision=precision,
            bias_precision=10.0 if trusted else 0.1,
            lowest=_SMALLEST_SLOPE if n_classes == 2 else 0.0,
        )
        return cls(knots, slopes, biases)

    def margins(self, margins: Array) -> Array:
        return np.tensordot(self.slopes, _terms(margins, self.knots), 1).T + self.biases

    def proba(self, margins: Array) -> Array:
        return softmax(self.margins(margins))


def _unit_slopes(n_classes: int, n_knots: int) -> Array:
    return np.ones(n_knots + 1) if n_classes == 2 else np.array([1.0, 0.0])


def _knots(scores: Array, labels: Array) -> Array:
    """Quantiles that give both classes an equal say; more of them as the rarer class grows."""
    counts = np.bincount(labels, minlength=2)
    n_knots = min(int(np.sqrt(counts.min() / 8)), _MOST_KNOTS)
    if not n_knots:
        return np.empty(0)
    shares = np.arange(1, n_knots + 1) / (n_knots + 1)
    return np.unique(np.quantile(scores, shares, weights=1 / counts[labels], method="inverted_cdf"))


def _terms(margins: Array, knots: Array) -> Array:
    """The scores that the slopes multiply, (P, J, n)."""
    if margins.shape[1] > 2:
        log_proba = np.ascontiguousarray(np.log(softmax(margins)).T)
        return np.stack([log_proba, -np.log1p(-log_proba)])
    scores = np.subtract(margins[:, 1], margins[:, 0], dtype=float)
    edges = np.concatenate([[-np.inf], knots, [np.inf]])
    terms = np.zeros((len(knots) + 1, 2, len(scores)))
    lows, highs = edges[:-1, None], edges[1:, None]
    np.minimum(np.maximum(scores, lows, out=terms[:, 1]), highs, out=terms[:, 1])
    terms[:, 1] -= np.minimum(np.maximum(0.0, lows), highs)
    return terms
