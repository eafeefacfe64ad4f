from dataclasses import replace

import numpy as np
import pytest
from learner_problems import THREE_CLASSES, clouds, crossed, fit, mean_cost, proba, run_out_after
from registered import Forest
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from csopt import CsoptError
from csopt._learners import forest
from csopt.graph import Ensemble, Trees, run_on


@pytest.mark.parametrize("splitter", ["random", "best"])
def test_exported_trees_vote_as_scikit_learn_does(splitter):
    rows = clouds(costs=THREE_CLASSES)
    rows.features[rows.labels == 1, 2] = np.nan
    rows.features[::5, 0] = np.nan
    trees = [
        DecisionTreeClassifier(splitter=splitter, min_samples_leaf=least, random_state=0)
        for least in (1, 400, 7)
    ]
    parts = [
        Ensemble.from_nodes(
            n_nodes=[tree.node_count],
            left=tree.children_left,
            right=tree.children_right,
            columns=tree.feature,
            thresholds=tree.threshold,
            gaps_go_right=tree.missing_go_to_left == 0,
            values=tree.value[:, 0],
            sizes=tree.n_node_samples,
        )
        for tree in (each.fit(rows.features, rows.labels).tree_ for each in trees)
    ]
    # Values at the thresholds show any rounding in the wrong direction.
    edges = trees[0].tree_.threshold.clip(-9, 9).astype(np.float32)[:, None].repeat(4, axis=1)
    features = np.concatenate([rows.features, clouds(seed=1).features, edges])
    expected = sum(tree.predict_proba(features) for tree in trees)
    votes = run_on(features, lambda rows: Trees(rows, Ensemble.joined(parts)))
    np.testing.assert_allclose(votes, expected, atol=1e-6)


@pytest.mark.parametrize("splitter", ["random", "best"])
def test_learns_what_no_line_can(splitter):
    test = crossed(seed=1)
    fitted = fit(Forest(), crossed(), valid=test, splitter=splitter, n_trees=25)
    assert mean_cost(fitted, test) < 0.06
    assert fitted.curve[-1] == pytest.approx(
        -np.log(proba(fitted, test)[np.arange(600), test.labels]).mean(), abs=1e-3
    )


def test_shrinkage_draws_probabilities_towards_the_priors():
    rows = clouds()
    little, much = (proba(fit(Forest(), rows, n_trees=5, shrinkage=s), rows) for s in (1.0, 1e7))
    assert 0 < little.min() < 0.02
    assert much[:, 1] == pytest.approx(rows.labels.mean(), abs=1e-3)


def test_sparse_rows_score_as_dense_ones():
    rows = clouds(n_columns=300)
    stored = replace(rows, features=sparse.csr_matrix(rows.features.clip(0)))
    model = fit(Forest(), stored, n_trees=2).model
    np.testing.assert_array_equal(
        model.margins(stored.features), model.margins(rows.features.clip(0))
    )


def test_threads_do_not_change_the_model():
    one, two = (fit(Forest(), clouds(), n_trees=12, request={"n_threads": n}) for n in (1, 2))
    np.testing.assert_array_equal(proba(one, clouds()), proba(two, clouds()))


def test_the_deadline_ends_the_growing(monkeypatch):
    run_out_after(monkeypatch, 12)
    assert len(fit(Forest(), clouds(), n_trees=10**4).model.n_splits) == 13


def test_large_data_does_not_make_a_large_model(monkeypatch):
    rows = replace(clouds(40_000), labels=np.arange(40_000) % 2)
    model = fit(Forest(), rows, n_trees=1, min_leaf=1).model
    assert 10_000 < len(Forest().load(model.arrays()).leaves) <= 32_000
    monkeypatch.setattr(forest, "_MOST_LEAF_VALUES", 2_000)
    assert fit(Forest(), rows, n_trees=3, min_leaf=1).model.leaves.size <= 2_000


@pytest.mark.parametrize(
    ("name", "damage"),
    [("children", np.zeros_like), ("children", lambda c: c * 50), ("leaves", lambda v: v[1:])],
)
def test_a_damaged_forest_is_refused(name, damage):
    arrays = dict(fit(Forest(), clouds(), n_trees=2).model.arrays())
    with pytest.raises(CsoptError, match="damaged"):
        Forest().load(arrays | {name: damage(arrays[name])})


@pytest.mark.parametrize("params", [{"splitter": "worst"}, {"n_trees": 0}, {"column_power": 2}])
def test_a_bad_param_is_named(params):
    with pytest.raises(CsoptError, match=next(iter(params))):
        fit(Forest(), clouds(), **params)
