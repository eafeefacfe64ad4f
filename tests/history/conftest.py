from types import SimpleNamespace

import pytest
from cards import payments

import csopt


@pytest.fixture(scope="session")
def cards(tmp_path_factory):
    """A run with two keys, a delay that differs by row, and a table of events."""
    folder, (rows, logins) = tmp_path_factory.mktemp("cards"), payments()
    rows.to_csv(folder / "payments.csv", index=False)
    logins.to_csv(folder / "logins.csv", index=False)
    keys = [
        *(f"dataset.path={folder}/payments.csv", "dataset.time=time", "costs.fn=4", "costs.fp=1"),
        *("dataset.entity=[card,terminal]", "dataset.label_delay=settled", "dataset.target=fraud"),
        *(f"events.logins.path={folder}/logins.csv", "events.logins.time=at"),
        *("events.logins.entity=owner", "backend=xgboost", "backend.teacher=none"),
        *("backend.max_depth=3", "search.n_trials=2", "search.folds=2", "tracking=off"),
    ]
    result = csopt.run([*keys, f"output={folder}/run"])
    past = {"history": rows, "events": {"logins": logins}}
    flags = ["--history", f"{folder}/payments.csv", "--events", f"logins={folder}/logins.csv"]
    model = csopt.load(folder / "run")
    return SimpleNamespace(**locals())
