"""A model for another runtime: what can be exported, and under which costs and limits."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from csopt._base.errors import CsoptError, choices_hint, listing
from csopt._base.files import replacing
from csopt._base.messages import warn
from csopt._base.spec import DecideSpec
from csopt._decide.policy import Policy
from csopt._export.columns import Columns
from csopt._export.deciding import program_of
from csopt._export.graph import clip
from csopt._export.learners import EXPORTED, margins_of
from csopt._export.onnx import to_onnx
from csopt._export.probabilities import calibrated, mean_of, pooled
from csopt._export.sql import to_sql
from csopt._features.encoder import Encoder
from csopt._model.applying import estimates_priors, policy_for, repriced
from csopt._model.expectation import Expectation
from csopt._model.fitted import Fitted
from csopt._model.predictor import Component, Predictor

_FORMATS = ("sql", "onnx")
_WAY = "Train with backend=scorecard, backend=linear or backend=xgboost, and features=plain."


def export(
    model: Fitted,
    path: Path | None,
    format: str | None,
    dialect: str | None,
    table: str | None,
    schema: str | None,
    ids: Sequence[str],
    names: Sequence[str],
    costs: Any,
    spec: DecideSpec,
) -> str | bytes:
    format = format or ("onnx" if path and path.suffix.lower() == ".onnx" else "sql")
    if format not in _FORMATS:
        raise CsoptError(f"There is no format {format!r}. {choices_hint(format, _FORMATS)}")
    if format == "onnx" and (dialect or table or schema or ids):
        raise CsoptError("A dialect, a table, a schema and ids are for SQL. Leave them out.")
    _check(model)
    policy, columns = _policy(model, costs, spec), Columns(model.schema, names)
    expected = {key: _expected(one, columns) for key, one in model.expectations.items()}
    program = program_of(_proba(model.predictor, columns), policy, columns, spec.per, expected)
    written = (
        to_onnx(program, columns.inputs(policy.table.columns))
        if format == "onnx"
        else to_sql(program, dialect, table, schema, ids)
    )
    if path:
        with replacing(path) as scratch:
            scratch.write_bytes(written.encode() if isinstance(written, str) else written)
    for warning in policy.warnings:
        warn(warning)
    return written


def _check(model: Fitted) -> None:
    members = model.predictor.members
    backends = dict.fromkeys(member.backend for member in members)
    if others := [name for name in backends if name not in EXPORTED]:
        what = "is a blend with" if len(backends) > 1 else "has the backend"
        raise CsoptError(f"This model {what} {listing(others)}, which cannot be exported. {_WAY}")
    if any(type(member.encoder) is not Encoder for member in members):
        raise CsoptError(f"This model has generated features, which cannot be exported. {_WAY}")
    if model.schema.sparse_width is not None:
        raise CsoptError(
            "A model of sparse rows cannot be exported. Train on a table with a column for each "
            "feature, such as a CSV file."
        )


def _policy(model: Fitted, costs: Any, spec: DecideSpec) -> Policy:
    table, known = repriced(model, costs) or model.pricing, model.validation
    if table.by_row is not None:
        raise CsoptError(
            "Costs that are given as an array, row by row, cannot be exported. Give costs that are "
            "numbers or name columns."
        )
    if estimates_priors(spec):
        raise CsoptError(
            "An estimated class balance depends on the other rows, and cannot be exported. Set "
            "decide.priors to the balance that `csopt predict` reports, or to training."
        )
    if np.ndim(spec.per):
        raise CsoptError("To be exported, decide.per must name a column.")
    # Some rows' costs tell the policy what each decision is for.
    own = known.costs if known and table == model.pricing and table.varies else None
    prices = table.bind(1, lambda *_: np.ones(1)) if own is None else own
    return policy_for(model, spec, table, prices, [])


def _expected(one: Expectation, columns: Columns) -> Any:
    member: Any = one.member
    score = margins_of(member.backend, member.model, member.encoder, columns)[1]
    return clip(score * one.spread + one.mean, one.least, one.most)


def _proba(predictor: Predictor, columns: Columns) -> list[Any]:
    each = [_component(part, columns) for part in predictor.components]
    if len(each) == 1 and predictor.shares[0] == 1 and not predictor.calibrator.biases.any():
        return each[0]
    return calibrated(predictor.calibrator, pooled(each, predictor.shares.tolist()))


def _component(part: Component, columns: Columns) -> list[Any]:
    each = []
    member: Any
    for member in part.members:
        margins = margins_of(member.backend, member.model, member.encoder, columns)
        shifted = [a + b for a, b in zip(margins, member.offset.tolist(), strict=True)]
        each.append(calibrated(part.calibrator, shifted))
    return mean_of(each)
