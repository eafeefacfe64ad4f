import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from csopt._base.states import from_state, to_state
from csopt._features.encoder import Encoder

FRAME = pd.DataFrame(
    {
        "income": np.array([1, 2, np.nan, 5, 1e9], dtype=np.float32),
        "town": pd.Categorical(["a", "b", None, "a", "c"]),
    }
)
FIRST_FOUR, LABELS = np.arange(4), np.array([0, 1, 0, 1])


@pytest.mark.parametrize("style", ["scaled", "squashed"])
def test_statistics_come_from_the_fitted_rows_alone(style):
    encoder, matrix = Encoder.fit_transform(style, FRAME, FIRST_FOUR, LABELS)
    assert (matrix[:, 0].mean(), matrix[:, 0].std()) == pytest.approx((0, 1), abs=1e-6)
    assert matrix[:, 1].tolist() == [0, 0, 1, 0]
    later = from_state(Encoder, to_state(encoder)).transform(FRAME)
    np.testing.assert_array_equal(later[:4], matrix)
    assert np.isfinite(later).all()
    assert not later[4, 2:].any()


def test_trees_get_numbers_as_measured():
    _, matrix = Encoder.fit_transform("trees", FRAME, FIRST_FOUR, LABELS)
    np.testing.assert_array_equal(matrix[:, 0], FRAME["income"][:4])


def test_many_categories_stay_narrow_and_carry_their_signal():
    rng = np.random.default_rng(0)
    shop = rng.integers(500, size=10_000)
    labels = (rng.random(10_000) < np.where(shop % 2, 0.8, 0.1)).astype(int)
    frame = pd.DataFrame({"shop": pd.Categorical(shop)})
    encoder, matrix = Encoder.fit_transform("scaled", frame, np.arange(8000), labels[:8000])
    assert matrix.shape[1] <= 41
    later = encoder.transform(frame, np.arange(8000, 10_000))
    assert np.corrcoef(later[:, -1], labels[8000:])[0, 1] > 0.6


def test_an_identifier_does_not_give_its_own_label_away():
    labels = np.random.default_rng(0).integers(2, size=2000)
    frame = pd.DataFrame({"id": pd.Categorical(np.arange(2000))})
    _, matrix = Encoder.fit_transform("trees", frame, np.arange(2000), labels)
    assert not matrix.any()


def test_sparse_rows_stay_sparse_and_unchanged():
    features = sparse.csr_matrix(np.array([[0, 4], [-2, 0], [1, 8]], dtype=np.float32))
    _, matrix = Encoder.fit_transform("scaled", features, np.arange(3), np.array([0, 1, 0]))
    assert matrix.toarray().tolist() == [[0, 0.5], [-1, 0], [0.5, 1]]
    assert features.max() == 8


def test_each_encoded_column_names_its_input_column():
    frame = pd.DataFrame({"kind": pd.Categorical([*"abab"]), "x": [1.0, np.nan, 2.0, 3.0]})
    encoder, matrix = Encoder.fit_transform("scaled", frame, FIRST_FOUR, LABELS)
    assert encoder.sources == [(1,), (1,), (0,), (0,)]
    assert matrix.shape[1] == 4
