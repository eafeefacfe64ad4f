"""Whether a model is asked to decide far from the boundaries that its loss attended to."""

import math
from collections.abc import Sequence
from dataclasses import fields
from itertools import combinations

import numpy as np

from csopt._base.math.link import margin_curvature
from csopt._base.records import Part
from csopt._base.registry import component, installed
from csopt.protocols import Array, Loss

_LOG_ODDS = np.linspace(-12, 12, 481)
_MOST_MATRICES = 40
_MOST_CLASSES = 8
_SAFE_SHIFT = math.log(2)
_LEAST_ATTENTION = 0.25


def far_from_focus(
    parts: Sequence[Part], trained: Array, asked: Array, priors: Array
) -> str | None:
    """A warning, if losses that neglect the boundaries of `asked` make up most of the model.

    Both are costs, with any change of class balance folded into `asked`.
    """
    losses = [(loss, part.share) for part in parts if (loss := _cost_aware_loss(part))]
    if sum(share for _, share in losses) < 0.5:
        return None
    trained, asked = _some(trained), _some(asked)
    for pair in combinations(np.argsort(-priors)[:_MOST_CLASSES], 2):
        proba = np.zeros((len(_LOG_ODDS), len(priors)))
        proba[:, pair[0]], proba[:, pair[1]] = 1 / (1 + np.exp([_LOG_ODDS, -_LOG_ODDS]))
        old, new = _boundaries(proba, trained), _boundaries(proba, asked)
        if not len(old) or not len(new):
            continue
        shifts = abs(_LOG_ODDS[new, None] - _LOG_ODDS[old]).min(axis=1)
        neglect = np.zeros(len(new))
        for loss, share in losses:
            attention = _attention(loss, proba, trained, pair[0])
            neglect += share * (attention[new] < _LEAST_ATTENTION * np.median(attention[old]))
        far = (shifts > _SAFE_SHIFT) & (neglect >= 0.5)
        if far.mean() >= 0.5:
            focus = getattr(losses[0][0], "R", None)
            return (
                f"The model was trained{f' at R={focus:.3g}' if focus else ''} to be right near "
                "the boundary of its own costs, and these settings move the odds at the boundary "
                f"by a factor of {math.exp(np.median(shifts[far])):,.1f}. Its probabilities are "
                "rougher there; retraining for the new settings, or with loss=cross_entropy, "
                "would be wiser."
            )
    return None


def _cost_aware_loss(part: Part) -> Loss | None:
    if part.loss not in installed("loss"):
        return None
    kind = component("loss", part.loss)
    params = part.params
    loss = kind(
        **{field.name: params[field.name] for field in fields(kind) if field.name in params}
    )
    return loss if loss.uses_costs else None


def _some(costs: Array) -> Array:
    return costs[None] if costs.ndim == 2 else costs[:: len(costs) // _MOST_MATRICES + 1]


def _boundaries(proba: Array, matrices: Array) -> Array:
    """The places along `proba` where the cheapest decision changes, for each matrix in turn."""
    return np.nonzero(np.diff((proba @ matrices).argmin(axis=2), axis=1))[1]


def _attention(loss: Loss, proba: Array, matrices: Array, label: int) -> Array:
    """The weight that the loss gives rows at each of `proba`, where cross-entropy gives 1."""
    curvature = sum(margin_curvature(loss, proba, costs)[:, label] for costs in matrices)
    return curvature / (proba[:, label] * (1 - proba[:, label]))
