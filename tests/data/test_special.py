"""Numbers that are no quantity, such as a bureau's 9999 for "no file"."""

import warnings

import numpy as np
import pandas as pd
import pytest

import csopt

N_ROWS = 1_200


def applicants(code=9999, seed=0):
    """Those without a file are the riskiest, and -1 marks the safest."""
    random = np.random.default_rng(seed)
    score = random.normal(650, 70, N_ROWS).clip(300, 850).round()
    kind = random.choice(3, N_ROWS, p=[0.8, 0.12, 0.08])
    risk = np.choose(kind, [(600 - score) / 40, 3.0, -4.0]) + random.logistic(size=N_ROWS)
    bureau = np.choose(kind, [score, code, -1])
    return pd.DataFrame({"bureau": bureau, "debt": random.normal(size=N_ROWS)}), (risk > 0) * 1


def fitted(X, y, backend="linear", **options):
    return csopt.CostSensitiveClassifier(backend=backend, loss="auto", **options).fit(X, y)


def risk_at(model, *values):
    return model.predict_proba(pd.DataFrame({"bureau": values, "debt": 0.0}))[:, 1]


@pytest.mark.parametrize("backend", ["linear", "xgboost", "scorecard"])
def test_each_code_is_its_own_value_outside_the_monotone_rule(backend):
    options = {"special": {"bureau": [-1, 9999]}, "monotone": {"bureau": -1}}
    model = fitted(*applicants(), backend, **options)
    no_file, safest, *scores = risk_at(model, 9999, -1, 450, 600, 750, 9998)
    assert no_file > 0.8
    assert safest < 0.2
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("backend", ["network", "forest", "svm"])
def test_the_other_backends_tell_the_codes_apart(backend):
    model = fitted(*applicants(), backend, special={"bureau": [-1, 9999]})
    assert model.predict(pd.DataFrame({"bureau": [9999, -1], "debt": 0.0})).tolist() == [1, 0]


def test_the_size_of_a_code_has_no_effect_even_on_generated_features():
    found = []
    for code in (9999, 999_999_999):
        X, y = applicants(code)
        model = fitted(X, y, features="generated", special={"bureau": [-1, code]})
        found.append(model.predict_proba(X))
    np.testing.assert_array_equal(*found)


def test_long_codes_that_single_precision_would_merge_stay_apart():
    X, y = applicants(999_999_999)
    with pytest.warns(csopt.CsoptWarning, match="999999998 and 999999999 in bureau"):
        model = fitted(X.replace({"bureau": {-1: 999_999_998}}), y)
    assert np.ptp(risk_at(model, 999_999_998, 999_999_999)) > 0.6


def test_a_spike_is_taken_for_a_code_unless_the_user_says_otherwise():
    X, y = applicants()
    with pytest.warns(csopt.CsoptWarning, match="special codes.*-1 and 9999 in bureau"):
        guessed = fitted(X, y)
    listed = fitted(X, y, special={"Bureau": ["9999", -1]})
    np.testing.assert_array_equal(guessed.predict_proba(X), listed.predict_proba(X))
    for special in ("none", {"bureau": []}):
        assert np.ptp(risk_at(fitted(X, y, special=special), 9999, 9998)) < 0.01


@pytest.mark.parametrize(
    ("usual", "spike", "is_code"),
    [
        (np.arange(1, 6), 99, True),
        (np.arange(14), 98, True),
        (np.arange(1950, 2020), 0, True),
        (np.arange(-18_000, 0), 365_243, True),
        (np.array([12, 24, 36, 60]), 120, False),
        (np.array([19, 29, 49]), 99, False),
        (np.arange(1, 500), 0, False),
        (np.arange(100), 150, False),
    ],
)
def test_what_looks_like_a_code(usual, spike, is_code):
    X = pd.DataFrame({"x": [*np.random.default_rng(0).choice(usual, 400), *[spike] * 40]})
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        fitted(X, np.arange(len(X)) % 2)
    assert any("special codes" in str(each.message) for each in said) == is_code


def test_exports_and_a_saved_model_read_the_codes(runtime, tmp_path):
    X, y = applicants()
    X["debt"] = (
        X["debt"]
        .round(1)
        .astype(str)
        .mask(X["bureau"] < 600, "no file")
        .mask(X.index % 9 == 0, "77")
    )
    special = {"bureau": [-1, 9999], "debt": [77, "no file"]}
    model = csopt.load(fitted(X, y, special=special).model_.save(tmp_path))
    rows = X[:150].assign(bureau=X["bureau"][:150].mask(X.index[:150] % 10 == 0))
    expected = model.decide(rows)["p_1"]
    np.testing.assert_allclose(runtime.decide(model, rows)["p_1"], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("special", "message"),
    [({"buro": [1]}, "not a column.*bureau"), ({"bureau": ["lots"]}, "neither"), ([9], "lists")],
)
def test_bad_codes_are_refused(special, message):
    with pytest.raises(csopt.CsoptError, match=message):
        fitted(*applicants(), special=special)


@pytest.mark.slow
def test_test_rows_make_no_code_and_undo_none(tmp_path):
    X, y = applicants()
    is_late = X.index >= 900
    X["debt"] = X["debt"].mask(is_late & (y == 1), 999)
    X["bureau"] = X["bureau"].mask(is_late, np.linspace(0, 9_990, N_ROWS).round())
    options = ["dataset.time=day", "dataset.drop=day", "dataset.target=y", "backend=linear"]
    options += ["search.n_trials=1", "tracking=off", f"output={tmp_path}/run"]
    result = csopt.run(options, data=X.assign(day=X.index, y=y))
    (note,) = (note["text"] for note in result["notes"] if "special codes" in note["text"])
    assert "-1 and 9999 in bureau" in note
    assert "debt" not in note
    assert risk_at(csopt.load(tmp_path / "run"), 9999)[0] > 0.8
