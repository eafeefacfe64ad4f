"""A file of any size, compared with a model's training rows."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from csopt._base.notes import Notes
from csopt._base.spec import DatasetSpec, ReportSpec
from csopt._data.table.later import read_chunks
from csopt._data.table.vocabulary import withhold_examples
from csopt._model.drift import Sliced, counted_like, drift, weights_of
from csopt._model.model import DecisionModel
from csopt._model.profile import Profile
from csopt._model.saved import load
from csopt._runs.prediction import worded

_MOST_ROWS = 50_000


def monitor(
    run_dir: Path,
    path: Path,
    dataset: DatasetSpec,
    reference: Path | None,
    logged: bool,
    report: ReportSpec,
) -> dict[str, Any]:
    """Notes that will be `logged` quote only the texts that the model holds."""
    model, notes = load(run_dir), Notes()
    if reference is not None:
        model = replace(model, profile=_profile_of(model, reference, dataset))
    chunks = read_chunks(path, model.schema, notes, dataset, every_row=False)
    found = drift(model, chunks, notes, Sliced(list(dict.fromkeys(report.by)), report.favourable))
    if logged:
        withhold_examples(notes, model.schema, model.schema)
    compared = {"file": path.name, "reference": reference and reference.name}
    return compared | found | {"notes": worded(notes, [])}


def _profile_of(model: DecisionModel, path: Path, dataset: DatasetSpec) -> Profile:
    """Bins from a uniform sample of the rows, and then every row counted."""
    schema, rng = model.schema, np.random.default_rng(0)
    sample, keys = pd.DataFrame(), np.empty(0)
    for rows in read_chunks(path, schema, Notes(), dataset, False) if schema.features else ():
        keys = np.append(keys, rng.random(len(rows)))
        kept = np.argsort(keys)[:_MOST_ROWS]
        sample, keys = pd.concat([sample, rows] if len(sample) else [rows]).iloc[kept], keys[kept]
    features = schema.apply(sample, Notes()) if schema.features else sample
    bins = Profile.of(schema, features, weights=weights_of(sample, schema))
    like = replace(model.profile or bins, columns=bins.columns, answers=None)
    chunks = read_chunks(path, schema, Notes(), dataset, False)
    counted, columns = counted_like(model, like, chunks, Notes(), Sliced())[0], {}
    for name, one in counted.columns.items():
        # These may be the training rows, in which no category is new.
        expected = like.columns[name].unseen * one.counts.sum() / like.columns[name].counts.sum()
        columns[name] = replace(one, unseen=max(one.unseen, expected))
    return replace(counted, columns=columns)
