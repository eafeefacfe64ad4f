import numpy as np
import pandas as pd
import pytest

import csopt
from csopt.testing import FeaturesContract

plugin = pytest.importorskip("csopt_neighbours", reason="needs plugins/csopt-neighbours installed")


class TestNeighbours(FeaturesContract):
    @pytest.fixture
    def step(self):
        return plugin.Neighbours()


def patches(n_rows=2000):
    places = pd.DataFrame(np.random.default_rng(0).uniform(0, 4, (n_rows, 2)), columns=["e", "n"])
    return places, np.floor(places).sum(axis=1).astype(int) % 2


def test_a_linear_model_finds_patches_with_it():
    X, y = patches()

    def accuracy(features):
        model = csopt.CostSensitiveClassifier(backend="linear", features=features)
        return np.mean(model.fit(X[:1500], y[:1500]).predict(X[1500:]) == y[1500:])

    assert accuracy("plain") < 0.6
    assert accuracy("neighbours") > 0.85


def test_it_declines_with_its_reason():
    X, y = patches(100)
    with pytest.raises(csopt.CsoptError, match="needs 2 to 20 columns of numbers"):
        csopt.CostSensitiveClassifier(features="neighbours").fit(X[["e"]], y)
