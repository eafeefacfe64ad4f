"""A saved model and its baselines, scored on later labelled rows."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.notes import Notes
from csopt._base.spec import BaselineSpec, CostsSpec, DatasetSpec, DecideSpec, ReportSpec
from csopt._data.io.cells import find_name
from csopt._data.loading.asked import checked_meanings
from csopt._data.loading.labelled import read_labelled
from csopt._data.table.later import read_chunks
from csopt._data.table.target import UNLABELLED
from csopt._evidence.comparison import judge
from csopt._model.applying import repriced
from csopt._model.groups import Groups
from csopt._model.incumbent import Incumbent
from csopt._model.model import DecisionModel
from csopt._model.saved import load
from csopt._runs.prediction import worded
from csopt.protocols import Array


def evaluate(
    run_dir: str | Path,
    path: str | Path,
    *,
    costs: CostsSpec | None = None,
    decide: DecideSpec | None = None,
    dataset: DatasetSpec | None = None,
    baseline: BaselineSpec | None = None,
    report: ReportSpec | None = None,
) -> dict[str, Any]:
    """`test`, `baselines`, `verdict` and `costs` as in a run's result, and `notes`."""
    model = load(run_dir)
    notes = Notes()
    changed = repriced(model, costs, notes)
    table = changed or model.pricing
    schema = model.schema.with_day_first(dataset.day_first if dataset else None)
    report, baseline = report or ReportSpec(), baseline or BaselineSpec()
    model, asked = _with_rule(model, baseline), dict.fromkeys(report.by or (), True)
    if model.incumbent:
        asked.setdefault(model.incumbent.column, baseline != BaselineSpec())
    data = read_labelled(Path(path), schema, model.target, table, notes, dataset, asked)
    per = model.limits.overlaid(decide or DecideSpec()).per
    groups = None if per is None else _groups_of_labelled_rows(model, Path(path), dataset, per)
    evidence, _ = judge(
        model, data, 0, groups, table=changed, decide=decide, rows="rows", report=report
    )
    doubts = table.doubts(data.costs) if changed else []
    return evidence | {
        "costs": table.describe(),
        "notes": worded(notes, doubts + evidence["decide"]["warnings"]),
    }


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


def _groups_of_labelled_rows(
    model: DecisionModel, path: Path, dataset: DatasetSpec | None, per: Any
) -> Array:
    grouping, parts = Groups(model.schema), []
    for rows in read_chunks(path, model.schema, Notes(), dataset, every_row=False):
        groups = grouping.read(rows, per, rows.shape[0])
        labels = model.target.read(model.schema.cells(rows, model.target.name), Notes())
        parts.append(groups[labels != UNLABELLED])
    return np.concatenate(parts)
