"""A few rows take a path without pandas, which must answer as the plain one does."""

import numpy as np
import pandas as pd
import pytest

import csopt
from csopt._data.table.typed_rows import FewRows
from csopt._graph.trees import answering_once


def shop(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    product = rng.integers(60, size=n_rows)
    rows = pd.DataFrame(
        {
            "product": [f"P{each}" for each in product],
            "region": rng.choice(["north", "south", "west"], n_rows),
            "quantity": rng.integers(1, 9, n_rows),
            "meter": 1e9 + rng.integers(50, size=n_rows),
            "member": rng.random(n_rows) < 0.5,
        }
    )
    is_odd = rng.random(n_rows) < 0.2
    rows["value"] = rows["quantity"] * (1 + product) * np.where(is_odd, 3, 1.0)
    labels = is_odd | (rows["region"].eq("west") & (product % 2 == 0))
    for name in ("value", "region", "meter"):
        rows[name] = rows[name].mask(rng.random(n_rows) < 0.05)
    return rows, labels


@pytest.fixture(scope="module")
def blend():
    return csopt.CostSearchCV({"fn": 3}, n_trials=5, cv=2).fit(*shop(900)).model_


def test_plain_cells_skip_pandas_and_answer_the_same(blend):
    rows = shop(120, seed=1)[0]
    assert isinstance(blend.schema.apply_quickly(rows[:20]), FewRows)
    assert any(member.features == "generated" for member in blend.predictor.members)
    alone = np.vstack([blend.predict_proba(rows[at : at + 3]) for at in range(0, 120, 3)])
    np.testing.assert_allclose(alone, blend.predict_proba(rows), atol=1e-6)
    reordered = rows[rows.columns[::-1]].assign(extra="x")[:5]
    np.testing.assert_allclose(blend.predict_proba(reordered), alone[:5], atol=1e-6)


@pytest.mark.filterwarnings("ignore::csopt.CsoptWarning")
@pytest.mark.parametrize(
    "cells", [{"product": "new"}, {"region": " NORTH."}, {"value": "1,200"}, {"value": np.inf}]
)
def test_cells_that_need_interpreting_are_read_as_in_a_batch(blend, cells):
    rows = shop(50, seed=2)[0].assign(**cells)
    np.testing.assert_allclose(blend.predict_proba(rows[:2]), blend.predict_proba(rows)[:2], 1e-5)


def test_trees_answer_the_same_without_their_compiled_loops(blend):
    rows = shop(100, seed=3)[0]
    assert {"forest", "xgboost"} & {member.backend for member in blend.predictor.members}
    with answering_once():
        plain = blend.predict_proba(rows)
    np.testing.assert_allclose(plain, blend.predict_proba(rows), rtol=1e-12)


def test_empty_sparse_columns_cost_no_weights():
    from scipy import sparse

    labels = np.arange(60) % 2
    X = sparse.csr_matrix((np.ones(60), (range(60), 7 + 900_000 * labels)), (60, 1_000_000))
    fitted = csopt.CostSensitiveClassifier(backend="linear").fit(X, labels)
    assert fitted.model_.predictor.members[0].model.weights.shape == (3, 2)
    assert (fitted.predict(X) == labels).all()
