"""Opening a saved model."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from csopt._base import CsoptError
from csopt._costs import CostTable
from csopt._decide import Validation
from csopt._model.baseline import Baseline
from csopt._model.model import MODEL_FILE, DecisionModel
from csopt._model.predictor import Predictor
from csopt._model.store import FAULTS_OF_A_STATE, damaged, read_state
from csopt._model.wrapped import WRAPPED, RawSchema, Unpickler
from csopt._table import Schema, Target


def load(path: str | os.PathLike[str], *, trust: bool = False) -> DecisionModel:
    """Open a run's folder, a model's folder or a model file.

    This runs no code from the file. The exception is a model that wraps a scikit-learn
    estimator: it holds a pickle, and opens only with `trust=True`.
    """
    file = _model_file(Path(path).expanduser())
    state = read_state(file)
    try:
        if not trust and WRAPPED in _backends(state):
            raise CsoptError(
                f"{file} wraps a scikit-learn estimator, which is stored as a pickle and can run "
                "any code when it loads. If you trust its source, open it from Python with "
                "csopt.load(path, trust=True)."
            )
        return _model(state, trust)
    except CsoptError:
        raise
    except FAULTS_OF_A_STATE as error:
        raise damaged(file, error) from error


def _model(state: Mapping[str, Any], trust: bool) -> DecisionModel:
    backends: dict[str, Any] = {WRAPPED: Unpickler()} if trust else {}
    predictors = [Predictor.from_state(stored, backends) for stored in state["predictors"]]
    baselines = {}
    for name, stored in state["baselines"].items():
        predictor = None if stored["predictor"] is None else predictors[stored["predictor"]]
        baselines[name] = Baseline(**stored | {"predictor": predictor})
    return DecisionModel(
        (RawSchema if WRAPPED in _backends(state) else Schema).from_json(state["schema"]),
        Target.from_json(state["target"]),
        predictors[0],
        CostTable.from_json(state["costs"]),
        state["validation"] and Validation(**state["validation"]),
        state["about"],
        baselines,
    )


def _backends(state: Mapping[str, Any]) -> set[str]:
    parts = [part for predictor in state["predictors"] for part in predictor["components"]]
    return {member["backend"] for part in parts for member in part["members"]}


def _model_file(path: Path) -> Path:
    try:
        for file in (path, path / MODEL_FILE, path / "model" / MODEL_FILE):
            if file.is_file():
                return file
        jobs = sorted(file.parents[1] for file in path.glob(f"*/model/{MODEL_FILE}"))
        unfinished, exists = (path / "config.yaml").is_file(), path.exists()
    except OSError as error:
        raise CsoptError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if jobs:
        raise CsoptError(f"{path} holds several runs; name one of them, such as {jobs[0]}.")
    if unfinished:
        raise CsoptError(
            f"The run in {path} has no model yet. Repeat its command with the same output to "
            "finish it."
        )
    fault = "holds no csopt model" if exists else "does not exist"
    raise CsoptError(f"{path} {fault}. Name the folder that `csopt run` wrote.")
