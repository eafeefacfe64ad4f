"""The built-ins keep the contracts, and the contracts catch what breaks them."""

from dataclasses import dataclass, replace
from importlib.metadata import entry_points

import numpy as np
import pytest

from csopt.testing import BackendContract, LossContract

BACKENDS, LOSSES = entry_points(group="csopt.backends"), entry_points(group="csopt.losses")
Linear = BACKENDS["linear"].load()
Bregman, CrossEntropy = LOSSES["bregman"].load(), LOSSES["cross_entropy"].load()
COSTS = np.array([[0.0, 1.0], [5.0, 0.0]])


class TestBuiltInLosses(LossContract):
    @pytest.fixture(params=[CrossEntropy(), Bregman()], ids=["cross_entropy", "bregman"])
    def loss(self, request):
        return request.param


class TestBuiltInBackends(BackendContract):
    @pytest.fixture(params=["forest", "linear", "network", "svm", "xgboost"])
    def backend(self, request):
        return BACKENDS[request.param].load()()


@dataclass(frozen=True)
class WrongSign(Bregman):
    def gradient(self, proba, labels, costs):
        return -super().gradient(proba, labels, costs)


@dataclass(frozen=True)
class Mirrored(Bregman):
    def value(self, proba, labels, costs):
        return super().value(1 - proba, labels, costs.T)


class IgnoresWeights(Linear):
    def fit(self, request):
        return super().fit(replace(request, train=replace(request.train, weights=None)))


class SavesRounded(Linear):
    def load(self, arrays):
        return super().load({"weights": arrays["weights"].round(3)})


@pytest.mark.parametrize(
    ("test", "arguments"),
    [
        (LossContract().test_gradient_is_the_slope_of_the_value, (WrongSign(), COSTS)),
        (LossContract().test_its_minimum_leads_to_the_cheapest_decision, (Mirrored(), 0.05)),
        (BackendContract().test_honours_weights, (IgnoresWeights(),)),
        (BackendContract().test_a_saved_model_scores_the_same, (SavesRounded(),)),
    ],
)
def test_a_faulty_plugin_fails_its_contract(test, arguments):
    with pytest.raises(AssertionError):
        test(*arguments)
