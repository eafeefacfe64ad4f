"""The course of a boosting fit: the step size, the loss of each round, and when to stop."""

import math
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from csopt._base.math.link import loss_scale, softmax, stages
from csopt._base.math.losses import CrossEntropy
from csopt._base.math.schedules import rate_factors
from csopt._learners.params import count, number
from csopt._learners.starts import recall, remember
from csopt.protocols import Array, Fit, FitRequest, Loss, Model, Params

ROUND_DEFAULTS: Params = {"n_rounds": 0, "loss_rounds": 0, "kept_rounds": 0}
"""The rounds that the schedule spans, that the loss's progress spans, and that are trained.

At 0 each is chosen by the fit: by early stopping if there are validation rows.
"""

# Lengths of training as learning rate times rounds, so that they hold for any step size.
_LONGEST_RUN = 80.0
_RUN_WITHOUT_VALIDATION = 15.0
_PATIENCE = 2.0
_BETWEEN_CHECKS = 0.4
_MOST_ROUNDS = 3_000
_LEAST_GAIN = 1e-3


class Booster(Protocol):
    """The steps that differ between boosting libraries."""

    def use(self, loss: Loss) -> None:
        """Train on this loss from now on."""

    def grow(self, index: int, rate: float) -> None:
        """Add one round of trees."""

    def valid_margins(self) -> Array:
        """The margins of the validation rows, (n, J)."""

    def resume(self, model: Any, n_rounds: int) -> None:
        """Go on from the first rounds of a model that was trained on the same rows."""

    def model(self, n_rounds: int) -> Model:
        """The trees of the first rounds."""


def run_rounds(request: FitRequest, booster: Booster) -> Fit:
    """Train through the stages of the loss.

    How many rounds the data can bear is not known beforehand. So the first stage runs until it
    stops improving, and its best round is taken as the length of training: the booster goes back
    to that stage's share of it, and the later stages follow at that pace.
    """
    course = _Course(request, booster)
    (_, first), *later = stages(request.loss)
    span = course.loss_rounds or course.length
    if not later:
        model = course.begin(first, course.length, stop_early=course.watched)
    else:
        finds_span = course.watched and not course.loss_rounds
        until = course.length if finds_span else math.ceil(later[0][0] * span)
        model = course.begin(first, until, stop_early=finds_span)
        span = course.done if finds_span else span
        if not request.is_overdue():
            course.done = min(course.done, math.ceil(later[0][0] * span))
            booster.resume(model, course.done)
            for (_, loss), (end, _) in pairwise(later):
                course.train(loss, math.ceil(end * span), stop_early=False)
            course.train(later[-1][1], course.length, stop_early=course.watched)
            model = booster.model(course.done)
    settled = {"n_rounds": course.length, "loss_rounds": span, "kept_rounds": course.done}
    return Fit(model, course.curve, settled)


class _Start(NamedTuple):
    model: Model
    n_rounds: int
    curve: tuple[float, ...]
    stopped_on: Any
    """The validation features that ended it early, if any did."""


class _Course:
    def __init__(self, request: FitRequest, booster: Booster) -> None:
        params = request.params
        self._request, self._booster = request, booster
        rate = number(params, "learning_rate", 1e-12)
        n_rounds, self.loss_rounds, kept = (count(params, name, 0) for name in ROUND_DEFAULTS)
        self.watched = request.valid is not None and not kept
        run = _LONGEST_RUN if self.watched else _RUN_WITHOUT_VALIDATION
        self.length = n_rounds or max(_rounds(run, rate), kept)
        self._last = min(kept or self.length, self.length)
        self._stride = min(_rounds(_BETWEEN_CHECKS, rate), 10)
        self._patience = min(max(_rounds(_PATIENCE, rate), 8), 100)
        # A new rate makes the library configure itself again, so it changes only now and then.
        progress = np.arange(self.length) // self._stride * self._stride / self.length
        self._rates = rate * rate_factors(
            params["schedule"], progress, number(params, "half_life", 1e-6)
        )
        self.done = 0
        self.curve: list[float] = []

    def begin(self, loss: Loss, until: int, *, stop_early: bool) -> Model:
        """The first stage. Cross-entropy is trained once, for all the losses that start with it."""
        request, until = self._request, min(until, self._last)
        valid = request.valid if stop_early else None
        seen = valid.features if valid else None
        settings = {name: v for name, v in request.params.items() if name not in ROUND_DEFAULTS}
        # A start that the clock cut short serves only fits that are under a clock too.
        is_timed = request.deadline < math.inf
        key = (settings, self.length, request.seed, is_timed, valid and valid.weights)
        is_shared = type(loss) is CrossEntropy
        start = recall(request, "rounds", key) if is_shared and request.loss != loss else None
        if start and start.stopped_on is seen and (valid or start.n_rounds >= until):
            self.done, self.curve = start.n_rounds if valid else until, list(start.curve)
            return start.model
        self.train(loss, until, stop_early=stop_early)
        model = self._booster.model(self.done)
        if is_shared:
            start = _Start(model, self.done, tuple(self.curve), seen)
            remember(request, "rounds", key, start)
        return model

    def train(self, loss: Loss, until: int, *, stop_early: bool) -> None:
        """Train up to the round `until`. With `stop_early`, `done` ends as the best round."""
        until, best_round = min(until, self._last), 0
        if self.done >= until or self._is_out_of_time():
            return
        self._booster.use(loss)
        valid = self._request.valid
        scale = 1.0 if valid is None else loss_scale(loss, valid.labels, valid.costs, valid.weights)
        lowest, last_gain, to_beat = math.inf, self.done, math.inf
        while self.done < until and not self._is_out_of_time():
            self._booster.grow(self.done, float(self._rates[self.done]))
            self.done += 1
            if valid is None or (self.done % self._stride and self.done < until):
                continue
            proba = softmax(self._booster.valid_margins())
            by_row = loss.value(proba, valid.labels, valid.costs)
            value = scale * _mean(by_row, valid.weights)
            self.curve.append(value)
            if not stop_early:
                continue
            if value < lowest:
                lowest, best_round = value, self.done
            if value < to_beat:
                to_beat, last_gain = value * (1 - _LEAST_GAIN), self.done
            elif self.done - last_gain >= max(self._patience, self.done // 8):
                break
        self.done = best_round or self.done

    def _is_out_of_time(self) -> bool:
        return self.done > 0 and self._request.is_overdue()


def _mean(values: Array, weights: Array | None) -> float:
    if weights is None:
        return float(values.mean())
    return float(values @ weights / (weights.sum() or 1.0))


def _rounds(run: float, rate: float) -> int:
    return min(math.ceil(run / rate), _MOST_ROUNDS)
