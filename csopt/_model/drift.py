"""Unlabelled rows beside a model's training rows.

An alert needs a difference that is beyond chance, allowing for every test that is made, and large
enough to matter. The first keeps small files quiet, and the second large ones.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from csopt._base.errors import CsoptError
from csopt._base.notes import Notes
from csopt._base.wording import amount
from csopt._data.table.bands import MISSING, OTHERS, moment_in_words
from csopt._data.table.columns import Column, Text
from csopt._data.table.numeric import Number
from csopt._model.applying import answers_to, priced
from csopt._model.fitted import Fitted
from csopt._model.profile import Answers, Histogram, Profile
from csopt.protocols import Array

DRIFT_FORMAT = 1
_FALSE_ALERTS = 0.04
_LEAST_SHIFT, _LEAST_CHANGE, _LEAST_POINTS = 0.1, 0.2, 0.01


def drift(model: Fitted, chunks: Iterable[Any], notes: Notes) -> dict[str, Any]:
    """What `csopt monitor` writes, for rows that come a chunk at a time."""
    if (before := model.profile) is None:
        raise CsoptError(
            "This model holds no summary of its training rows, since an earlier csopt saved it or "
            "it wraps another estimator. Train it again, or name the rows to compare with: "
            "csopt monitor RUN FILE --reference TRAINING_FILE."
        )
    now = counted_like(model, before, chunks, notes)
    assert now.answers is not None
    n_tests = len(before.columns) + 2
    judge = _Judge(before.rows_per_group, _FALSE_ALERTS / n_tests)
    columns: list[dict[str, Any]] = [
        _column(one, before.columns[one.name], now.columns[one.name], judge)
        | {"importance": before.importance.get(one.name)}
        for one in model.schema.features
    ]
    most = max([*before.importance.values(), 0]) or 1.0
    columns.sort(
        key=lambda c: (not c["alerts"], -c["shift"] * (max(c["importance"] or 0, 0) / most + 0.02))
    )
    # Time always moves on, and `notes` say when it has moved far.
    alerts = [
        {"column": column["column"], "text": text}
        for column in columns
        for text in column.pop("alerts")
        if column["column"] != model.schema.roles.get("time")
    ]
    said, overall = _answers(model, before.answers, now.answers, judge, bool(alerts))
    return {
        "format_version": DRIFT_FORMAT,
        "n_rows": now.answers.n_rows,
        "alerts": alerts + overall,
        "columns": columns,
        **said,
    }


def counted_like(model: Fitted, like: Profile, chunks: Iterable[Any], notes: Notes) -> Profile:
    """The rows in the bins of `like`."""
    schema, columns, answers = model.schema, dict[str, Histogram](), None
    for rows in chunks:
        features = schema.apply(rows, notes)
        frame = schema.columns_of(rows) if schema.features else None
        for at, one in enumerate(schema.features):
            values, n_unseen = features[one.name].values, 0
            if isinstance(one, Text) and (unread := values.codes < 0).any():
                cells = frame.iloc[unread, [at]]  # type: ignore[union-attr]
                n_unseen = int(np.count_nonzero(schema.groups(cells, cells.columns[0]) != ""))
            found = like.columns[one.name].counting(values, n_unseen)
            columns[one.name] = found.plus(columns[one.name]) if one.name in columns else found
        costs = priced(model, model.pricing, rows, features)
        said = answers_to(model, model.predictor.proba(features), costs, like.answers or answers)
        answers = said.plus(answers) if answers else said
    if answers is None or not answers.n_rows:
        raise CsoptError("There are no rows to compare with training.")
    return replace(like, columns=columns, answers=answers)


class _Judge:
    def __init__(self, rows_per_group: float, level: float) -> None:
        self._rows_per_group, self._level = rows_per_group, level

    def differs(self, old: Array, n_old: float, new: Array, n_new: float, of: int = 1) -> Any:
        """For sums of values from 0 to 1: whether Chernoff's bound rules chance out."""
        pooled, evidence = (old + new) / (n_old + n_new), 0.0
        for share, n_rows in ((old / n_old, n_old), (new / n_new, n_new)):
            evidence += n_rows * (rel_entr(share, pooled) + rel_entr(1 - share, 1 - pooled))
        return evidence / self._rows_per_group > np.log(2 * of * np.size(old) / self._level)


def _column(column: Column, old: Histogram, new: Histogram, judge: _Judge) -> dict[str, Any]:
    name, (n_old, n_new) = column.name, (old.counts.sum(), new.counts.sum())
    was, now = old.counts / n_old, new.counts / n_new
    bins = [
        {"value": label, "training": before, "now": after}
        for label, before, after in zip(
            _labels(column, old), was.tolist(), now.tolist(), strict=True
        )
        if before or after
    ]
    shift, alerts = _shift(old, new), []
    parts = [
        np.array([one.counts[-1], one.unseen]) if isinstance(column, Text) else one.counts[-1:]
        for one in (old, new)
    ]
    is_beyond = judge.differs(parts[0], n_old, parts[1], n_new, 2)
    for kind, a, b, beyond in zip(("missing", "unseen"), *parts, is_beyond, strict=False):
        a, b = a / n_old, b / n_new
        if beyond and _matters(a, b) and (b > a or kind == "missing"):
            what = "is missing" if kind == "missing" else "has a value that training did not see"
            usual = "in training" if kind == "missing" else "to be expected"
            alerts.append(f"{name} {what} in {b:.1%} of the rows, against {a:.1%} {usual}.")
    if shift >= _LEAST_SHIFT and _has_moved(old, new, judge, isinstance(column, Number)):
        top = max(bins, key=lambda one: abs(one["now"] - one["training"]))
        if not alerts or top["value"] not in (MISSING, OTHERS):
            alerts.append(
                f"{name} has shifted (stability index {shift:.2f}): it is {top['value']} in "
                f"{top['now']:.1%} of the rows, against {top['training']:.1%} in training."
            )
    return {
        "column": name,
        "shift": shift,
        "missing": {"training": float(was[-1]), "now": float(now[-1])},
        "unseen": float(new.unseen / n_new),
        "bins": bins,
        "alerts": alerts,
    }


def _shift(old: Histogram, new: Histogram) -> float:
    """The population stability index. Half a row in each bin keeps it finite."""
    used = old.counts + new.counts > 0
    was, now = ((one.counts[used] + 0.5) / (one.counts[used] + 0.5).sum() for one in (old, new))
    return float((now - was) @ np.log(now / was))


def _has_moved(old: Histogram, new: Histogram, judge: _Judge, is_ordered: bool) -> bool:
    a, b = (np.append(c, np.cumsum(c)[:-2] if is_ordered else []) for c in (old.counts, new.counts))
    return bool(judge.differs(a, old.counts.sum(), b, new.counts.sum(), 2).any())


def _matters(was: float, now: float, least: float = _LEAST_POINTS) -> bool:
    return abs(now - was) >= max(_LEAST_CHANGE * min(was, 1 - was), least)


def _labels(column: Column, histogram: Histogram) -> list[str]:
    if isinstance(column, Text):
        names = column.spellings or column.categories
        return [*(names[code] for code in histogram.marks), OTHERS, MISSING]
    marks = column.origin + column.scale * histogram.marks.astype(float)
    ends = [moment_in_words(x, True) if column.dates else f"{x:,.7g}" for x in marks]
    inner = [f"from {low} to below {high}" for low, high in pairwise(ends)]
    return (
        [f"below {ends[0]}", *inner, f"{ends[-1]} or more", MISSING] if ends else ["given", MISSING]
    )


def _answers(
    model: Fitted, old: Answers | None, new: Answers, judge: _Judge, has_alerts: bool
) -> tuple[dict[str, Any], list[dict[str, str]]]:
    def means(key: str) -> pd.DataFrame:
        sums = {"training": old, "now": new}
        return pd.DataFrame(
            {k: one and np.atleast_1d(getattr(one, key)) / one.n_rows for k, one in sums.items()}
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
    found = _overall(model, old, new, said, judge, has_alerts) if old else ()
    return said, [{"column": column, "text": text} for column, text in found]


def _overall(
    model: Fitted, old: Answers, new: Answers, said: dict[str, Any], judge: _Judge, known: bool
) -> Iterator[tuple[str, str]]:
    def changed(key: str, section: str) -> list[dict[str, Any]]:
        beyond = judge.differs(getattr(old, key), old.n_rows, getattr(new, key), new.n_rows, 2)
        rows = [row for row, real in zip(said[section], beyond, strict=True) if real]
        rows = [row for row in rows if _matters(row["training"], row["now"], 0.0)]
        # Of two, the rarer says it all.
        return sorted(rows, key=lambda row: row["training"])[: max(len(beyond) - 1, 1)]

    for row in changed("proba", "scores"):
        known = True
        yield (
            "(scores)",
            (
                f"The mean probability of {row['value']} is {row['now']:.1%}, against "
                f"{row['training']:.1%} in training."
            ),
        )
    moved = _shift(old.stakes, new.stakes) >= _LEAST_SHIFT and not model.pricing.outcome
    if moved and _has_moved(old.stakes, new.stakes, judge, True):
        known = True
        yield "(costs)", "The amounts at stake are spread otherwise than in training."
    # The final model's scores spread otherwise than the folds' did, which alone moves the
    # decisions. So they only tell what another alert comes to.
    for row in changed("decisions", "decisions") if known else ():
        yield (
            "(decisions)",
            (
                f"{row['now']:.1%} of the rows get {row['value']}, against {row['training']:.1%} "
                "in training."
            ),
        )
    was, now = said["expected_cost"].values()
    if known and model.goal.uses_costs and abs(now - was) > _LEAST_CHANGE * abs(was):
        yield (
            "(expected cost)",
            (f"The expected cost is {amount(now)} a row, against {amount(was)} in training."),
        )
