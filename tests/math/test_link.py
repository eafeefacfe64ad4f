import numpy as np
import pytest
from learner_problems import MISS_5, THREE_CLASSES
from scipy import special

from csopt._base.math.link import loss_scale, softmax, stages
from csopt._base.math.losses import Bregman, CrossEntropy

LABELS = np.repeat([0, 1, 2], [30, 8, 2])


def test_softmax_survives_huge_margins_and_never_gives_zero():
    margins = np.array([[0.3, -1.0, 2.0], [1e30, -1e30, 0.0]], dtype=np.float32)
    assert softmax(margins) == pytest.approx(special.softmax(margins, axis=1), abs=1e-7)
    assert softmax(margins).min() > 0


@pytest.mark.parametrize("R", [1.01, 8, 1000])
@pytest.mark.parametrize("per_row", [False, True])
@pytest.mark.parametrize("weights", [None, np.linspace(0, 3, 40)], ids=["even", "weighted"])
def test_the_scaled_loss_equals_cross_entropy_at_the_priors(R, per_row, weights):
    costs = THREE_CLASSES * (np.random.default_rng(0).uniform(1, 9, (40, 3, 3)) if per_row else 1)
    priors = np.bincount(LABELS, weights) / np.bincount(LABELS, weights).sum()
    bregman, log = (
        np.average(loss.value(np.tile(priors, (40, 1)), LABELS, costs), weights=weights)
        for loss in (Bregman(R), CrossEntropy())
    )
    assert loss_scale(Bregman(R), LABELS, costs, weights) * bregman == pytest.approx(log)


def test_cross_entropy_is_not_scaled():
    assert loss_scale(CrossEntropy(), LABELS, THREE_CLASSES) == 1


@pytest.mark.parametrize("costs", [np.zeros((2, 2)), np.array([[0.0, 0], [5, 0]]), MISS_5])
@pytest.mark.parametrize("labels", [[0, 0, 1], [0, 0, 0]])
def test_the_scale_is_finite_when_there_is_nothing_to_learn(costs, labels):
    assert 0 < loss_scale(Bregman(1000), np.array(labels), costs) < 1e6


def test_stages_rise_from_cross_entropy_to_R():
    (_, first), *later = stages(Bregman(R=128, warmup=0.25, ramp=0.5))
    assert first == CrossEntropy()
    assert [loss.R for _, loss in later] == pytest.approx([2, 8, 32, 128])
    assert [start for start, _ in later] == pytest.approx([0.25, 0.375, 0.5, 0.625], abs=1 / 64)


@pytest.mark.parametrize("loss", [CrossEntropy(), Bregman(64, 0, 0), Bregman(1.5, 0, 0.5)], ids=str)
def test_a_loss_that_need_not_rise_has_one_stage(loss):
    assert stages(loss) == [(0.0, loss.at(1.0))]
