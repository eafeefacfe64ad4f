import optuna
import pytest
from exact_learner import CASES, ExactLearner
from optuna.testing import pytest_samplers
from optuna.trial import TrialState
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score

from csopt import ConeSampler, CsoptError, CsoptWarning

LEARNER = ExactLearner.of(CASES[0])


def new_study(storage=None, **options):
    sampler = ConeSampler(seed=0, **options)
    return optuna.create_study(
        direction="maximize", sampler=sampler, storage=storage, study_name="f", load_if_exists=True
    )


def ts(study):
    return [trial.params["t"] for trial in study.trials]


class TestOptunasContract(
    pytest_samplers.BasicSamplerTestCase, pytest_samplers.SingleOnlySamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return ConeSampler


@pytest.mark.parametrize("strategy", ["cone", "dinkelbach", "bisection"])
def test_a_resumed_study_tries_what_one_search_would(strategy, tmp_path):
    for _ in range(2):
        journal = optuna.storages.journal.JournalFileBackend(str(tmp_path / "study.log"))
        study = new_study(optuna.storages.JournalStorage(journal), strategy=strategy)
        study.optimize(LEARNER.objective, n_trials=4)
    whole = new_study(strategy=strategy)
    whole.optimize(LEARNER.objective, n_trials=8)
    assert ts(study) == ts(whole)


@pytest.mark.parametrize("order", [1, -1])
def test_trials_side_by_side_get_different_t(order):
    study = new_study()
    for _ in range(3):
        trials = [study.ask() for _ in range(4)][::order]
        for trial, value in [(trial, LEARNER.objective(trial)) for trial in trials]:
            study.tell(trial, value)
    assert len(set(ts(study))) == 12
    assert study.best_value == pytest.approx(LEARNER.optimum)


def test_workers_that_see_the_same_history_get_different_t():
    study = new_study()
    study.optimize(LEARNER.objective, n_trials=2)
    for _ in range(3):
        study.ask()
    values = optuna.distributions.FloatDistribution(0, 1)
    drawn = {study.sampler.sample_independent(study, one, "t", values) for one in study.trials[2:]}
    assert len(drawn) == 3


def test_a_failed_t_is_not_tried_again():
    study = new_study()
    trial = study.ask()
    trial.suggest_float("t", 0, 1)
    study.tell(trial, state=TrialState.FAIL)
    study.optimize(LEARNER.objective, n_trials=5)
    assert len(set(ts(study))) == 6


def test_a_tolerance_stops_the_study_and_the_bound_says_why():
    study = new_study(strategy="dinkelbach", tolerance=0.0)
    study.optimize(LEARNER.objective, n_trials=19)
    bound = study.sampler.bound(study)
    assert len(bound["steps"]) == len(study.trials) <= 3
    assert bound["value"] == bound["reached"] == pytest.approx(LEARNER.optimum)
    assert "no guarantee on new data" in bound["note"]


@pytest.mark.parametrize("t_first", [True, False])
def test_other_params_are_held_for_a_round(t_first):
    X, y = make_classification(200, n_features=5, weights=[0.8], flip_y=0.1, random_state=0)

    def objective(trial):
        if t_first:
            trial.suggest_float("t", 0, 1)
        C = trial.suggest_float("C", 0.01, 100, log=True)
        t = trial.suggest_float("t", 0, 1)
        predicted = LogisticRegression(C=C, class_weight={0: t, 1: 5 - t}).fit(X, y).predict(X)
        value = ConeSampler.report(trial, y, predicted)
        assert value == pytest.approx(fbeta_score(y, predicted, beta=2))
        return value

    study = new_study(beta=2, max_fits=3)
    study.optimize(objective, n_trials=9)
    drawn = [trial.params["C"] for trial in study.trials]
    assert [drawn.index(C) for C in drawn] == [0, 0, 0, 3, 3, 3, 6, 6, 6]
    assert ts(study)[::3] == [0.5] * 3
    assert len(set(ts(study)[:3])) == 3
    assert study.sampler.bound(study)["reached"] == study.best_value


def test_a_narrow_range_is_kept_to_without_repeats():
    def objective(trial):
        trial.suggest_float("t", 0.6, 0.7)
        return ConeSampler.report(trial, ["a", "b", "b"], ["a", "a", "b"], pos_label="b")

    study = new_study()
    study.optimize(objective, n_trials=6)
    assert len({t for t in ts(study) if 0.6 <= t <= 0.7}) == 6


def test_a_study_that_minimises_f_is_warned():
    with pytest.warns(CsoptWarning, match="direction='maximize'"):
        optuna.create_study(sampler=ConeSampler()).optimize(LEARNER.objective, n_trials=1)


def changing_rows(trial):
    trial.suggest_float("t", 0, 1)
    labels = [0, 1] * (trial.number + 1)
    return ConeSampler.report(trial, labels, labels)


@pytest.mark.parametrize(
    ("objective", "words"),
    [
        (lambda trial: trial.suggest_float("t", 0, 1), "ConeSampler.report"),
        (lambda trial: trial.suggest_int("t", 0, 1), "suggest_float"),
        (lambda trial: trial.suggest_float("t", 0, 9), "within 0 to 2"),
        (lambda trial: ConeSampler.report(trial, ["a", "b"], ["a", "b"]), "Set pos_label"),
        (lambda trial: ConeSampler.report(trial, [0, 1], [0]), "one label for each row"),
        (changing_rows, "different rows"),
    ],
)
def test_misuse_is_named(objective, words):
    with pytest.raises(CsoptError, match=words):
        new_study().optimize(objective, n_trials=3)
