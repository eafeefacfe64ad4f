"""Every runtime is held to csopt itself, on seeded rows of the values where runtimes differ."""

import numpy as np
import pandas as pd
import pytest

import csopt

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::csopt.CsoptWarning")]

SPACES = ["", " ", "\t", "\u00a0", "\u2003", "\u3000", "\u200b"]
MODELS = {
    "trees": ["backend=xgboost", "backend.kept_rounds=25", "backend.max_depth=4"],
    "forest": ["backend=forest", "backend.n_trees=4", "backend.min_leaf=8"],
    "network": ["backend=network", "backend.hidden_layers=1", "backend.width=4"],
    "scorecard": ["backend=scorecard", "backend.teacher=none", "backend.conditions=12"],
}


def orders(n_rows=1_200):
    random = np.random.default_rng(0)
    minutes = random.integers(0, 500 * 24 * 12, n_rows) * 5
    product, quantity = random.integers(50, size=n_rows), random.integers(1, 9, n_rows)
    is_dear = random.random(n_rows) < 0.25
    X = pd.DataFrame(
        {
            "placed": pd.Timestamp("2023-01-01", tz="Europe/Berlin")
            + pd.to_timedelta(minutes, "m"),
            "opened": pd.Timestamp("2022-03-01")
            + pd.to_timedelta(random.integers(0, 9e4, n_rows), "s"),
            "latitude": (52.5 + random.integers(0, 20, n_rows) / 1000).astype(np.float32),
            "product": [f"Part {each}" for each in product],
            "quantity": quantity * 1.0,
            "value": quantity * (1.1 + product) * np.where(is_dear, 3, 1),
            "insured": pd.array(random.choice([True, False, None], n_rows), dtype="boolean"),
            "branch": random.choice(["7", "07", "HQ", "web"], n_rows),
            "level": random.choice([*map(str, range(5, 40)), *["<5", "V57"] * 6], n_rows),
            "rate": [f"{each / 4}%" for each in random.integers(20, 80, n_rows)],
        }
    )
    signs = [
        is_dear,
        X["placed"].dt.hour < 7,
        X["placed"].dt.day_of_week > 4,
        X["placed"].dt.day > 25,
        X["opened"].dt.hour.isin([3, 4, 9, 15]),
        np.rint((X["latitude"] - 52.5) * 1000) % 4 < 2,
        X["insured"].fillna(False).astype(bool),
        X["branch"] == "07",
        X["level"].isin(["<5", "38", "39"]),
        X["rate"].str[:-1].astype(float) > 15,
    ]
    for name in ("placed", "latitude", "product", "quantity", "value", "level"):
        X[name] = X[name].mask(random.random(n_rows) < 0.04)
    return X, 2 * np.sum(signs, axis=0) + random.logistic(size=n_rows) > 6


@pytest.fixture(scope="module", params=MODELS)
def model(request, tmp_path_factory):
    X, y = orders()
    folder = tmp_path_factory.mktemp("awkward") / "run"
    keys = ["dataset.categorical=[insured,branch]", "dataset.time=none", "dataset.group=none"]
    keys += ["search.n_trials=1", "search.folds=2", "search.repeats=1", "tracking=off"]
    keys += ["features=plain" if request.param == "scorecard" else "features=generated"]
    csopt.run([*MODELS[request.param], *keys, f"output={folder}"], data=X.assign(y=y))
    return csopt.load(folder)


def awkward(seed, n_rows=250):
    """Trees cut at values of training, so those hit the cuts exactly. Others lie just beside."""
    random, X = np.random.default_rng(seed), orders()[0]
    rows = X.apply(lambda cells: cells.sample(n_rows, random_state=random).array)
    rows["value"] *= 1 + random.choice([0, 0, 2.0**-24, -(2.0**-24), 2.0**-23], n_rows)
    rows["quantity"] *= random.choice([1, 1, 1, 0, -0.0], n_rows)
    rows["placed"] += pd.to_timedelta(random.choice([0, 0, 0, 900, -900], n_rows), "D")
    before, after = random.choice(SPACES, (2, n_rows))
    product = rows["product"].mask(random.random(n_rows) < 0.1, "New")
    rows["product"] = (
        before + product.mask(random.random(n_rows) < 0.3, product.str.upper()) + after
    )
    others = random.choice([">12", "30+", "v57", "E88", "n/a", "none", " 7 "], n_rows)
    rows["level"] = rows["level"].mask(random.random(n_rows) < 0.2, others)
    rows["rate"] = rows["rate"].str[:-1].astype(float) / random.choice([1, 100], n_rows)
    zones = random.choice(["UTC", "Europe/Berlin", "America/St_Johns", None], n_rows)
    moments = zip(rows["placed"], zones, strict=True)
    rows["placed"] = [written(moment, zone) for moment, zone in moments]
    return rows


def written(moment, zone):
    if pd.isna(moment):
        return None
    return (moment.tz_convert(zone) if zone else moment.tz_localize(None)).isoformat()


@pytest.mark.parametrize("seed", [0, 1])
def test_a_runtime_answers_as_csopt_does(runtime, model, seed):
    rows = awkward(seed)
    expected, found = model.decide(rows), runtime.decide(model, rows)
    np.testing.assert_allclose(found["p_True"].astype(float), expected["p_True"], atol=2e-6)
    assert found["decision"].astype(bool).tolist() == expected["decision"].tolist()
    assert expected["decision"].nunique() == 2


def test_the_models_lean_on_what_is_hard_to_export(model):
    makers = [x.encoder.step.maker for x in model.predictor.members if x.features != "plain"]
    names = " ".join(feature.name for maker in makers for feature in maker.features)
    wanted = ["hour of", "weekday of", "day of the month", "month of", "days from", "usual value"]
    assert all(each in names for each in wanted) or model.scorecard
    assert np.ptp(model.explain(awkward(0))[["level", "branch"]], axis=0).min() > 0.1


def test_a_type_with_a_zone_under_any_date_style(postgres, duckdb, model):
    rows = awkward(2, 60).assign(placed=orders()[0]["placed"][:60])
    postgres.connection.execute("SET datestyle = 'SQL, DMY'")
    try:
        for database in postgres, duckdb:
            database.fill(rows, "orders", {"placed": "timestamptz"})
            found = database.query(model.export(dialect=database.name, table="orders"))
            np.testing.assert_allclose(found["p_True"], model.decide(rows)["p_True"], atol=2e-6)
    finally:
        postgres.connection.execute("RESET datestyle")
