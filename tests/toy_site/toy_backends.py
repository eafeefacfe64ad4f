"""Backends that tests can steer and watch. They are installed while this folder is on the path."""

import time
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from typing import ClassVar

import numpy as np

from csopt.protocols import Fit

Linear = entry_points(group="csopt.backends")["linear"].load()


@dataclass
class Reading:
    power: float

    def margins(self, features):
        return self.power * np.log(features.to_numpy(dtype=float))

    def arrays(self):
        return {"power": np.array(self.power)}


class Reader:
    """Reads its probabilities from the features. A fit to all rows raises them to `power`."""

    space: ClassVar = {}
    defaults: ClassVar = {"power": 1.0}
    encoding, own_loss, flexible = "raw", None, False

    def declines(self, problem):
        return None

    def fit(self, request):
        return Fit(Reading(1.0 if request.valid else request.params["power"]))

    def load(self, arrays):
        return Reading(float(arrays["power"]))


class Endless(Linear):
    """Trains until it is told to stop."""

    allowed: ClassVar = []

    def fit(self, request):
        self.allowed.append(request.deadline - time.monotonic())
        time.sleep(max(self.allowed[-1], 0))
        return super().fit(request)


class Stopping(Linear):
    """Reports a different best length on each fold that it may watch."""

    seen: ClassVar = []

    def starts(self, problem):
        return [{}]

    def fit(self, request):
        self.seen.append("watched" if request.valid else request.params["max_iterations"])
        return replace(super().fit(request), settled={"max_iterations": 10 * len(self.seen)})
