"""The contract of a `FeatureStep`, as pytest tests."""

import pickle
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest

from csopt._data.table.dataset import Dataset
from csopt._features.view import inner_splits, run_on_shown
from csopt._model.store import read_state, write_state
from csopt.protocols import FeatureRequest, FeatureStep


class FeaturesContract:
    """Subclass as `TestMyStep`, with a fixture `step` that returns an instance.

    The rows have numbers, categories, dates and prose. If the step needs other columns, such as
    a postcode, also override the fixture `rows`, with some hundreds of rows.
    """

    @pytest.fixture
    def rows(self) -> pd.DataFrame:
        rng, n_rows = np.random.default_rng(0), 600
        words = rng.choice([f"word{number}" for number in range(300)], (n_rows, 5))
        rows = pd.DataFrame(rng.lognormal(size=(n_rows, 3)).astype(np.float32)).add_prefix("x")
        rows["shop"] = pd.Categorical(rng.integers(60, size=n_rows).astype(str))
        rows["day"] = np.datetime64("2024-01-01", "s") + rng.integers(10**8, size=n_rows)
        rows["note"] = pd.array([" ".join(each) for each in words], dtype="str")
        return rows.mask(rng.random(rows.shape) < 0.03)

    @pytest.mark.parametrize("n_classes", [2, 3])
    def test_describes_each_column(self, step: Any, rows: pd.DataFrame, n_classes: int) -> None:
        assert step.declines(rows.head(0)) is None
        before = rows.copy()
        maker, values = step.fit(_request(rows, n_classes))
        assert values.shape == maker.transform(rows).shape == (len(rows), len(maker.features))
        assert maker.features
        assert all(each.name and set(each.sources) <= set(rows) for each in maker.features)
        pd.testing.assert_frame_equal(rows, before)

    def test_is_repeatable(self, step: FeatureStep, rows: pd.DataFrame) -> None:
        np.testing.assert_array_equal(step.fit(_request(rows))[1], step.fit(_request(rows))[1])

    def test_a_row_alone_gets_the_same(self, step: FeatureStep, rows: pd.DataFrame) -> None:
        maker, _ = step.fit(_request(rows.iloc[:-20]))
        # The last row is missing in every column.
        later = rows.reindex([*rows.index[-20:], None])
        alone = np.vstack([maker.transform(later.iloc[[at]]) for at in range(len(later))])
        np.testing.assert_allclose(alone, maker.transform(later), rtol=1e-6)

    def test_its_graph_gives_its_columns(self, step: FeatureStep, rows: pd.DataFrame) -> None:
        maker: Any = step.fit(_request(rows.iloc[:-20]))[0]
        if hasattr(maker, "to_graph"):  # It is optional.
            later = rows.reindex([*rows.index, None])
            found = run_on_shown(later, maker.to_graph)
            np.testing.assert_allclose(found, maker.transform(later), rtol=1e-6, atol=1e-9)

    def test_is_stored_whole(self, step: FeatureStep, rows: pd.DataFrame, tmp_path: Path) -> None:
        maker, _ = step.fit(_request(rows))
        write_state(tmp_path / "state", maker.state())
        # Worker processes hand their fits over as pickles.
        for copy in step.load(read_state(tmp_path / "state")[0]), pickle.loads(pickle.dumps(maker)):
            assert list(copy.features) == list(maker.features)
            np.testing.assert_array_equal(copy.transform(rows), maker.transform(rows))

    def test_gives_no_label_away(self, step: FeatureStep, rows: pd.DataFrame) -> None:
        labels = np.random.default_rng(1).integers(2, size=len(rows))
        _, values = step.fit(replace(_request(rows), labels=labels))
        ranks = pd.DataFrame(values).rank(pct=True).fillna(0.5).to_numpy() - 0.5
        scores = (labels - labels.mean()) @ ranks / (len(rows) / 48) ** 0.5
        assert (abs(scores) < 5).all(), "a column tells labels that are noise"

    def test_ignores_rows_of_no_weight(self, step: FeatureStep, rows: pd.DataFrame) -> None:
        request = replace(_request(rows), weights=(np.arange(len(rows)) % 4 > 0).astype(float))
        flipped = replace(request, labels=request.labels ^ (request.weights == 0))
        first, second = (step.fit(each)[0].transform(rows) for each in (request, flipped))
        np.testing.assert_allclose(first, second, rtol=1e-5, atol=1e-6)

    def test_copes_with_time_order(self, step: FeatureStep, rows: pd.DataFrame) -> None:
        """The earliest rows have no rows to learn from."""
        maker, values = step.fit(_request(rows, times=np.arange(len(rows))))
        assert values.shape == (len(rows), len(maker.features))

    def test_serves_when_overdue(self, step: FeatureStep, rows: pd.DataFrame) -> None:
        maker, values = step.fit(replace(_request(rows), deadline=time.monotonic() - 1))
        assert values.shape == maker.transform(rows).shape


def _request(rows: pd.DataFrame, n_classes: int = 2, times: Any = None) -> FeatureRequest:
    """The labels follow the ratio of the first and the last column of numbers."""
    numbers = rows.select_dtypes("floating").assign(noise=1.0).fillna(1.0).to_numpy(dtype=float)
    rng = np.random.default_rng(0)
    signal = numbers[:, 0] / (abs(numbers[:, max(numbers.shape[1] - 2, 0)]) + 1e-9)
    ranks = (signal * rng.lognormal(sigma=0.3, size=len(rows))).argsort().argsort()
    labels = ranks * n_classes // len(rows)
    splits = inner_splits(Dataset(rows, labels, np.empty(0), times=times), 0)
    weights = np.ones(len(rows))
    return FeatureRequest(rows, labels, n_classes, weights, splits, times=times)
