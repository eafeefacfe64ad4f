"""The course of a boosting fit: the step size, the loss of each round, and when to stop."""

import math
from typing import Protocol

import numpy as np

from csopt._learners.params import count, number
from csopt._math import loss_scale, rate_factors, softmax, stages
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

    def keep(self, n_rounds: int) -> None:
        """Drop all later rounds."""

    def model(self) -> Model:
        """The trees so far."""


def run_rounds(request: FitRequest, booster: Booster) -> Fit:
    """Train through the stages of the loss.

    How many rounds the data can bear is not known beforehand. If the first stage stops
    improving before its share is up, its best round is taken as the length of training: the
    booster goes back to that stage's share of it, and the later stages follow at that pace.
    """
    course = _Course(request, booster)
    plan = stages(request.loss)
    span = course.loss_rounds or course.length
    for index, (_, loss) in enumerate(plan[:-1]):
        until = math.ceil(plan[index + 1][0] * span)
        if index == 0 and course.watched and not course.loss_rounds:
            if best := course.train(loss, until, stop_early=True):
                span = best
                course.go_back_to(math.ceil(plan[1][0] * span))
        else:
            course.train(loss, until, stop_early=False)
    course.train(plan[-1][1], course.length, stop_early=course.watched)
    if course.best_round:
        course.go_back_to(course.best_round)
    settled = {"n_rounds": course.length, "loss_rounds": span, "kept_rounds": course.done}
    return Fit(booster.model(), course.curve, settled)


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
        self.best_round = 0
        self.curve: list[float] = []

    def train(self, loss: Loss, until: int, *, stop_early: bool) -> int | None:
        """Train up to the round `until`. If the loss stalls first, return its best round."""
        until = min(until, self._last)
        self.best_round = 0
        if self.done >= until or self._is_out_of_time():
            return None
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
                lowest, self.best_round = value, self.done
            if value < to_beat:
                to_beat, last_gain = value * (1 - _LEAST_GAIN), self.done
            elif self.done - last_gain >= max(self._patience, self.done // 8):
                return self.best_round
        return None

    def go_back_to(self, n_rounds: int) -> None:
        self._booster.keep(n_rounds)
        self.done = n_rounds

    def _is_out_of_time(self) -> bool:
        return self.done > 0 and self._request.is_overdue()


def _mean(values: Array, weights: Array | None) -> float:
    if weights is None:
        return float(values.mean())
    return float(values @ weights / (weights.sum() or 1.0))


def _rounds(run: float, rate: float) -> int:
    return min(math.ceil(run / rate), _MOST_ROUNDS)
