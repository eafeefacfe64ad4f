"""Unlabelled rows beside a model's training rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError
from csopt._base.math.costs import right_decisions
from csopt._base.notes import Notes
from csopt._base.wording import amount
from csopt._data.io.cells import find_name
from csopt._data.table.bands import slice_rows
from csopt._data.table.columns import Text
from csopt._data.table.frames import as_frame, column_of, names_of
from csopt._data.table.schema import Schema
from csopt._model.applying import decided_row_by_row, priced
from csopt._model.fitted import Fitted
from csopt._model.impact import favourable_decision, unlabelled_shares, with_impact
from csopt._model.profile import Answers, Histogram, Profile
from csopt._model.shifts import LEAST_CHANGE, ShiftTest, compared, matters
from csopt.protocols import Array

DRIFT_FORMAT = 1
_FALSE_ALERTS = 0.04


@dataclass
class Sliced:
    """The decisions of unlabelled rows, kept with the columns that they are to be sliced by."""

    by: Sequence[str] = ()
    favourable: Any = None
    _chunks: list[pd.DataFrame] = field(default_factory=list)
    _right: Sequence[int] = ()

    def add(self, rows: Any, decisions: Array, weights: Array | None, costs: Array) -> None:
        if self.by:
            cells = [column_of(rows, name).array for name in self.by]
            weights = np.ones(len(decisions)) if weights is None else weights
            self._chunks.append(pd.DataFrame(dict(enumerate([decisions, weights, *cells]))))
            self._right = right_decisions(costs).tolist()

    def slices(self, model: Fitted, rows_per_group: float) -> list[dict[str, Any]]:
        if not self.by:
            return []
        made, weights, *columns = (cells for _, cells in pd.concat(self._chunks).items())
        favourable = favourable_decision(model, model.pricing, self._right, self.favourable)
        names, found = model.pricing.decisions, []
        for name, cells in zip(self.by, columns, strict=True):
            own = [
                {"column": name, "value": value, "n_rows": len(at)}
                | unlabelled_shares(made.values[at], weights.values[at], names, rows_per_group)
                for value, at in slice_rows(cells.rename(name), model.schema.style).items()
            ]
            found += with_impact(own, favourable)
        return found


def drift(model: Fitted, chunks: Iterable[Any], notes: Notes, sliced: Sliced) -> dict[str, Any]:
    """What `csopt monitor` writes, for rows that come a chunk at a time."""
    if (before := model.profile) is None:
        raise CsoptError(
            "This model holds no summary of its training rows, since an earlier csopt saved it or "
            "it wraps another estimator. Train it again, or name the rows to compare with: "
            "csopt monitor RUN FILE --reference TRAINING_FILE."
        )
    now, n_rows = counted_like(model, before, chunks, notes, sliced)
    assert now.answers is not None
    n_tests = len(before.columns) + 2
    test, time = (
        ShiftTest(before.rows_per_group, _FALSE_ALERTS / n_tests),
        model.schema.roles.get("time"),
    )
    columns: list[dict[str, Any]] = [
        compared(
            one, before.columns[one.name], now.columns[one.name], test, is_time=one.name == time
        )
        | {"importance": before.importance.get(one.name)}
        for one in model.schema.features
    ]
    most = max([*before.importance.values(), 0]) or 1.0
    columns.sort(
        key=lambda c: (not c["alerts"], -c["shift"] * (max(c["importance"] or 0, 0) / most + 0.02))
    )
    alerts = [
        {"column": column["column"], "text": text}
        for column in columns
        for text in column.pop("alerts")
    ]
    said, overall = _answers(model, before.answers, now.answers, test, bool(alerts))
    return {
        "format_version": DRIFT_FORMAT,
        "n_rows": n_rows,
        "alerts": alerts + overall,
        "columns": columns,
        "slices": sliced.slices(model, before.rows_per_group),
        **said,
    }


def counted_like(
    model: Fitted, like: Profile, chunks: Iterable[Any], notes: Notes, sliced: Sliced
) -> tuple[Profile, int]:
    """The rows in the bins of `like`, and their number."""
    schema, columns, answers, n_rows = model.schema, dict[str, Histogram](), None, 0
    for rows in chunks:
        features, weights = schema.apply(rows, notes), weights_of(rows, schema)
        frame = schema.columns_of(rows) if schema.features else None
        for at, one in enumerate(schema.features):
            values = features[one.name].values
            unlisted = values.codes < 0 if isinstance(one, Text) else np.zeros(len(values), bool)
            if unlisted.any():
                cells = frame.iloc[unlisted, [at]]  # type: ignore[union-attr]
                unlisted[unlisted] = schema.groups(cells, cells.columns[0]) != ""
            found = like.columns[one.name].counting(values, weights, unlisted)
            columns[one.name] = found.plus(columns[one.name]) if one.name in columns else found
        proba, costs = model.predictor.proba(features), priced(model, model.pricing, rows, features)
        decided = decided_row_by_row(model, proba, costs)
        sliced.add(rows, decided.decisions, weights, costs)
        said = Answers.of(decided, costs, weights, like.answers or answers)
        answers, n_rows = said.plus(answers) if answers else said, n_rows + len(proba)
    if answers is None or not answers.weight:
        raise CsoptError("There are no rows to compare with training, or every weight is 0.")
    return replace(like, columns=columns, answers=answers), n_rows


def weights_of(rows: Any, schema: Schema) -> Array | None:
    """Rows count by the weight column of training, if they have it. A gap counts as 1."""
    name = schema.roles.get("weight")
    if name is None or find_name(name, names_of(as_frame(rows)[0])) is None:
        return None
    weights = schema.numbers(rows, name, needed=False)
    if (weights < 0).any():
        raise CsoptError(f"Column {name!r} has a negative weight. Correct it, or leave it out.")
    return np.where(np.isfinite(weights), weights, 1.0)


def _answers(
    model: Fitted, old: Answers | None, new: Answers, test: ShiftTest, has_alerts: bool
) -> tuple[dict[str, Any], list[dict[str, str]]]:
    def means(key: str) -> pd.DataFrame:
        sums = {"training": old, "now": new}
        return pd.DataFrame(
            {k: one and np.atleast_1d(getattr(one, key)) / one.weight for k, one in sums.items()}
        )

    def listed(key: str, labels: Any) -> list[dict[str, Any]]:
        return [
            {"value": x} | row for x, row in zip(labels, means(key).to_dict("records"), strict=True)
        ]

    said: dict[str, Any] = {
        "scores": listed("proba", model.pricing.classes),
        "decisions": listed("decisions", model.pricing.decisions),
        "expected_cost": means("expected_cost").to_dict("records")[0],
    }
    found = _overall(model, old, new, said, test, has_alerts) if old else ()
    return said, [{"column": column, "text": text} for column, text in found]


def _overall(
    model: Fitted, old: Answers, new: Answers, said: dict[str, Any], test: ShiftTest, known: bool
) -> Iterator[tuple[str, str]]:
    def changed(key: str, section: str) -> list[tuple[Any, str, str]]:
        """Each value whose share has moved, with its share in training and now."""
        was, now = (getattr(one, key) / one.weight for one in (old, new))
        beyond = test.differs(was, old.stakes.size, now, new.stakes.size)
        rows = [row for row, real in zip(said[section], beyond, strict=True) if real]
        rows = [row for row in rows if matters(row["training"], row["now"], 0.0)]
        # Of two, the rarer says it all.
        rows = sorted(rows, key=lambda row: row["training"])[: max(len(beyond) - 1, 1)]
        return [(row["value"], f"{row['training']:.1%}", f"{row['now']:.1%}") for row in rows]

    for value, was, now in changed("proba", "scores"):
        known = True
        yield "(scores)", f"The mean probability of {value} is {now}, against {was} in training."
    if not model.pricing.outcome and test.has_shifted(old.stakes, new.stakes, is_ordered=True):
        known = True
        yield "(costs)", "The amounts at stake are spread otherwise than in training."
    # The final model's scores spread otherwise than the folds' did, which alone moves the
    # decisions. So they only tell what another alert comes to.
    for value, was, now in changed("decisions", "decisions") if known else ():
        yield "(decisions)", f"{now} of the rows get {value}, against {was} in training."
    before, after = said["expected_cost"].values()
    if known and model.goal.uses_costs and abs(after - before) > LEAST_CHANGE * abs(before):
        change = f"{amount(after)} a row, against {amount(before)} in training"
        yield "(expected cost)", f"The expected cost is {change}."
