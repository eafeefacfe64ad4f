"""A small table of loans, and ways to save and load it."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from csopt._base.spec import CostsSpec, DatasetSpec, RunSpec, TaskSpec
from csopt._data.loading.files import GoalNeeds
from csopt._data.loading.run_data import RunData


def loans(n_rows=40):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "amount": rng.uniform(-900, 9000, n_rows).round(2),
            "rate": rng.uniform(0, 1, n_rows).round(3),
            "children": rng.integers(0, 4, n_rows),
            "opened": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(0, 360, n_rows), "D"),
            "city": rng.choice(["Paris", "Zürich", "NA", "None"], n_rows),
            "status": rng.permutation(np.resize(["good", "good", "bad"], n_rows)),
        }
    )


def saved(folder, content, name="rows.csv"):
    """Write a frame as a clean CSV, or text or bytes as they are."""
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False, lineterminator="\n")
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def loaded(path, costs=None, task="cost", **keys):
    """What a run would learn from, without the search. No rows are set aside unless asked."""
    dataset = DatasetSpec(path=str(path), **{"test_size": 0, "min_text_rows": 1} | keys)
    needs = GoalNeeds(costs=task == "cost", positive_class=task == "fmeasure")
    run = RunData.of(RunSpec(dataset, costs=CostsSpec(**costs or {}), task=TaskSpec(task)), needs)
    return SimpleNamespace(
        data=run.train.rows,
        test=run.test,
        schema=run.train.schema,
        target=run.train.target,
        table=run.train.costs,
        notes=list(run.notes),
        fingerprint=run.description["fingerprint"],
    )


def said(notes, kind=None):
    return "\n".join(note.text for note in notes if kind in (None, note.kind))
