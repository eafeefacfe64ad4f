"""Opening a saved model, and the validation rows that a run keeps beside its folder."""

import hashlib
import os
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.files import replacing
from csopt._decide.validation import Validation
from csopt._model.codec import holds_pickle, model_from_state
from csopt._model.model import MODEL_FILE, DecisionModel
from csopt._model.store import FAULTS_OF_A_STATE, damaged, read_state

ROWS_FILE = "validation.npz"
_OF_BASELINE = "baseline."


def load(path: str | os.PathLike[str], *, trust: bool = False) -> DecisionModel:
    """Open a saved model, without running any code from its file.

    Parameters
    ----------
    path : path
        A run's folder, a model's folder or a `.csopt` file.
    trust : bool, default=False
        Needed for a model that wraps a scikit-learn estimator, which is stored as a pickle.

    Returns
    -------
    DecisionModel

    Examples
    --------
    >>> import csopt, tempfile
    >>> fitted = csopt.CostSensitiveClassifier(backend="linear").fit([[1], [9]], ["a", "b"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     csopt.load(fitted.model_.save(folder)).predict([[8]]).tolist()
    ['b']
    """
    file = _model_file(Path(path).expanduser())
    state, version = read_state(file)
    try:
        if not trust and holds_pickle(state):
            raise CsoptError(
                f"{file} wraps a scikit-learn estimator, which is stored as a pickle and can run "
                "any code when it loads. If you trust its source, open it from Python with "
                "csopt.load(path, trust=True)."
            )
        return with_run_rows(DecisionModel(**vars(model_from_state(state, version))), file)
    except CsoptError:
        raise
    except FAULTS_OF_A_STATE as error:
        raise damaged(file, error) from error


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
