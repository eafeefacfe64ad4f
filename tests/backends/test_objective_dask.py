import numpy as np
import pytest
import xgboost as xgb

import csopt

pytestmark = pytest.mark.slow

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")
dxgb = pytest.importorskip("xgboost.dask")

N_TRAIN, CHUNK = 600, 150


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        yield client


def spread(client, values):
    """The first half of the rows on one worker and the rest on the other."""
    workers = sorted(client.scheduler_info()["workers"])
    halves = np.split(values, 2)
    return da.concatenate(
        [
            client.persist(da.from_array(half, chunks={0: CHUNK}) + 0, workers=[worker])
            for half, worker in zip(halves, workers, strict=True)
        ]
    )


@pytest.mark.parametrize(("n_classes", "R", "lazy"), [(2, None, True), (3, 8, True), (2, 8, False)])
def test_a_cluster_trains_the_model_that_one_machine_does(client, n_classes, R, lazy):
    rng = np.random.default_rng(0)
    # Each worker sees every value, so both ways of training bin the features alike.
    X = rng.integers(6, size=(900, 4)).astype(float)
    y = (X[:, :n_classes] + rng.gumbel(size=(900, n_classes))).argmax(axis=1)
    # The workers' rows differ in classes and in prices, which a scale by worker would erase.
    order = np.r_[np.argsort(y[:N_TRAIN] + rng.normal(0, 0.7, N_TRAIN)), N_TRAIN:900]
    X, y, weights = X[order], y[order], rng.uniform(0.5, 2, 900)
    costs = rng.uniform(1, 5, (900, n_classes, n_classes + 1)) * (
        1 - np.eye(n_classes, n_classes + 1)
    )
    costs = costs[:, :, : 2 if n_classes == 2 else None] * np.linspace(1, 20, 900)[:, None, None]
    parts = {"train": slice(N_TRAIN), "valid": slice(N_TRAIN, None)}

    def settings(objective, matrices, labels):
        return {
            "params": {**objective.params(labels), "max_depth": 3},
            "dtrain": matrices["train"],
            "evals": [(matrices["valid"], "valid")],
            "num_boost_round": 10,
            "obj": objective,
            "custom_metric": objective.metric(),
            "verbose_eval": False,
        }

    alone, history = csopt.xgboost_objective(costs, R, ramp=6), {}
    matrices = {
        name: xgb.DMatrix(X[rows], y[rows], weight=weights[rows], **alone.row_numbers(rows))
        for name, rows in parts.items()
    }
    expected = xgb.train(**settings(alone, matrices, y), evals_result=history)

    objective = csopt.xgboost_objective(spread(client, costs) if lazy else costs, R, ramp=6)
    for name, rows in parts.items():
        given = {"data": X[rows], "label": y[rows], "weight": weights[rows]}
        arrays = {key: spread(client, values) for key, values in given.items()}
        for key, numbers in objective.row_numbers(rows).items():
            arrays[key] = numbers if lazy else spread(client, numbers)
        matrices[name] = dxgb.DaskDMatrix(client, **arrays)
    found = dxgb.train(
        client,
        **settings(objective, matrices, spread(client, y)),
        coll_cfg=xgb.collective.Config(tracker_host_ip="127.0.0.1"),
    )
    assert len(matrices["train"].worker_map) == 2
    np.testing.assert_allclose(
        alone.proba(found["booster"], X), alone.proba(expected, X), atol=1e-4
    )
    assert found["history"]["valid"]["cost"] == pytest.approx(history["valid"]["cost"], abs=1e-4)


def test_row_numbers_stay_exact_beyond_float32():
    first = 2**24 + 1
    objective = csopt.xgboost_objective(
        da.ones((first + 3, 1, 1), chunks=1_000_000) * [[0, 1], [5, 0]]
    )
    low, high = (each.compute() for each in objective.row_numbers(slice(first, None)).values())
    assert (high.astype(int) * 2**24 + low.astype(int)).tolist() == [first, first + 1, first + 2]
