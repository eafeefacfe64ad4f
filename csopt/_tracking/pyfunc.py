"""The final model as an MLflow pyfunc. Logged models name this module: it must not move."""

import hashlib
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mlflow.pyfunc
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType

from csopt._base import CsoptError
from csopt._model import DecisionModel, input_columns, load, plugins_needed
from csopt._tracking import library, shipping

# Otherwise MLflow uploads the uv.lock and pyproject.toml of the working directory.
_NO_PROJECT_FILES = {"MLFLOW_UV_AUTO_DETECT": "false", "MLFLOW_LOG_UV_FILES": "false"}


@dataclass(frozen=True)
class Package:
    """An MLflow model folder that is ready for upload."""

    folder: Path
    digest: str

    def label(self, model_id: str, run_id: str, location: str) -> None:
        model = Model.load(self.folder)
        model.model_id, model.run_id, model.artifact_path = model_id, run_id, location
        model.save(self.folder / "MLmodel")


def build(model_dir: Path, scratch: Path) -> Package:
    model = load(model_dir)
    code, requirements = shipping.gather(
        {name for kind, name in plugins_needed(model) if kind == "backend"}, scratch / "code"
    )
    folder = scratch / "model"
    with library.environment(_NO_PROJECT_FILES), warnings.catch_warnings():
        # An example would copy a row of the user's data to wherever the model goes.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        mlflow.pyfunc.save_model(
            folder,
            loader_module=__name__,
            data_path=str(model_dir),
            code_paths=[str(path) for path in code],
            signature=_signature(model),
            pip_requirements=requirements,
        )
    digest = hashlib.sha256()
    for path in sorted(path for path in (folder / "data").rglob("*") if path.is_file()):
        digest.update(path.read_bytes())
    return Package(folder, digest.hexdigest())


def _signature(model: DecisionModel) -> ModelSignature:
    numbers = ["expected_cost", *(f"p_{label}" for label in model.classes)]
    outputs = [ColSpec(AnyType(), "decision"), *(ColSpec("double", name) for name in numbers)]
    return ModelSignature(_inputs(model), Schema(outputs))


def _inputs(model: DecisionModel) -> Schema | None:
    # MLflow would cut unnamed rows to length without a word; csopt checks their width.
    if (names := input_columns(model)) is None:
        return None
    # MLflow's "double" refuses whole numbers and its "long" refuses gaps; csopt reads both.
    return Schema([ColSpec(AnyType(), name) for name in names])


class _Served:
    def __init__(self, model: DecisionModel) -> None:
        self._model = model

    def get_raw_model(self) -> DecisionModel:
        return self._model

    def predict(self, rows: Any) -> Any:
        try:
            return self._model.decide(rows)
        except CsoptError as error:  # The server then answers 400, with the remedy.
            raise MlflowException.invalid_parameter_value(str(error)) from error


def _load_pyfunc(data_path: str) -> _Served:
    """MLflow calls this by name."""
    return _Served(load(data_path))
