import pytest

from csopt import CsoptError
from csopt._base.spec import ComponentSpec
from csopt._search.plan import Plan
from csopt._search.space import SearchSpace
from csopt.protocols import Choice, Float, Int, Problem

PROBLEM = Problem("cost", 500, 8, 2)


def space(backend="auto", loss="auto", backend_params=None, loss_params=None):
    plan = Plan(
        ComponentSpec(backend, backend_params or {}), ComponentSpec(loss, loss_params or {})
    )
    return SearchSpace.of(plan, PROBLEM)


def drawn(searched, slot):
    """The candidate of a sampler that always takes the top of a range, and what it was asked."""
    asked = {}

    def suggest(name, values, preset=None):
        asked[name] = values
        top = values.options[-1] if isinstance(values, Choice) else values.high
        return top if preset is None else preset

    start = searched.planned[slot] if slot < len(searched.planned) else None
    return searched.draw(suggest, start), asked


def test_the_first_trials_are_each_backend_with_cross_entropy():
    planned = space().planned
    assert {trial.backend for trial in planned[:4]} == {"linear", "xgboost", "network", "forest"}
    assert {trial.loss for trial in planned[:4]} == {"cross_entropy"}
    assert "bregman" in {trial.loss for trial in planned}
    assert [drawn(space(), slot)[0] for slot in range(len(planned))] == list(planned)


def test_r_its_rise_and_the_schedule_are_searched_together():
    _, asked = drawn(space("xgboost", "bregman"), 99)
    together = {"bregman.R", "bregman.warmup", "bregman.ramp", "xgboost.schedule"}
    assert together | {"xgboost.learning_rate", "xgboost.max_depth"} <= set(asked)


def test_a_param_can_be_fixed_or_given_a_new_range():
    searched = space(
        "xgboost",
        "bregman",
        {"max_depth": {"low": 1, "high": 2}, "schedule": ["linear"], "subsample": 1},
        {"R": {"low": 40, "high": 64}},
    )
    candidate, asked = drawn(searched, 99)
    assert asked["xgboost.max_depth"] == Int(1, 2)
    assert asked["bregman.R"] == Float(40, 64, log=True, origin=1)
    assert "xgboost.subsample" not in asked
    for trial in [candidate, *searched.planned]:
        assert trial.params["max_depth"] <= 2
        assert trial.params["R"] >= 40
        assert (trial.params["subsample"], trial.params["schedule"]) == (1, "linear")


def test_a_nested_param_reaches_one_backend_alone():
    planned = space(backend_params={"xgboost": {"learning_rate": 0.123}}).planned
    assert {t.backend for t in planned if t.params.get("learning_rate") == 0.123} == {"xgboost"}


def test_a_backend_tied_to_another_loss_sits_out():
    assert "forest" not in space(loss="bregman").backends


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (("svm", "bregman"), "its own hinge loss"),
        (("linar",), "Did you mean 'linear'"),
        (("xgboost", "auto", {"max_dept": 3}), "Did you mean 'max_depth'"),
        (("auto", "auto", {"linear": {"max_depth": 3}}), "backend.linear.max_depth is not"),
        (("xgboost", "auto", {"max_depth": 2.5}), "a whole number"),
        (("xgboost", "auto", {"schedule": "cosin"}), "Did you mean 'cosine'"),
        (("linear", "auto", {"l2": {"low": 2, "high": 1}}), "swap them"),
        (("linear", "auto", {"l2": {"min": 1}}), "is not a range"),
        (("linear", "auto", {}, {"R": 1}), "greater than 1"),
        (("linear", "auto", {}, {"R": {"low": 1, "high": 8}}), "low must be above 1"),
        (("linear", "cross_entropy", {}, {"R": 8}), "loss.R is not a param"),
    ],
)
def test_unusable_settings_are_refused_before_any_trial(settings, message):
    with pytest.raises(CsoptError, match=message):
        space(*settings)
