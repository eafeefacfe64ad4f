"""The Bregman paper's softmax mixture, with up to two hidden layers, trained by SGD."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, Literal

from csopt._base.math.schedules import SCHEDULES
from csopt._learners.models import centre_of
from csopt._learners.network_model import NetworkModel
from csopt.protocols import Array, Choice, Fit, FitRequest, Float, Int, Params, Problem, Space

PAPER: Params = {
    "hidden_layers": 0,
    "units": 2,
    "learning_rate": 0.3,
    "schedule": "inverse",
    "averaging": 0.0,
    "l2": 0.0,
}
"""The network of Santos-Rodríguez et al. (2009), equations 33 to 35."""

_MOST_COLUMNS_FOR_HIDDEN_LAYERS = 50_000


class Network:
    """A small neural network, from the Bregman paper's mixture to two hidden layers."""

    space: ClassVar[Space] = {
        "hidden_layers": Int(0, 2),
        "width": Choice((32, 64, 128)),
        "units": Int(1, 4),
        "learning_rate": Float(0.03, 4.0, log=True),
        "schedule": Choice(SCHEDULES),
        "half_life": Float(0.02, 1.0, log=True),
        "l2": Float(0.05, 100.0, log=True),
    }
    defaults: ClassVar[Params] = {
        "hidden_layers": 2,
        "width": 64,
        "units": 1,
        "learning_rate": 1.0,
        "schedule": "cosine",
        "half_life": 0.2,
        "l2": 1.0,
        "epochs": None,
        "averaging": 0.4,
        "first_stop": 1.0,
        "last_stop": 1.0,
    }
    encoding: ClassVar[Literal["squashed"]] = "squashed"
    own_loss: ClassVar[str | None] = None
    flexible: ClassVar[bool] = True

    def declines(self, problem: Problem) -> str | None:
        return None

    def starts(self, problem: Problem) -> Sequence[Params]:
        """For intricate problems, for noisy ones, and the paper's own."""
        intricate = {"width": 128, "l2": 2.0} if problem.n_rows >= 3_000 else {}
        noisy = {"hidden_layers": 1, "learning_rate": 0.2, "l2": 20.0}
        if problem.n_features > _MOST_COLUMNS_FOR_HIDDEN_LAYERS:
            return [{"hidden_layers": 0}, PAPER]
        return [intricate, noisy, PAPER]

    def fit(self, request: FitRequest) -> Fit:
        # Importing numba takes half a second, which a model that only predicts can spare.
        from csopt._learners.network_training import NetworkTraining

        fit = NetworkTraining(request).run()
        assert isinstance(fit.model, NetworkModel)
        return replace(fit, model=replace(fit.model, centre=centre_of(request.train)))

    def load(self, arrays: Mapping[str, Array]) -> NetworkModel:
        return NetworkModel.from_arrays(arrays)
