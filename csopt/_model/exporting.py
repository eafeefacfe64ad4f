"""A model for another runtime: what can be exported, and under which costs and limits."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from csopt._base.errors import CsoptError, choices_hint, listing
from csopt._base.files import replacing
from csopt._base.messages import warn
from csopt._base.spec import DecideSpec
from csopt._base.wording import amount
from csopt._data.history.past import Past
from csopt._data.io.cells import find_name
from csopt._data.table.columns import Text
from csopt._data.table.numeric import Number
from csopt._data.table.summaries import History
from csopt._decide.policy import Policy
from csopt._export.columns import Reader
from csopt._export.deciding import Program, exploring, program_of
from csopt._export.history import short_names
from csopt._export.onnx import SPARSE_INPUT, to_onnx
from csopt._export.sql import SourceTable, to_sql
from csopt._features.formulas import PROSE
from csopt._features.lookups import HASHED
from csopt._graph.nodes import Node, Opaque
from csopt._graph.runner import in_order
from csopt._graph.tables import Table
from csopt._model.applying import estimates_priors, policy_for, repriced
from csopt._model.explain.reasons import check_reasons
from csopt._model.fitted import Fitted
from csopt._model.scorecard.card import Card
from csopt._model.scorecard.points_lost import RankedReasons, points_lost, unless_explored

_FORMATS = ("sql", "onnx")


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
    past: Past,
    n_reasons: int | None,
) -> str | bytes:
    format = format or ("onnx" if path and path.suffix.lower() == ".onnx" else "sql")
    if format not in _FORMATS:
        raise CsoptError(f"There is no format {format!r}. {choices_hint(format, _FORMATS)}")
    if format == "onnx" and (dialect or table or schema or ids or past):
        raise CsoptError("A dialect, tables, a schema and ids are for SQL. Leave them out.")
    history = model.schema.history or History()
    summarises = format == "sql" and bool(past or history.summaries)
    tables = (
        {key: str(name) for key, name in past.tables(model.schema).items()} if summarises else {}
    )
    reader = Reader(model.schema, names, short_names(history) if summarises else None)
    policy = _policy(model, costs, spec)
    rows = reader.table()
    _check_runs_outside(model, proba := model.predictor.to_graph(rows))
    expected = {key: one.to_graph(rows) for key, one in model.expectations.items()}
    program = program_of(proba, policy, reader, expected)
    if policy.settings.explore:
        _check_explores_outside(model, policy)
        program = exploring(program, proba, rows.inputs[0])
    program = _with_score_and_reasons(program, model, rows, n_reasons)
    written: str | bytes
    if format == "onnx":
        written = to_onnx(program, *_inputs(model, policy, reader))
    elif rows.is_sparse:
        raise CsoptError(
            "A model of sparse rows cannot be exported to SQL. Export it to ONNX, or train on a "
            "table with a column for each feature, such as a CSV file."
        )
    else:
        source = SourceTable(table, schema, ids, _group(spec, reader), tables)
        written = to_sql(program, reader, dialect, source)
    if path:
        with replacing(path) as scratch:
            scratch.write_bytes(written.encode() if isinstance(written, str) else written)
    for warning in policy.warnings:
        warn(warning)
    return written


def _with_score_and_reasons(
    program: Program, model: Fitted, rows: Table, asked: int | None
) -> Program:
    card, codes = Card.of(model), model.reason_codes
    has_reasons = card is not None and card.has_safe_side
    if asked and not has_reasons:
        raise CsoptError(
            "Only a scorecard of two classes has its reasons in an export. Use `csopt predict` or "
            "the MLflow model for this one's."
        )
    if card is None:
        return program
    check_reasons(model, count := codes.count(asked) if has_reasons else 0)
    ranks, reasons = points_lost(card, rows, count) if count else RankedReasons([], [])
    if count and program.propensity:
        ranks = unless_explored(ranks, program.propensity, reasons)
    texts = {
        name: (node, [getattr(reason, field) for reason in reasons])
        for rank, node in enumerate(ranks, 1)
        for name, field in codes.fields(rank).items()
    }
    return replace(program, score=card.score(rows), texts=texts)


def _check_runs_outside(model: Fitted, proba: Node) -> None:
    opaque = [node for node in in_order(proba) if isinstance(node, Opaque)]
    if prose := {at for x in opaque if x.name == PROSE for (at,) in x.sources or ()}:
        raise _prose_refusal(model, [model.schema.columns[at] for at in sorted(prose)])
    if opaque:
        way = "Train with built-in parts, or with plugins that have `to_graph`"
        way = "Train the model again" if opaque[-1].name == HASHED else way
        raise CsoptError(
            f"This model cannot be exported, since only Python can run {opaque[-1].name}. {way}."
        )


def _check_explores_outside(model: Fitted, policy: Policy) -> None:
    obstacles = {
        "a capacity": policy.settings.capacity is not None,
        "sparse rows": model.schema.sparse_width is not None,
        "prose": any(isinstance(one, Text) and one.prose for one in model.schema.features),
    }
    if obstacle := next((name for name in obstacles if obstacles[name]), None):
        raise CsoptError(
            f"With {obstacle}, decide.explore cannot be exported, since other rows would be "
            "explored than in Python. Export with decide.explore=0, or use `csopt predict`."
        )


def _prose_refusal(model: Fitted, names: Sequence[str]) -> CsoptError:
    importance = model.profile.importance if model.profile else {}
    rises, worth = {name: max(rise, 0.0) for name, rise in importance.items()}, ""
    if all(name in rises for name in names):
        rise, total = sum(rises[name] for name in names), sum(rises.values()) or 1.0
        in_cost = f"{amount(rise)} a row, or " if model.goal.uses_costs else ""
        worth = (
            f" In this run it is worth {in_cost}{rise / total:.0%} of what all the columns are, "
            "as measured by shuffling each on validation rows."
        )
    return CsoptError(
        f"This model reads {listing(names)} as prose, character by character, for which ONNX and "
        f"SQL have no standard operator.{worth} Serve the model with csopt or MLflow, or train "
        "again with that prose in dataset.drop."
    )


def _inputs(model: Fitted, policy: Policy, reader: Reader) -> tuple[list[str], list[str]]:
    """The names of an ONNX model's inputs, and of those that come as text."""
    features = model.schema.features
    names = [*(model.schema.columns if features else [SPARSE_INPUT]), *policy.table.columns]
    texts = [x.name for x in features if not isinstance(x, Number) or x.dates or x.words]
    return list(dict.fromkeys(map(reader.spelt, names))), list(map(reader.spelt, texts))


def _group(spec: DecideSpec, reader: Reader) -> tuple[str, bool] | None:
    if spec.per is None:
        return None
    schema, name = reader.schema, str(spec.per)
    name = find_name(name, schema.file_columns or schema.columns) or name
    return reader.spelt(name), schema.style.case_sensitive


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
