"""Objects that were pickled under a release still load and work as they did."""

import pickle

import numpy as np
import pytest
from released.asking import (
    ask_model,
    ask_pickle,
    assert_holds,
    each_released,
    fitted_names,
    numbers,
    plain,
    read_json,
    rows_for,
)
from sklearn.base import clone

import csopt


def each(pattern):
    return each_released("file", f"pickles/{pattern}")


def unpickled(file):
    return pickle.loads(file.read_bytes())


@each("*.pkl")
def test_a_pickle_answers_as_it_did_and_after_pickling_again(file):
    then = read_json(file.with_suffix(".json"))
    assert_holds(ask_pickle(file.stem, unpickled(file)), then)
    assert_holds(ask_pickle(file.stem, pickle.loads(pickle.dumps(unpickled(file)))), then)


@each("estimator_*.pkl")
def test_an_estimator_is_cloned_and_fitted_again(file):
    old = unpickled(file)
    assert type(old) is getattr(csopt, type(old).__name__)
    assert type(old).__name__ in repr(old)
    attributes, copy = set(fitted_names(old)), clone(old)
    assert plain(copy.get_params()) == plain(old.get_params())
    assert not fitted_names(copy)
    (X, y), (new, _) = rows_for(old, "loans"), rows_for(old, "loans_new")
    for estimator in (copy, old):
        estimator.fit(X, y)
        assert all(hasattr(estimator, attribute) for attribute in attributes)
    np.testing.assert_allclose(old.predict_proba(new), copy.predict_proba(new), atol=1e-6)


@each("estimator_*.pkl")
def test_the_model_of_an_estimator_is_saved(file, tmp_path):
    estimator = unpickled(file)
    model = csopt.load(estimator.model_.save(tmp_path), trust=file.stem.endswith("wrapped"))
    then = read_json(file.with_suffix(".json"))["fitted"]["model_"]
    rows = rows_for(estimator, "loans_new")[0]
    assert_holds(plain(model.predict_proba(rows)), then["predict_proba"])
    assert plain(model.predict(rows)) == then["predict"]


@each("booster_xgboost.pkl")
def test_an_xgboost_classifier_is_cloned_and_fitted_again(file):
    copy = clone(unpickled(file)).fit(*numbers("loans"))
    assert_holds(ask_pickle("booster_xgboost", copy), read_json(file.with_suffix(".json")))


@each("wrapped.csopt")
def test_the_saved_model_of_a_wrapped_estimator_opens_on_trust(file):
    with pytest.raises(csopt.CsoptError, match="trust"):
        csopt.load(file)
    model = csopt.load(file, trust=True)
    now = ask_model(model, numbers("loans_new")[0], {})
    assert_holds(now, read_json(file.with_suffix(".json")))
