"""Training rows stay in their run's folder, and floors and shares work without them."""

import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from released.asking import RELEASES, TABLES, command

import csopt

pytestmark = pytest.mark.slow

KEYS = ["backend=linear", "search.n_trials=1", "search.folds=2", "search.repeats=1"]
KEYS += ["dataset.target=y", "dataset.positive=bad", "dataset.weight=weight"]
KEYS += ["costs.fn=loss", "costs.fp=2"]
LIMITS = [
    {"min_recall": 0.9},
    {"min_precision": 0.6},
    {"share": 0.1},
    {"share": 0.1, "priors": 0.15},
    {"min_precision": 0.7, "costs": {"fn": 9}},
]


def loans(n_rows, seed):
    rng = np.random.default_rng(seed)
    debt = rng.normal(size=n_rows)
    bad = 2.5 * debt + rng.logistic(size=n_rows) > 1.5
    amounts = {"loss": rng.lognormal(2, 1, n_rows), "weight": rng.uniform(0.5, 2, n_rows)}
    return pd.DataFrame({"debt": debt, **amounts, "y": np.where(bad, "bad", "good")})


TRAINING, LATER = loans(1_600, 0), loans(20_000, 1)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    home = tmp_path_factory.mktemp("rows")
    where = [f"tracking.uri={home / 'mlflow.db'}", f"output={home / 'run'}"]
    csopt.run([*KEYS, *where], data=TRAINING)
    return home / "run"


@pytest.fixture(scope="module")
def alone(run):
    return csopt.load(shutil.copy(run / "model" / "model.csopt", run.parent))


def content(file):
    if not zipfile.is_zipfile(file):
        return file.read_bytes()
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    packed = members.pop("arrays.zst", None)
    arrays = pa.CompressedInputStream(pa.BufferReader(packed), "zstd").read() if packed else b""
    return b"".join([arrays, *members.values()])


def n_held(held, values):
    """How many of the values stand in these bytes, as numbers or written out."""
    return sum(x.tobytes() in held or repr(float(x))[:12].encode() in held for x in values)


def own_values(run):
    proba = np.load(run / "validation.npz")["proba"][:, 0]
    return np.concatenate([TRAINING["loss"], TRAINING["weight"], proba])


def test_nothing_that_leaves_a_run_holds_a_rows_own_values(run, tmp_path):
    model, values = csopt.load(run), own_values(run)
    command("baseline", run, "cross_entropy", "-o", tmp_path / "baseline.csopt")
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    model.save(tmp_path)
    uploaded = [x for x in (run.parent / "mlflow-artifacts").rglob("*.*") if "code" not in x.parts]
    assert sum(file.name == "model.csopt" for file in uploaded) == 2
    for file in [*run.rglob("*.csopt"), *tmp_path.iterdir(), *uploaded]:
        assert n_held(content(file), values) == 0, file
    whole = model.save(tmp_path / "whole.csopt", keep_rows=True)
    assert n_held(content(whole), values) == 3 * 1_200


@pytest.mark.parametrize("limits", LIMITS, ids=str)
def test_a_lone_model_decides_nearly_as_its_run_does(run, alone, limits, tmp_path):
    model = csopt.load(run)
    whole = csopt.load(model.save(tmp_path, keep_rows=True))
    pd.testing.assert_frame_equal(whole.decide(LATER, **limits), model.decide(LATER, **limits))
    assert (alone.predict(LATER, **limits) != model.predict(LATER, **limits)).mean() < 0.04
    assert (alone.predict(LATER, **limits) != alone.predict(LATER)).mean() > 0.04


@pytest.mark.parametrize("seed", range(4))
def test_a_pickles_floors_are_no_looser_than_those_in_memory(seed):
    rng, rows = np.random.default_rng(seed), loans(2_000, seed)
    labels = rows["y"].mask((rows["y"] == "good") & (rows.index % 3 == 0) & (seed > 1), "late")
    given = {"sample_weight": rows["weight"], "groups": rng.integers(0, 1_000, 2_000)}
    fitted = csopt.CostSensitiveClassifier(backend="linear", loss="cross_entropy", cv=2)
    model = fitted.fit(rows[["debt"]], labels, **given).model_
    copy = pickle.loads(pickle.dumps(fitted)).model_

    def flagged(one, **floor):
        return np.sum(one.predict(LATER, decision="bad", **floor) == "bad")

    for floor in (0.8, 0.9):
        assert 1 <= flagged(copy, min_recall=floor) / flagged(model, min_recall=floor) < 1.3
    assert 0.8 < flagged(copy, min_precision=0.65) / flagged(model, min_precision=0.65) <= 1.01


def test_a_class_of_a_few_rows_gives_away_none_of_their_costs():
    rows = loans(60, 0).assign(y=["bad"] * 4 + ["good"] * 56, loss=[7e6] * 4 + [5.0] * 56)
    costs = {"bad": {"good": "loss"}, "good": {"bad": 2}}
    fitted = csopt.CostSensitiveClassifier(costs, backend="linear", loss="cross_entropy", cv=2)
    summary = pickle.loads(pickle.dumps(fitted.fit(rows[["debt", "loss"]], rows["y"]))).model_
    assert summary.validation.costs.max() < 1e6
    assert summary.validation.priors == pytest.approx([4 / 60, 56 / 60])


def test_rows_that_are_damaged_or_another_models_are_not_used(run, alone, tmp_path):
    folder = Path(shutil.copytree(run, tmp_path / "run"))
    (folder / "validation.npz").write_bytes((run / "validation.npz").read_bytes()[:999])
    assert (csopt.load(folder).predict(LATER, share=0.1) == alone.predict(LATER, share=0.1)).all()
    shutil.copy(run / "validation.npz", folder)
    other = alone.baseline("oversampling")
    other.save(folder / "model")
    assert (csopt.load(folder).predict(LATER, share=0.1) == other.predict(LATER, share=0.1)).all()


@pytest.mark.parametrize("loss", ["cross_entropy", "bregman"])
def test_every_baseline_keeps_the_runs_floor(loss, tmp_path):
    limits = ["decide.min_recall=0.95", "decide.priors=0.1", f"loss={loss}"]
    csopt.run([*KEYS, *limits, "tracking=off", f"output={tmp_path}"], data=TRAINING)
    model = csopt.load(tmp_path)
    for one in (model, pickle.loads(pickle.dumps(model))):
        for name in one.baselines:
            assert (one.baseline(name).predict(LATER)[LATER["y"] == "bad"] == "bad").mean() > 0.95


@pytest.mark.parametrize("keep_rows", [False, True])
def test_the_logged_model_takes_floors_and_gives_reasons(keep_rows, tmp_path):
    import mlflow

    keys = [f"tracking.uri={tmp_path / 'mlflow.db'}", f"tracking.keep_rows={keep_rows}"]
    csopt.run([*KEYS, *keys, f"output={tmp_path / 'run'}"], data=TRAINING)
    (logged,) = (tmp_path / "mlflow-artifacts").rglob("MLmodel")
    served, rows = mlflow.pyfunc.load_model(str(logged.parent)), LATER[["debt", "loss"]]
    pd.testing.assert_frame_equal(
        served.predict(rows[:5], params={"reasons": 2}),
        csopt.load(tmp_path / "run").decide(rows[:5], reasons=2),
    )
    flagged = served.get_raw_model().predict(rows, min_recall=0.95) == "bad"
    assert flagged[LATER["y"] == "bad"].mean() > 0.95
    held = content(logged.parent / "data" / "model" / "model.csopt")
    assert bool(n_held(held, TRAINING["loss"].to_numpy())) == keep_rows


def test_a_released_model_is_stripped_and_decides_as_before(tmp_path):
    old, rows = RELEASES[1] / "models" / "floor.csopt", pd.read_csv(TABLES / "loans_new.csv")
    command("export", old, "-o", tmp_path / "bare.csopt")
    whole, bare = csopt.load(old), csopt.load(tmp_path / "bare.csopt")
    pd.testing.assert_frame_equal(bare.decide(rows), whole.decide(rows))
    assert n_held(content(old), whole.validation.proba[:, 0]) > 100
    # One is the floor's threshold.
    assert n_held(content(tmp_path / "bare.csopt"), whole.validation.proba[:, 0]) <= 1
