"""An earlier run as a teacher. It must have had the same training rows, or it knows the test."""

import json
from pathlib import Path

import numpy as np

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.registry import installed
from csopt._base.states import to_state
from csopt._data.loading.training import TrainingData
from csopt._data.table.repeats import TrainedRows
from csopt._model.model import DecisionModel
from csopt._model.profile import Profile
from csopt._model.saved import load
from csopt._search.teacher import Teacher


def earlier_teacher(names: list[str], data: TrainingData) -> Teacher | None:
    """None if all the names are backends. A run that was itself taught passes its teacher on."""
    backends = ["auto", *installed("backend")]
    if not (runs := [name for name in names if name not in backends]):
        return None
    path = Path(runs[0]).expanduser()
    if not path.exists():
        hint = choices_hint(runs[0], ["none", *backends])
        raise CsoptError(f"The teacher {runs[0]!r} is not a backend or a run's folder. {hint}")
    if len(names) > 1:
        raise CsoptError(f"The run {path} must be the only teacher; leave out the others.")
    model = load(path)
    if difference := _difference(model, path, data):
        raise CsoptError(
            f"The run {path} cannot be the teacher: {difference}. Give this run the same dataset "
            "settings and seed, or use backend.teacher=auto."
        )
    if len(model.parts) != len(model.predictor.components):
        raise CsoptError(f"{path} is a saved baseline. Name the run that it came from as teacher.")
    proba = model.validation.proba if model.validation else np.empty(0)
    return Teacher.kept_in(path) or Teacher(model.predictor, model.predictor, model.parts, proba)


def _difference(model: DecisionModel, path: Path, data: TrainingData) -> str | None:
    if (model.target.name, model.classes) != (data.target.name, data.target.classes):
        return "it predicts another target"
    if not _had_the_rows(model, path, data):
        return "it was trained on other rows or columns, and so may have seen the test rows"
    theirs, ours = (json.dumps(to_state(one.schema.features)) for one in (model, data))
    if theirs != ours:
        return "it read the columns in another way"
    return None


def _had_the_rows(model: DecisionModel, path: Path, data: TrainingData) -> bool:
    rows = data.rows
    if trained := TrainedRows.beside(path):
        return np.array_equal(trained.digests, TrainedRows.of(rows, trained.places).digests)
    # A model without its run's folder still knows how each column was spread.
    theirs = model.profile.columns if model.profile else {}
    ours = Profile.of(data.schema, rows.features, rows.groups, rows.weights).columns
    return (
        bool(theirs)
        and theirs.keys() == ours.keys()
        and all(
            np.array_equal(one.marks, ours[name].marks)
            and np.allclose(one.counts, ours[name].counts)
            for name, one in theirs.items()
        )
    )
