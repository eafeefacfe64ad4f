import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from oracles import gaussians, loans
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import f1_score, fbeta_score
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from csopt import ConeSearchCV, CostSearchCV, CsoptError, CsoptWarning

pytestmark = pytest.mark.filterwarnings("error::csopt.CsoptWarning")

COSTS = {"bad": {"good": 5}, "good": {"bad": 1}}
X, y = loans()
NUMBERS = X[["risk", "amount"]]


@pytest.fixture(scope="module")
def rare():
    """Rows to fit and to test on, where the likeliest class is poor for F."""
    x, labels = gaussians(6_000, 0.06, np.random.default_rng(0), gap=1.5)
    return x[:2_000, None], labels[:2_000], x[2_000:, None], labels[2_000:]


def test_a_search_is_silent_writes_nothing_pickles_and_repeats(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CSOPT_HOME", str(tmp_path))
    search = CostSearchCV(COSTS, n_trials=2, cv=2).fit(X, y)
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())
    assert search.score(*loans(seed=1)) > -0.45
    copy = pickle.loads(pickle.dumps(search))
    assert copy.study_.best_trial.number == search.best_index_
    np.testing.assert_array_equal(copy.predict_proba(X), search.predict_proba(X))
    np.testing.assert_array_equal(copy.fit(X, y).predict_proba(X), search.predict_proba(X))


def test_results_describe_every_trial_within_the_users_ranges(capsys):
    space = {"R": stats.loguniform(3, 9), "l2": [0.5, 2.0], "warmup": 0.2}
    search = CostSearchCV(COSTS, backend="linear", loss="bregman", param_distributions=space)
    search.set_params(n_trials=5, cv=3, verbose=1).fit(X, y)
    results = pd.DataFrame(search.cv_results_)
    assert len(results) == len(search.study_.trials) == capsys.readouterr().out.count("\n") == 5
    assert results["param_R"].between(3, 9).all()
    assert set(results["param_l2"]) <= {0.5, 2.0}
    assert set(results["param_warmup"]) == {0.2}
    best = results.loc[search.best_index_]
    assert (best["rank_test_score"], best["params"]) == (1, search.best_params_)
    by_split = best[[f"split{split}_test_score" for split in range(3)]]
    assert 0 > search.best_score_ == pytest.approx(by_split.mean(), abs=0.01)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas])
def test_a_pipeline_gets_the_users_own_columns_and_space(frame):
    encode = make_column_transformer((OneHotEncoder(), ["town"]), ("passthrough", ["risk"]))
    pipeline = Pipeline([("encode", encode), ("model", LogisticRegression(C=1e-6))])
    learners = [GaussianNB(), DummyClassifier()]
    search = CostSearchCV(COSTS, estimator=pipeline, param_distributions={"model": learners})
    search.set_params(n_trials=5, cv=2).fit(frame(X), y, sample_weight=X["amount"])
    assert search.best_params_["model"] is learners[0]
    assert hasattr(search.best_estimator_["model"], "theta_")
    assert not hasattr(learners[0], "theta_")
    reordered = frame(X[X.columns[::-1]].assign(extra=1))
    assert (search.predict(reordered) == search.predict(frame(X))).all()
    with pytest.raises(CsoptError, match=r"lack columns.*'risk'"):
        search.predict(frame(X.drop(columns="risk")))


def test_a_text_pipeline_takes_a_list_of_documents():
    texts = [f"{town} {'late' * (risk > 1)} payment" for town, risk in X[["town", "risk"]].values]
    space = {"countvectorizer__ngram_range": [(1, 1), (1, 2)]}
    pipeline = make_pipeline(CountVectorizer(), MultinomialNB())
    search = CostSearchCV(COSTS, estimator=pipeline, param_distributions=space, n_trials=2, cv=2)
    search.fit(texts, y)
    assert list(search.predict(["Ely late payment", "Rye payment"])) == ["bad", "good"]
    assert search.cv_results_["params"][0] == {"countvectorizer__ngram_range": (1, 1)}


@pytest.mark.parametrize("learner", [LinearSVC(), LogisticRegression(class_weight={"bad": 9})])
def test_scores_that_are_not_probabilities_are_calibrated(learner):
    search = CostSearchCV(COSTS, estimator=learner, cv=3).fit(NUMBERS, y)
    assert len(search.study_.trials) == 1
    assert search.predict_proba(NUMBERS)[:, 0].mean() == pytest.approx(
        (y == "bad").mean(), abs=0.02
    )


@pytest.mark.parametrize("cv", [4, GroupKFold(4)])
def test_a_leak_through_groups_is_not_rewarded(cv):
    rng = np.random.default_rng(0)
    groups = np.arange(400) // 5
    twins, labels = rng.normal(size=(80, 3))[groups], rng.integers(2, size=80)[groups]
    search = CostSearchCV(estimator=KNeighborsClassifier(1), cv=4)
    assert search.fit(twins, labels).best_score_ > -0.05
    assert search.set_params(cv=cv).fit(twins, labels, groups=groups).best_score_ < -0.3


def test_a_splitter_that_leaves_rows_out_ends_in_a_refit_to_all():
    search = CostSearchCV(estimator=GaussianNB(), cv=TimeSeriesSplit(3)).fit(NUMBERS, y)
    assert search.n_splits_ == 3
    assert search.best_estimator_.class_count_.sum() == len(y)


def test_failed_trials_are_reported_and_if_all_fail_the_cause_is_raised():
    search = CostSearchCV(estimator=LinearSVC(), n_trials=5, cv=2)
    with pytest.warns(CsoptWarning, match="of 5 trials failed"):
        search.set_params(param_distributions={"C": [1.0, -1.0]}).fit(NUMBERS, y)
    failed = pd.DataFrame(search.cv_results_).query("state == 'failed'")
    assert failed["reason"].str.contains("'C' parameter").all()
    assert failed["mean_test_score"].isna().all()
    with pytest.raises(ValueError, match="could not convert string"):
        search.set_params(param_distributions={"C": [1.0, 2.0]}).fit(X, y)
    assert not hasattr(search, "best_params_")


@pytest.mark.parametrize("learner", [None, LinearSVC(), KNeighborsClassifier(60)])
def test_cone_beats_the_likeliest_class(rare, learner):
    train, labels, test, truth = rare
    search = ConeSearchCV(learner, n_trials=5, n_candidates=1, cv=3).fit(train, labels)
    plain = f1_score(truth, LogisticRegression().fit(train, labels).predict(test))
    assert search.score(test, truth) == pytest.approx(f1_score(truth, search.predict(test)))
    assert search.score(test, truth) > plain + 0.05
    assert search.history_[0]["t"] == 0.5
    assert len(search.history_) <= 5
    assert search.best_t_ in [fit["t"] for fit in search.history_]
    assert max(fit["f_measure"] for fit in search.history_) <= search.bound_ <= 1
    assert ("An estimate" in search.bound_note_) == isinstance(learner, KNeighborsClassifier)


def test_the_threshold_tuned_out_of_fold_suits_the_model_that_is_returned(rare):
    train, labels, test, _ = rare
    search = ConeSearchCV(LinearSVC(), n_trials=3, cv=3).fit(train, labels)
    model = search.model_
    out_of_fold = (model.validation.proba @ model.pricing.bind()).argmin(axis=1)
    assert f1_score(labels, out_of_fold) == pytest.approx(search.best_score_)
    assert search.predict(test).mean() == pytest.approx(out_of_fold.mean(), rel=0.25)


@pytest.mark.parametrize(
    ("settings", "positive"),
    [({}, "bad"), ({"pos_label": "good"}, "good"), ({"background": "bad"}, "good")],
)
def test_cone_states_its_positive_class(settings, positive):
    search = ConeSearchCV(GaussianNB(), beta=2, n_trials=2, cv=2, **settings).fit(NUMBERS, y)
    assert list(search.positive_classes_) == [positive]
    expected = fbeta_score(y, search.predict(NUMBERS), beta=2, pos_label=positive)
    assert search.score(NUMBERS, y) == pytest.approx(expected)


def test_cone_leaves_out_the_largest_of_many_classes():
    blobs, labels = make_blobs([40, 200, 40], cluster_std=3, random_state=0)
    space = {"C": FloatDistribution(0.01, 10, log=True)}
    search = ConeSearchCV(LinearSVC(), param_distributions=space, n_candidates=2)
    search.set_params(n_trials=3, cv=2).fit(blobs, labels)
    expected = f1_score(labels, search.predict(blobs), labels=[0, 2], average="micro")
    assert search.score(blobs, labels) == pytest.approx(expected)
    assert [params["C"] == 1 for params in search.cv_results_["params"]] == [True, False]


class Indifferent(DummyClassifier):
    """Takes any value for its param."""

    def _validate_params(self):
        pass


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (stats.uniform(1, 2), FloatDistribution(1, 3)),
        (stats.randint(1, 5), IntDistribution(1, 4)),
        (np.array([1, 2]), CategoricalDistribution((1, 2))),
        ({"low": 1, "high": 8, "log": True}, IntDistribution(1, 8, log=True)),
        (IntDistribution(2, 6, step=2), CategoricalDistribution((2, 4, 6))),
        (FloatDistribution(0.1, 0.3, step=0.1), CategoricalDistribution((0.1, 0.2, 0.3))),
        (CategoricalDistribution(["a", None]), CategoricalDistribution(("a", "None"))),
    ],
)
def test_ranges_are_read_as_their_libraries_mean_them(given, expected):
    search = CostSearchCV(estimator=Indifferent(), param_distributions={"constant": given})
    search.set_params(n_trials=1, cv=2).fit(NUMBERS, y)
    assert list(search.study_.trials[0].distributions.values()) == [expected]


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (CostSearchCV(estimator=LinearRegression()), "must be a scikit-learn classifier"),
        (CostSearchCV(estimator=LinearSVC), "must be a scikit-learn classifier"),
        (CostSearchCV(LinearSVC()), "estimator="),
        (CostSearchCV(estimator=LinearSVC(), backend="linear"), "one or the other"),
        (CostSearchCV(estimator=LinearSVC(), param_distributions={"c": [1]}), "not a param"),
        (CostSearchCV(estimator=LinearSVC(), param_distributions={"C": []}), "no values"),
        (CostSearchCV(param_distributions={"R": stats.norm()}), "not one that csopt can search"),
        (CostSearchCV(param_distributions=[{"R": [2]}]), "one dict"),
        (CostSearchCV(n_trials=0), "n_trials must be"),
        (CostSearchCV(tracking={"url": "x"}), "Did you mean 'uri'"),
        (CostSearchCV(cv=iter([])), "yields no split"),
        (ConeSearchCV(pos_label="bda"), "pos_label='bda' is not a class"),
        (ConeSearchCV(strategy="cones"), "Did you mean 'cone'"),
        (ConeSearchCV(n_trials=0), "n_trials must be"),
        (ConeSearchCV(n_candidates=0), "n_candidates must be"),
    ],
)
def test_bad_settings_are_named(search, message):
    with pytest.raises(CsoptError, match=message):
        search.fit(NUMBERS, y)
