import json
from dataclasses import dataclass

import numpy as np
import optuna
import pytest
from exact_learner import CASES, ExactLearner, exact_learners
from hypothesis import given

from csopt import ConeSampler, CsoptError
from csopt._decide.cone.fmeasure import Errors, Totals
from csopt._decide.cone.strategies import Cone, load_strategy
from csopt._decide.cone.t_search import TSearch, search_t
from csopt.protocols import History
from csopt.testing import StrategyContract

BUILT_IN = "auto cone cone_threshold dinkelbach grid bisection threshold imbalance".split()  # noqa: SIM905
LEARNER = ExactLearner.of(CASES[0])


def tried(name, learner=LEARNER, **settings):
    search = search_t(learner, load_strategy(name, settings), learner.totals)
    return [t for t, _ in search.fits]


def report_of(*fits, epsilon=None, **options):
    return TSearch(Totals(100, 900), fits, epsilon).report("these rows", "stump", **options)


class TestBuiltInStrategies(StrategyContract):
    @pytest.fixture(params=BUILT_IN)
    def strategy(self, request):
        return load_strategy(request.param)


def test_the_default_finds_and_certifies_the_optimum_in_five_fits_on_average():
    learners = [ExactLearner.of(case) for case in CASES]
    searches = [search_t(each, load_strategy("auto"), each.totals) for each in learners]
    for learner, search in zip(learners, searches, strict=True):
        assert search.best()[1] == pytest.approx(learner.optimum, abs=1e-12)
        assert -1e-12 <= search.history().bound - learner.optimum <= 1e-3
    assert np.mean([len(search.fits) for search in searches]) <= 5


@given(exact_learners())
def test_with_no_tolerance_the_default_certifies_exactly(learner):
    search = search_t(learner, load_strategy("auto", {"tolerance": 0}), learner.totals)
    assert search.best()[1] == pytest.approx(learner.optimum, abs=1e-9)
    assert search.history().bound == pytest.approx(learner.optimum, abs=1e-8)


def test_cone_halves_the_gap_with_the_most_room():
    # After 0.5 the left cone reaches 0.95 and the right 0.67; then 0.67 beats 0.55 and 0.53.
    assert tried("cone", max_fits=3, tolerance=None) == [0.5, 0.25, 0.75]


def test_cone_takes_the_widest_range_on_a_tie():
    # Both sides reach the cap of 1, the right one over more of t.
    search = TSearch(Totals(100, 900), ((0.3, Errors(5, 30)),))
    assert search.next_t(Cone()) == pytest.approx(0.65)


def test_the_rivals_try_what_their_papers_say():
    assert sorted(tried("grid", tolerance=None)) == pytest.approx(np.arange(1, 20) / 20)
    assert tried("bisection", max_fits=4, tolerance=None) == [0.5, 0.25, 0.375, 0.4375]
    assert tried("threshold") == [1.0]
    (t,) = tried("imbalance")
    assert (2 - t) * LEARNER.totals.positives == pytest.approx(t * LEARNER.totals.negatives)


def test_the_search_stops_early_unless_told_not_to():
    assert len(tried("cone", tolerance=0.02)) < len(tried("cone")) < 19
    assert len(tried("cone", tolerance=None)) == 19


def test_running_out_of_time_still_leaves_one_fit():
    assert len(search_t(LEARNER, Cone(), LEARNER.totals, out_of_time=lambda: True).fits) == 1


@pytest.mark.parametrize("name", ["cone", "dinkelbach", "bisection"])
def test_a_fit_that_flags_nothing_is_an_ordinary_step(name):
    learner = ExactLearner(10, 1000, 1, [(10, 0), (2, 200), (0, 1000)])
    search = search_t(learner, load_strategy(name), learner.totals)
    assert search.history().steps[0].f_measure == 0
    assert search.best()[1] == pytest.approx(learner.optimum)


def test_dinkelbach_keeps_exploring_when_the_learner_is_not_exact():
    def skewed(t):
        errors = LEARNER(t / 3)
        return Errors(errors.fn, errors.fp, LEARNER.profiles, np.zeros(len(LEARNER.profiles)))

    search = search_t(skewed, load_strategy("dinkelbach", {"max_fits": 6}), LEARNER.totals)
    assert len({t for t, _ in search.fits}) == 6


def test_a_later_fit_witnesses_the_epsilon_of_an_earlier_one():
    report = report_of((0.5, Errors(100, 0)), (0.25, Errors(40, 30)))
    assert [fit["epsilon"] for fit in report["fits"]] == [150 - 75, 0]
    bounds = [fit[f"{name}_bound"] for fit in report["fits"] for name in ("cone", "polygon")]
    assert min(bounds) >= report["reached"] == pytest.approx(120 / 190)
    assert json.loads(json.dumps(report, allow_nan=False)) == report


def test_another_threshold_witnesses_too_but_wins_only_if_thresholds_may_move():
    fits = (0.5, Errors(100, 0, np.array([[20.0, 20]]), np.array([-1.5]))), (0.2, Errors(40, 30))
    assert report_of(*fits)["reached"] == 0.8
    assert TSearch(Totals(100, 900), fits).best()[0] == 1
    assert TSearch(Totals(100, 900), fits, threshold=True).best() == (0, 0.8, -1.5)


def test_the_users_epsilon_loosens_the_bound_and_yields_to_evidence():
    good, poor = (0.5, Errors(40, 30)), (0.4, Errors(100, 0))
    assert report_of(good, epsilon=10)["value"] == pytest.approx(
        report_of(good)["value"] + 0.05, abs=0.02
    )
    assert "your ε = 10" in report_of(good, epsilon=10)["note"]
    overruled = report_of(good, poor, epsilon=0)
    assert overruled["value"] >= overruled["reached"]
    assert "false for 1 of 2 fits" in overruled["note"]


def test_the_sentence_says_what_is_covered_and_when_nothing_is():
    fit = (0.5, Errors(40, 30))
    for words in ("On these rows, no stump exceeds", "witnessed ε", "no guarantee on new data"):
        assert words in report_of(fit)["note"]
    assert report_of(fit, estimate=True)["note"].startswith("An estimate, not a bound")
    for empty in (report_of((0.5, Errors(0, 0))), report_of(fit, epsilon=500)):
        assert "says nothing" in empty["note"]
        assert not empty["informative"]


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("coen", {}, "Did you mean 'cone'"),
        ("cone", {"maxfits": 3}, "Did you mean 'max_fits'"),
        ("cone", {"max_fits": 0}, "max_fits must be"),
        ("grid", {"max_fits": 2.5}, "max_fits must be"),
        ("auto", {"tolerance": -1}, "tolerance is a gap"),
        ("auto", {"threshold": "no"}, "true or false"),
    ],
)
def test_bad_settings_are_named(name, settings, words):
    with pytest.raises(CsoptError, match=words):
        load_strategy(name, settings)


def test_bad_searches_are_refused():
    @dataclass(frozen=True)
    class Wild(Cone):
        def propose(self, history: History):
            return 2.0

    with pytest.raises(CsoptError, match="no positive row"):
        search_t(LEARNER, Cone(), Totals(0, 10))
    with pytest.raises(CsoptError, match="epsilon is a number"):
        search_t(LEARNER, Cone(), LEARNER.totals, epsilon=-1)
    with pytest.raises(ValueError, match="Wild proposed t = 2"):
        search_t(LEARNER, Wild(), LEARNER.totals)


@pytest.mark.parametrize("strategy", ["cone", "dinkelbach", "bisection"])
def test_the_sampler_tries_what_one_search_would(strategy):
    learner = ExactLearner.of(CASES[0])
    study = optuna.create_study(
        direction="maximize", sampler=ConeSampler(seed=0, strategy=strategy)
    )
    study.optimize(learner.objective, n_trials=8)
    whole = search_t(
        learner, load_strategy(strategy, {"max_fits": 8, "tolerance": None}), learner.totals
    )
    assert [trial.params["t"] for trial in study.trials] == [t for t, _ in whole.fits]
