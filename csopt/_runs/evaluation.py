"""A saved model and its baselines, scored on later labelled rows."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.notes import Notes
from csopt._base.result import Result
from csopt._base.spec import BaselineSpec, CostsSpec, DatasetSpec, DecideSpec, ReportSpec
from csopt._data.io.cells import find_name
from csopt._data.loading.labelled import read_labelled
from csopt._data.loading.run_data import unseen
from csopt._data.table.dataset import Dataset
from csopt._data.table.repeats import TrainedRows
from csopt._data.table.roles import checked_meanings
from csopt._evidence.comparison import judge, with_unlabelled
from csopt._model.applying import repriced
from csopt._model.incumbent import Incumbent
from csopt._model.model import DecisionModel
from csopt._model.saved import load
from csopt._runs.prediction import worded

_ALL_SEEN = (
    "The model was trained on every labelled row of this file, so there is nothing to judge it "
    "by. Give it rows that it has not seen."
)
_UNKNOWN_ROWS = (
    "Took the rows to be new to the model. Its training rows are known only beside the rows.npz "
    "of its run."
)


def evaluate(
    run_dir: str | Path,
    path: str | Path,
    *,
    costs: CostsSpec | None = None,
    decide: DecideSpec | None = None,
    dataset: DatasetSpec | None = None,
    baseline: BaselineSpec | None = None,
    report: ReportSpec | None = None,
) -> Result:
    """`test`, `baselines`, `verdict` and `costs` as in a run's result, and `notes`."""
    model = load(run_dir)
    notes = Notes()
    changed = repriced(model, costs, notes)
    table = changed or model.pricing
    schema = model.schema
    report, baseline = report or ReportSpec(), baseline or BaselineSpec()
    model, asked = _with_rule(model, baseline), dict.fromkeys(report.by or (), True)
    if model.incumbent:
        asked.setdefault(model.incumbent.column, baseline != BaselineSpec())
    per = model.limits.overlaid(decide or DecideSpec()).per
    asked |= {} if per is None else {str(per): True}
    given, unlabelled = read_labelled(
        Path(path), schema, model.target, table, notes, dataset, asked
    )
    trained = TrainedRows.beside(Path(run_dir))
    if trained is None:
        notes.repair(_UNKNOWN_ROWS)
    data = given if trained is None else unseen(given, trained, notes, "this file")
    heading: Result = {
        "costs": table.describe(),
        "n_trained_on": len(given) - (len(data) if data else 0),
    }
    if data is None:
        nothing: Result = {"test": None, "baselines": {}, "slices": []}
        said: Result = {"verdict": [_ALL_SEEN], "doubts": [_ALL_SEEN], "notes": worded(notes, [])}
        return Result(goal=model.goal.to_json()) | nothing | heading | said
    parts = [data] if unlabelled is None else [data, unlabelled]
    groups = None if per is None else np.concatenate([schema.groups(p.beside, per) for p in parts])
    evidence, _ = judge(
        model,
        data,
        0,
        None if groups is None else groups[: len(data)],
        table=changed,
        decide=decide,
        rows="rows",
        doubts=[] if trained else _within_training_period(model, data),
        report=report,
        everyone=with_unlabelled(model, parts, groups, changed, decide) if unlabelled else None,
    )
    warnings = (table.doubts(data.costs) if changed else []) + evidence["decide"]["warnings"]
    return evidence | heading | {"notes": worded(notes, warnings)}


def _within_training_period(model: DecisionModel, data: Dataset) -> list[str]:
    """Away from its run's folder, a model knows only when its training rows arose."""
    if not model.schema.period:
        return []
    first, last = model.schema.period
    times = data.features[model.schema.roles["time"]]
    if not (inside := int(((times >= first) & (times < last)).sum())):
        return []
    return [
        f"{inside:,} of these rows lie within the training period, so the model may have been "
        "trained on them. Give later rows, or the run's folder, which knows its training rows."
    ]


def _with_rule(model: DecisionModel, spec: BaselineSpec) -> DecisionModel:
    if spec.decision is not None:
        return replace(model, incumbent=Incumbent(str(spec.decision), checked_meanings(spec)))
    rule = model.incumbent
    if spec.score is not None and not (
        rule and rule.bands and find_name(spec.score, [rule.column])
    ):
        raise CsoptError(
            f"A score's cut-off comes from the training rows. Repeat the run's command with "
            f"baseline.score={spec.score}, or give today's decisions as baseline.decision."
        )
    return model
