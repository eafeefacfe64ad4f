"""The final model as an MLflow pyfunc. Logged models name this module: it must not move."""

import hashlib
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import mlflow.pyfunc
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from csopt._base.errors import CsoptError
from csopt._data.io.cells import name_key
from csopt._model.fitted import input_columns
from csopt._model.model import DecisionModel
from csopt._model.saved import load
from csopt._model.scorecard.card import Card
from csopt._tracking import library, shipping

# Otherwise MLflow uploads the uv.lock and pyproject.toml of the working directory.
_NO_PROJECT_FILES = {"MLFLOW_UV_AUTO_DETECT": "false", "MLFLOW_LOG_UV_FILES": "false"}


class Package(NamedTuple):
    """An MLflow model folder that is ready for upload."""

    folder: Path
    digest: str

    def label(self, model_id: str, run_id: str, location: str) -> None:
        model = Model.load(self.folder)
        model.model_id, model.run_id, model.artifact_path = model_id, run_id, location
        model.save(self.folder / "MLmodel")


def build(model_dir: Path, headers: Mapping[str, Any], scratch: Path, keep_rows: bool) -> Package:
    model = load(model_dir)
    model_dir = model.save(scratch / "copy" / model_dir.name, keep_rows=keep_rows).parent
    code, requirements = shipping.gather(model, scratch / "code")
    folder = scratch / "model"
    with library.environment(_NO_PROJECT_FILES), warnings.catch_warnings():
        # An example would copy a row of the user's data to wherever the model goes.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        mlflow.pyfunc.save_model(
            folder,
            loader_module=__name__,
            data_path=str(model_dir),
            code_paths=[str(path) for path in code],
            signature=_signature(model, headers),
            pip_requirements=requirements,
        )
    files = sorted(filter(Path.is_file, (folder / "data").rglob("*")))
    return Package(folder, hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest())


def _signature(model: DecisionModel, headers: Mapping[str, Any]) -> ModelSignature:
    numbers = ["expected_cost", *(f"p_{label}" for label in model.classes)]
    numbers += ["propensity"] * bool(model.limits.explore)
    outputs = [ColSpec(AnyType(), "decision"), *(ColSpec("double", name) for name in numbers)]
    outputs += [ColSpec("long", "score")] * (Card.of(model) is not None)
    params = ParamSchema([ParamSpec("reasons", "long", model.reason_codes.count(None))])
    # MLflow matches names exactly, so one that csopt has tidied is taken in either spelling.
    alike = {name_key(name): given for name, given in headers.items()}
    names = input_columns(model) or ()
    spelled = {name: headers.get(name, alike.get(name_key(name), name)) for name in names}
    required = {one: name == given for name, given in spelled.items() for one in (given, name)}
    # It would cut unnamed rows to length, and mistake blank or repeated names; csopt checks those.
    distinct = len(set(headers.values())) == len(headers)
    if not (required and distinct and all(name and isinstance(name, str) for name in required)):
        return ModelSignature(None, Schema(outputs), params)
    # Its "double" refuses whole numbers and its "long" refuses missing values; csopt reads both.
    inputs = [ColSpec(AnyType(), name, needed) for name, needed in required.items()]
    return ModelSignature(Schema(inputs), Schema(outputs), params)


class _Served:
    def __init__(self, model: DecisionModel) -> None:
        self._model = model

    def get_raw_model(self) -> DecisionModel:
        return self._model

    def predict(self, rows: Any, params: Mapping[str, Any] | None = None) -> Any:
        try:
            return self._model.decide(rows, reasons=(params or {}).get("reasons"))
        except CsoptError as error:  # The server then answers 400, with the remedy.
            raise MlflowException.invalid_parameter_value(str(error)) from error


def _load_pyfunc(data_path: str) -> _Served:
    """MLflow calls this by name."""
    return _Served(load(data_path))
