"""A run keeps its validation rows beside its model's folder, so that the model can travel alone."""

import hashlib
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from csopt._base.files import replacing
from csopt._decide.validation import Validation
from csopt._model.model import DecisionModel

ROWS_FILE = "validation.npz"
_OF_BASELINE = "baseline."


def save_with_rows(model: DecisionModel, folder: Path) -> None:
    """Write the model to `folder`, and its rows next to that."""
    assert model.validation is not None
    file = model.save(folder, keep_rows=False)
    arrays = vars(model.validation) | {
        _OF_BASELINE + name: one.validated for name, one in model.baselines.items()
    }
    kept: dict[str, Any] = {key: one for key, one in arrays.items() if isinstance(one, np.ndarray)}
    with replacing(folder.parent / ROWS_FILE) as scratch:
        np.savez(scratch, model=_digest(file), **kept)


def with_run_rows(model: DecisionModel, file: Path) -> DecisionModel:
    """With the rows that its run kept for this very `file`, if they can be read."""
    try:
        with (file.resolve().parents[1] / ROWS_FILE).open("rb") as stream:
            arrays = dict(np.load(stream))
        if arrays.pop("model") != _digest(file):
            return model
    except (OSError, EOFError, LookupError, ValueError, zipfile.BadZipFile):
        return model
    baselines = {
        name: replace(one, validated=arrays.pop(_OF_BASELINE + name, None), summary=None)
        for name, one in model.baselines.items()
    }
    return replace(model, validation=Validation(**arrays), baselines=baselines)


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
