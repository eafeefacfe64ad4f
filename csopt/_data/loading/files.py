"""From the dataset.* and costs.* keys to typed rows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from csopt._base.errors import CsoptError, listing
from csopt._base.notes import Notes
from csopt._base.spec import BaselineSpec, DatasetSpec, RunSpec
from csopt._data.costs.costs import Costs
from csopt._data.costs.parsing import needs_positive, parse_costs
from csopt._data.io.cells import Votes, distinct, value_keys
from csopt._data.io.layout import Hints
from csopt._data.io.libsvm import LABEL, Libsvm
from csopt._data.io.numerals import mark_votes
from csopt._data.io.parquet import to_pandas
from csopt._data.io.read import open_source
from csopt._data.io.source import READINGS, InMemory, Source
from csopt._data.loading.labelled import Labelled
from csopt._data.loading.timing import with_timing
from csopt._data.loading.training import TrainingData, note_guessed_positive
from csopt._data.table.columns import Column, Text, fit_column
from csopt._data.table.dataset import Dataset
from csopt._data.table.frames import as_frame
from csopt._data.table.later import aligned
from csopt._data.table.numeric import Number, Style, as_number
from csopt._data.table.readings import Readings
from csopt._data.table.roles import Roles, asked_columns, expected_names, find_columns
from csopt._data.table.schema import Schema
from csopt._data.table.special import NO_CODES, SpecialCodes
from csopt._data.table.target import Target, check_class_count
from csopt.protocols import Array

_MANY_COLUMNS = 500
_COLUMNS_TO_JUDGE, _ROWS_TO_JUDGE = 100, 200


class GoalNeeds(NamedTuple):
    """What the goal of a run asks of its data."""

    costs: bool = True
    positive_class: bool = False


def load_data(
    spec: RunSpec, frame: Any, needs: GoalNeeds, notes: Notes, released: bool = False
) -> TrainingData:
    """All the rows of `dataset.path`, or of the frame that stands in for it.

    With `released` they are read as release 0.2 read them.
    """
    options = spec.dataset
    source: Source | Libsvm
    if isinstance(frame, Source):
        source = frame
    elif frame is not None:
        source = InMemory(*as_frame(frame), notes)
    elif options.path is None:
        raise CsoptError("No data is given. Set dataset.path=FILE, or try dataset=german.")
    else:
        source = open_source(options.path, Hints(options, expected_names(options)), notes)
    if isinstance(source, Libsvm):
        data = _load_sparse(source, spec, needs, notes)
    else:
        headers = dict(zip(source.names, source.spellings, strict=False))
        data = replace(_load_table(source, spec, needs, notes, released), headers=headers)
    _check_weights(data.rows, data.target)
    pa.default_memory_pool().release_unused()
    return data


def _load_table(
    source: Source, spec: RunSpec, needs: GoalNeeds, notes: Notes, released: bool
) -> TrainingData:
    options = spec.dataset
    roles = Roles.resolve(options, source, source.target or _without_trailing(source)[-1])
    label = roles.single["target"]
    # The first rows are enough to refuse a quantity, however large the file.
    _, texts = distinct(to_pandas(source.head[label]).rename(label))
    if options.positive is None:
        check_class_count(label, len(set(value_keys(texts, options.case_sensitive)) - {""}))
    if options.target is None and source.target is None:
        notes.repair(
            f"Took the last column, {label!r}, as the label; dataset.target names another."
        )

    verbatim = {
        label,
        *roles.entity,
        *roles.categorical,
        *roles.text,
        *filter(None, [roles.single.get("group")]),
    }
    rule, by = asked_columns(spec, source)
    timing = [*map(roles.single.get, ("time", "known")), *roles.entity[:1]]
    asked = [name for name in dict.fromkeys([rule, *timing, *by]) if name]
    if rule == label:
        raise CsoptError(f"{label!r} is the label, so it cannot be today's rule too.")
    roles = replace(roles, drop=roles.drop | ({rule or ""} - roles.keep))
    used = [name for name in source.names if name not in verbatim | (roles.drop - set(asked))]
    style = _style(source, used, options, released, notes)
    take = source.columns(verbatim, notes)
    cells = take(label)
    target = _target(cells, spec, needs, notes)
    labelled = Labelled.of(cells, target, source.path, notes)
    given = _costs(spec, target, source, notes)
    costs = given if needs.costs else parse_costs(None, target)
    if kept := sorted(roles.keep & set(given.outcome)):
        raise CsoptError(f"{listing(kept)} is in dataset.outcome, so it cannot be in dataset.keep.")
    roles = replace(roles, drop=roles.drop | set(given.outcome))
    asked += [name for name in costs.named if costs.outcome and name not in asked]
    beside = {*asked, *roles.single.values(), *costs.named} - {label}
    prices = [cell for row in given.cells for cell in row if type(cell) is str]
    frame = pd.DataFrame({name: take(name).iloc[labelled.rows] for name in beside}, copy=False)
    if label in asked:
        frame[label] = cells.iloc[labelled.rows]

    columns = (
        frame[name] if name in beside else take(name).iloc[labelled.rows]
        for name in roles.features(source, prices)
    )
    special = SpecialCodes.of(options.special, source.names)
    features, typed = _features(columns, source, roles, style, special, notes)
    measures = {
        rule,
        *map(roles.single.get, ("time", "weight", "propensity", "known")),
        *costs.named,
    }
    measures -= {label, *(column.name for column in features if isinstance(column, Number))}
    frame.attrs[READINGS] = Readings(style)
    schema = Schema(
        features,
        named=source.named,
        file_columns=tuple(_without_trailing(source)),
        roles=roles.single,
        style=style,
        encoding=source.encoding,
        beside=tuple(
            column
            for name in sorted(filter(None, measures))
            if (column := _measure(frame[name], style, special if name == rule else NO_CODES))
        ),
    )
    schema = with_timing(schema, roles.entity, options.label_delay, bool(spec.events))
    rows = replace(
        labelled.dataset(typed, frame, schema, costs, notes), beside=frame[asked] if asked else None
    )
    return TrainingData(rows, schema, target, costs, rule=rule, sliced_by=tuple(by))


def _style(
    source: Source, used: list[str], options: DatasetSpec, released: bool, notes: Notes
) -> Style:
    """With the decimal mark that the first rows of the columns in use agree on."""
    head = source.head.select((source.names if released else used)[:_COLUMNS_TO_JUDGE])
    votes = {
        name: mark_votes(Counter(filter(None, head[name][:_ROWS_TO_JUDGE].to_pylist())))
        for name in head.column_names
        if pa.types.is_string(head[name].type)
    }
    telling = sum((own.telling for own in votes.values()), Counter[str]())
    unclear = max((own.unclear for own in votes.values()), key=len, default=Counter())
    found = Votes(telling, unclear).choose(source.usual_decimal) or source.usual_decimal
    if found == "," and not source.decimal:
        notes.repair("Read commas as decimal marks; dataset.decimal=point overrides that.")
    decimal, stated = source.decimal or found, source.decimal is not None
    source.marks = dict.fromkeys(source.names, decimal or "")
    if not (stated or decimal == source.usual_decimal):
        # A column whose first cells do not show that mark is judged whole.
        unproven = [name for name, own in votes.items() if own.plain() is None]
        source.marks = {**source.marks, **dict.fromkeys(unproven, "")}
    semicolons = source.separator == ";"
    return Style(decimal, options.day_first, options.case_sensitive, released, stated, semicolons)


def _measure(cells: pd.Series, style: Style, special: SpecialCodes) -> Number | None:
    """How to read a column that is no feature. Words have no meaning in it."""
    if (column := as_number(str(cells.name), cells, style, Notes())) is None:
        return None
    return replace(special.set_apart(*column.parse(cells, Notes()))[0], words=())


def _load_sparse(source: Libsvm, spec: RunSpec, needs: GoalNeeds, notes: Notes) -> TrainingData:
    roles = "group", "time", "entity", "label_delay", "weight", "propensity", "outcome"
    keys = (*roles, "drop", "keep", "categorical", "text", "special")
    if named := [
        f"dataset.{key}" for key in keys if getattr(spec.dataset, key) not in (None, [], "none")
    ]:
        raise CsoptError(f"{source.path} is LIBSVM, which has no named columns; remove {named[0]}.")
    if str(spec.dataset.target) not in ("None", "0", LABEL):
        raise CsoptError(
            f"{source.path} is LIBSVM, whose label comes first; remove dataset.target."
        )
    if spec.report.by is not None or spec.baseline != BaselineSpec():
        raise CsoptError(
            f"{source.path} is LIBSVM, which has no columns for report.by or baseline.*."
        )
    matrix, cells = source.read()
    first = int(matrix.indices.min(initial=1))
    schema = Schema.of_sparse(max(matrix.shape[1] - first, 1), first)
    target = _target(cells, spec, needs, notes)
    labelled = Labelled.of(cells, target, source.path, notes)
    given = _costs(spec, target, None, notes)
    costs = given if needs.costs else parse_costs(None, target)
    features = schema.apply(aligned(matrix, schema, notes)[labelled.rows])
    return TrainingData(Dataset(features, labelled.labels, costs.bind()), schema, target, costs)


def _without_trailing(source: Source) -> list[str]:
    """The columns, but for the empty ones that trailing separators leave."""
    names = list(source.names)
    while len(names) > 1 and (names[-1] in source.unnamed or not source.named):
        if not source.is_blank(names[-1]):
            break
        names.pop()
    return names


def _target(cells: pd.Series, spec: RunSpec, needs: GoalNeeds, notes: Notes) -> Target:
    options = spec.dataset
    target = Target.infer(str(cells.name), cells, options.positive, options.case_sensitive, notes)
    matters = needs.positive_class or needs_positive(spec.costs)
    if matters and options.positive is None:
        note_guessed_positive(target, notes)
    return target


def _costs(spec: RunSpec, target: Target, source: Source | None, notes: Notes) -> Costs:
    """As given, with the file's names for their columns."""
    names = [name for name in (source.names if source else ()) if name != target.name]
    costs = parse_costs(spec.costs, target, notes=notes).among(names)
    later = find_columns(spec.dataset.outcome, "dataset.outcome", source) if source else []
    return costs.with_outcome(later)


def _features(
    columns: Iterable[pd.Series],
    source: Source,
    roles: Roles,
    style: Style,
    special: SpecialCodes,
    notes: Notes,
) -> tuple[tuple[Column, ...], pd.DataFrame]:
    features, typed = [], {}
    for cells in columns:
        name = str(cells.name)
        column, values = fit_column(
            name, cells, style, notes, name in roles.categorical, name in roles.text, special
        )
        if pd.isna(values).all() and not getattr(column, "special", ()):
            notes.tally("repair", "Dropped empty columns", 1, unit="column", examples=[name])
        elif _is_row_index(column, values, source) and name not in roles.keep:
            notes.repair(f"Dropped the unnamed column {name!r}, which only numbers the rows.")
        else:
            features.append(column)
            typed[name] = values
    if not features:
        raise CsoptError(
            f"{source.path} has no column left to learn from; it was read as the columns "
            f"{listing(source.names)}. Check dataset.drop, or name the dataset.separator."
        )
    # The copy joins the columns in one block, without which a wide table is slow to slice.
    return tuple(features), pd.DataFrame(typed, copy=len(typed) > _MANY_COLUMNS)


def _is_row_index(column: Column, values: Array | pd.Categorical, source: Source) -> bool:
    """Whether this is the index that pandas and R write before the first column."""
    nameless = column.name in source.unnamed or column.name == "Unnamed: 0"
    if not nameless or column.name != source.names[0] or isinstance(column, Text):
        return False
    return bool((values == np.round(values)).all()) and len(np.unique(values)) == len(values)


def _check_weights(data: Dataset, target: Target) -> None:
    totals = np.bincount(data.labels, data.weights, minlength=len(target.classes))
    if not totals.all():
        raise CsoptError(
            f"Every row of the class {str(target.classes[totals.argmin()])!r} has weight 0. "
            "Remove those rows, or name another dataset.weight."
        )
