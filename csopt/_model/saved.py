"""Opening a saved model."""

import os
from pathlib import Path

from csopt._base.errors import CsoptError
from csopt._model.codec import holds_pickle, model_from_state
from csopt._model.model import MODEL_FILE, DecisionModel
from csopt._model.rows import with_run_rows
from csopt._model.store import FAULTS_OF_A_STATE, damaged, read_state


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
