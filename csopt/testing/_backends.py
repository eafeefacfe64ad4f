"""The contract of a `Backend`, as pytest tests."""

import io
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from csopt._base.math.calibration import Calibrator
from csopt._base.math.costs import best_constant, cheapest, paid
from csopt._base.math.link import softmax
from csopt._base.math.losses import Bregman, CrossEntropy
from csopt._data.table.typed_rows import TypedRows
from csopt._graph.attribution import Attribution
from csopt._graph.blending import mean_proba, scores_of
from csopt._graph.runner import Runner
from csopt.protocols import Array, Backend, Choice, Fit, FitRequest, Loss, Problem, Rows
from csopt.testing._losses import COSTS, ends_of

_N_COLUMNS = 4
_BINARY = COSTS["two classes"]


@dataclass(frozen=True)
class _PluginLoss(Bregman):
    """A type that no backend knows, so it can only be used through its methods."""

    def at(self, progress: float) -> Loss:
        return self if progress >= self.warmup else CrossEntropy()


class BackendContract:
    """Subclass as `TestMyBackend`, with a fixture `backend` that returns an instance.

    A test is skipped if the backend declines its problem.
    """

    def test_declares_itself(self, backend: Any) -> None:
        assert backend.encoding in ("scaled", "squashed", "trees", "raw")
        assert isinstance(backend.flexible, bool)
        assert backend.own_loss is None or isinstance(backend.own_loss, str)
        assert not set(backend.defaults) & set(Bregman.space)
        for name, values in backend.space.items():
            default = backend.defaults[name]
            if isinstance(values, Choice):
                assert default in values.options
            else:
                assert values.low <= default <= values.high

    @pytest.mark.parametrize("costs", COSTS.values(), ids=list(COSTS))
    def test_beats_a_constant_decision(self, backend: Backend, costs: Array) -> None:
        fit = _fit(backend, _rows(backend, costs), valid=_rows(backend, costs, seed=1))
        _assert_useful(fit, _rows(backend, costs, seed=2))
        assert np.isfinite(fit.curve).all()

    @pytest.mark.parametrize("loss", [CrossEntropy(), _PluginLoss(R=4.0)], ids=["log", "plugin"])
    @pytest.mark.parametrize("name", ["two classes", "three classes"])
    def test_trains_with_any_loss(self, backend: Backend, name: str, loss: Loss) -> None:
        """A backend with its own loss passes by ignoring the request's."""
        costs = COSTS[name]
        fit = _fit(backend, _rows(backend, costs), loss=loss, valid=_rows(backend, costs, seed=1))
        _assert_useful(fit, _rows(backend, costs, seed=2))

    def test_takes_costs_for_each_row(self, backend: Backend) -> None:
        train, valid, test = (_rows(backend, seed=seed) for seed in range(3))
        stakes = np.random.default_rng(0).uniform(0.5, 2, (len(train.labels), 2, 2))
        stakes[::10] = 0
        costs = _BINARY * stakes
        fit = _fit(backend, replace(train, costs=costs), valid=replace(valid, costs=costs))
        _assert_useful(fit, replace(test, costs=costs))

    def test_takes_sparse_features(self, backend: Backend) -> None:
        train, valid, test = (_rows(backend, seed=seed, as_sparse=True) for seed in range(3))
        _assert_useful(_fit(backend, train, valid=valid), test)

    def test_takes_gaps_as_its_encoding_leaves_them(self, backend: Backend) -> None:
        gap = np.nan if backend.encoding in ("trees", "raw") else 0.0
        train, valid, test = (_rows(backend, seed=seed) for seed in range(3))
        for rows in train, valid, test:
            getattr(rows.features, "iloc", rows.features)[::7, 0] = gap
        _assert_useful(_fit(backend, train, valid=valid), test)

    def test_honours_weights(self, backend: Backend) -> None:
        train = _rows(backend, n_rows=900)
        trusted = np.arange(900) < 300
        labels = np.where(trusted, train.labels, 1 - train.labels)
        rows = replace(train, labels=labels, weights=np.where(trusted, 2.0, 0.0))
        _assert_useful(_fit(backend, rows), _rows(backend, seed=2), share=0.8)

    @pytest.mark.parametrize("absent", [0, 2])
    def test_a_class_may_be_absent(self, backend: Backend, absent: int) -> None:
        train = _rows(backend, COSTS["three classes"])
        labels = np.where(train.labels == absent, 1, train.labels)
        margins = _fit(backend, replace(train, labels=labels)).model.margins(train.features)
        assert np.isfinite(margins).all()
        assert softmax(margins)[:, absent].mean() < 0.05

    def test_without_information_it_gives_the_priors(self, backend: Backend) -> None:
        train = _rows(backend, np.array([[0.0, 1.0], [100.0, 0.0]]), n_rows=1000)
        labels = (np.arange(1000) % 50 == 0).astype(np.int64)
        rows = Rows(train.features * 0, labels, train.costs)
        proba = softmax(_fit(backend, rows).model.margins(rows.features))
        assert proba[:, 1] == pytest.approx(0.02, abs=0.008)

    def test_the_same_request_gives_the_same_model(self, backend: Backend) -> None:
        """Even beside other threads, and with the cache filled by fits under other costs."""
        fresh, used = _rows(backend), _rows(backend)
        _fit(backend, replace(used, costs=_BINARY.T, weights=1.0 + used.labels))
        with ThreadPoolExecutor(3) as pool:
            fits = list(pool.map(lambda rows: _fit(backend, rows), [fresh, used, used]))
        first, *others = (fit.model.margins(fresh.features) for fit in fits)
        for other in others:
            np.testing.assert_array_equal(other, first)
        np.testing.assert_array_equal(used.features, _rows(backend).features)

    def test_a_saved_model_scores_the_same(self, backend: Backend) -> None:
        train = _rows(backend, COSTS["three classes"])
        model = _fit(backend, train).model
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, **model.arrays())
        file.seek(0)
        with np.load(file) as saved:
            loaded = type(backend)().load(dict(saved))
        for copy in loaded, pickle.loads(pickle.dumps(model)):
            np.testing.assert_array_equal(
                copy.margins(train.features), model.margins(train.features)
            )

    def test_a_row_scores_the_same_alone(self, backend: Backend) -> None:
        train = _rows(backend)
        model = _fit(backend, train).model
        alone = np.concatenate([model.margins(train.features[i : i + 1]) for i in range(5)])
        np.testing.assert_allclose(alone, model.margins(train.features)[:5], atol=1e-6)

    @pytest.mark.parametrize("as_sparse", [False, True], ids=["dense", "sparse"])
    @pytest.mark.parametrize("name", ["two classes", "three classes"])
    def test_its_graph_gives_its_margins(
        self, backend: Backend, name: str, as_sparse: bool
    ) -> None:
        """Also for gaps and zeros that training lacked, and with parts that add up."""
        train = _rows(backend, COSTS[name], as_sparse=as_sparse)
        model: Any = _fit(backend, train).model
        if not hasattr(model, "to_graph"):
            return  # It is optional.
        rows = train.features.copy()
        if isinstance(rows, np.ndarray):
            rows[::7, 0], rows[::5, 1] = 0, np.nan if backend.encoding == "trees" else 0
        table = TypedRows(rows)
        margins = model.to_graph(table)
        np.testing.assert_allclose(
            table.compute(Runner(margins), rows), model.margins(rows), atol=1e-5
        )
        proba = mean_proba(
            Calibrator.identity(margins.width), [scores_of(margins, np.zeros(margins.width))]
        )
        attribution = Attribution(proba, [table], table, table.given(rows[:1]))
        first = np.tile(np.arange(margins.width) == 0, (rows.shape[0], 1))
        parts = [each.sum(axis=1) for each in attribution.blocks(table.given(rows), first)]
        shares = np.vstack([attribution.usual, softmax(model.margins(rows))])
        odds = np.log(shares[:, 0] / shares[:, 1:].sum(axis=1))
        np.testing.assert_allclose(np.concatenate(parts), odds[1:] - odds[0], atol=1e-3)

    @pytest.mark.parametrize("as_sparse", [False, True], ids=["dense", "sparse"])
    @pytest.mark.parametrize("name", ["two classes", "three classes"])
    def test_contributions_add_up(self, backend: Backend, name: str, as_sparse: bool) -> None:
        train = _rows(backend, COSTS[name], as_sparse=as_sparse)
        model: Any = _fit(backend, train).model
        if not hasattr(model, "contributions"):
            return  # They are optional.
        values, base = model.contributions(train.features)
        values = values.toarray() if sparse.issparse(values) else values
        summed = values.reshape(len(train.labels), _N_COLUMNS, -1).sum(axis=1)
        np.testing.assert_allclose(summed + base, model.margins(train.features), atol=1e-4)
        np.testing.assert_allclose(model.contributions(train.features[:1])[1], base, atol=1e-6)

    @pytest.mark.parametrize("as_sparse", [False, True], ids=["dense", "sparse"])
    def test_is_monotone_if_it_says_so(self, backend: Backend, as_sparse: bool) -> None:
        """The rows rise with column 1 and fall with column 0, and both are told to fall."""
        if not getattr(backend, "keeps_monotone", False):
            return
        train = _rows(backend, as_sparse=as_sparse)
        _fit(backend, train)  # What this leaves in the cache must not undo the constraint.
        model = _fit(backend, train, monotone=np.array([-1, -1, 0, 0])).model
        rows = _rows(backend, n_rows=50, as_sparse=as_sparse).features
        falls = []
        for column in range(2):
            margins = []
            for value in np.arange(-3, 4, 0.5):
                moved = rows.tolil() if as_sparse else rows.copy()
                getattr(moved, "iloc", moved)[:, column] = np.float32(value)
                margins.append(model.margins(moved.tocsr() if as_sparse else moved))
            falls.append(-np.diff(np.diff(margins)[..., 0], axis=0))
        assert np.min(falls) >= -1e-9
        assert falls[0].sum(axis=0).mean() > 1

    def test_a_passed_deadline_still_gives_a_model(self, backend: Backend) -> None:
        train, valid = _rows(backend), _rows(backend, seed=1)
        margins = _fit(backend, train, valid=valid, deadline=0.0).model.margins(valid.features)
        assert margins.shape == (len(valid.labels), 2)
        assert np.isfinite(margins).all()
        # The hurried fit must leave nothing in the cache that spoils a later one.
        _assert_useful(_fit(backend, train, valid=valid), _rows(backend, seed=2))

    def test_settled_params_replace_validation_rows(self, backend: Backend) -> None:
        train = _rows(backend)
        settled = _fit(backend, train, valid=_rows(backend, seed=1)).settled
        assert set(settled) <= set(backend.defaults)
        assert np.isfinite(list(settled.values())).all()
        _assert_useful(_fit(backend, train, params=settled), _rows(backend, seed=2))

    def test_accepts_a_warm_start(self, backend: Backend) -> None:
        train, valid, test = (_rows(backend, seed=seed) for seed in range(3))
        warm = _fit(backend, replace(train, costs=_BINARY + np.eye(2)[::-1]), valid=valid).model
        before = warm.margins(test.features)
        _assert_useful(_fit(backend, train, valid=valid, warm=warm), test)
        np.testing.assert_array_equal(warm.margins(test.features), before)

    def test_its_starts_and_the_ends_of_its_space_work(self, backend: Any) -> None:
        train, valid = _rows(backend, n_rows=100), _rows(backend, n_rows=50, seed=1)
        starts = backend.starts(_problem(train)) if hasattr(backend, "starts") else []
        for params in (*starts, *ends_of(backend.space)):
            assert set(params) <= set(backend.defaults)
            soon = time.monotonic() + 0.05
            model = _fit(backend, train, valid=valid, params=params, deadline=soon).model
            assert np.isfinite(model.margins(valid.features)).all(), params


def _rows(
    backend: Backend,
    costs: Array = _BINARY,
    *,
    n_rows: int = 400,
    seed: int = 0,
    as_sparse: bool = False,
) -> Rows:
    """Overlapping round clouds, one for each class."""
    random = np.random.default_rng(seed)
    labels = random.integers(len(costs), size=n_rows)
    values = random.normal(size=(n_rows, _N_COLUMNS)) + 2 * np.eye(_N_COLUMNS)[labels] - 0.5
    features: Any = values.astype(np.float32)
    if as_sparse:
        features = sparse.csr_matrix(features.clip(0))
    elif backend.encoding == "raw":
        features = pd.DataFrame(features).add_prefix("x")
    return Rows(features, labels, costs)


def _problem(rows: Rows) -> Problem:
    return Problem(
        "cost", len(rows.labels), _N_COLUMNS, rows.n_classes, sparse.issparse(rows.features)
    )


def _fit(backend: Backend, train: Rows, **request: Any) -> Fit:
    problem = _problem(train)
    if backend.declines(problem) and (
        reason := backend.declines(replace(problem, task="fmeasure"))
    ):
        pytest.skip(reason)
    request.setdefault("loss", CrossEntropy() if backend.own_loss else Bregman(R=4.0))
    params = {**backend.defaults, **request.pop("params", {})}
    return backend.fit(FitRequest(train, params=params, **request))


def _assert_useful(fit: Fit, test: Rows, share: float = 0.75) -> None:
    """The model's regret on unseen rows is under `share` of the best constant decision's."""
    margins = fit.model.margins(test.features)
    assert margins.shape == (len(test.labels), test.n_classes)
    assert np.isfinite(margins).all()
    regrets = test.costs - test.costs.min(axis=-1, keepdims=True)
    constant = np.full(len(test.labels), best_constant(test.labels, regrets))
    cost = paid(test.labels, cheapest(softmax(margins), regrets), regrets).mean()
    assert cost < share * paid(test.labels, constant, regrets).mean()
