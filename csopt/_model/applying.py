"""A model applied to rows, under the costs and settings of the moment."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError
from csopt._base.math.labels import Label, class_numbers
from csopt._base.matrices import is_sparse
from csopt._base.messages import warn
from csopt._base.notes import Notes
from csopt._base.spec import CostsSpec, DecideSpec, is_number
from csopt._data.costs.costs import Costs
from csopt._data.costs.parsing import parse_costs
from csopt._data.table.columns import Text
from csopt._data.table.frames import column_of
from csopt._data.table.schema import Schema
from csopt._data.table.typed_rows import TypedRows
from csopt._decide.exploring import draws_of
from csopt._decide.focus import far_from_focus
from csopt._decide.policy import Batch, Decided, Policy
from csopt._decide.settings import Settings, positive_class
from csopt._decide.validation import summarised
from csopt._model.fitted import Fitted
from csopt._model.profile import Answers
from csopt._model.wrapped import RawSchema
from csopt.protocols import Array

_FEWEST_TO_SEE_TWINS = 100
M = TypeVar("M", bound=Fitted)


def apply(
    model: Fitted, X: Any, costs: Any, spec: DecideSpec, features: Any = None
) -> tuple[Policy, Decided]:
    """`features` are the rows `X` as the schema reads them, where the caller has those."""
    features = features_of(model, X, spec) if features is None else features
    proba, table = model.predictor.proba(features), repriced(model, costs) or model.pricing
    prices = priced(model, table, X, features)
    groups = Groups(model.schema).read(X, spec.per, len(proba))
    batch = Batch(proba, prices, groups, draws=draws_for(model.schema, features, spec))
    policy = policy_for(model, spec, table, prices, [batch])
    doubts = [] if table == model.pricing or table.by_row is not None else table.doubts(prices)
    for warning in doubts + policy.warnings:
        warn(warning)
    return policy, policy.decide(batch)


def features_of(model: Fitted, X: Any, spec: DecideSpec, *, as_frame: bool = False) -> Any:
    needs_frame = as_frame or model.expectations or spec.explore
    return (model.schema.apply if needs_frame else model.schema.apply_quickly)(X)


def draws_for(schema: Schema, features: Any, spec: DecideSpec) -> Array | None:
    """Each row's random number, if `spec` explores."""
    if not spec.explore:
        return None
    if isinstance(schema, RawSchema):
        raise CsoptError("decide.explore needs rows that csopt has read, so no wrapped estimator.")
    if is_sparse(features):
        values = features @ np.cos(np.arange(1, features.shape[1] + 1))[:, None]
    else:
        values = TypedRows(features).matrix(features).astype(float)
    for at, column in enumerate(schema.features):
        if isinstance(column, Text) and column.prose:
            values[:, at] = pd.util.hash_pandas_object(features[column.name], index=False) % 2**30
    draws = draws_of(values, int(spec.seed or 0) if is_number(spec.seed) else 0)
    if len(draws) >= _FEWEST_TO_SEE_TWINS and len(np.unique(draws)) < len(draws) / 2:
        warn(
            "Many rows have the same values, and such rows are explored all together or not at "
            "all. Give each batch another decide.seed, so that every kind of row gets its turn."
        )
    return draws


def costs_in_force(model: Fitted, X: Any, costs: Any, y: Any) -> tuple[Costs, Array]:
    """The costs that name the decisions, and what these rows turned out to cost."""
    table = repriced(model, costs) or model.pricing
    labels = class_numbers(y, table.classes) if table.outcome else None
    return table, table.bind(len(y), partial(model.schema.numbers, X), labels=labels)


def priced(model: Fitted, table: Costs, X: Any, features: Any) -> Array:
    """The costs to decide the rows `X` by."""
    expected = {key: model.expectations[key].of(features) for key in table.unknowns()}
    return table.bind(features.shape[0], partial(model.schema.numbers, X), expected=expected)


def repriced(model: Fitted, costs: Any, notes: Notes | None = None) -> Costs | None:
    """New costs, if any are given. They amend the user's own, but not those that a goal chose."""
    if costs is None or (isinstance(costs, CostsSpec) and costs == CostsSpec()):
        return None
    own, schema = model.pricing, model.schema
    table = parse_costs(costs, model.target, own if model.goal.uses_costs else None, notes)
    names = [*schema.file_columns, *(() if schema.sparse_width else schema.columns), *own.named]
    table = table.among(list(dict.fromkeys(names)), strict=False)
    table = replace(table, outcome=tuple(name for name in own.outcome if name in table.named))
    for label, part in set(table.unknowns()) - set(model.expectations):
        raise CsoptError(
            f"The model has not learned what to expect of {part} for the class "
            f"{str(table.classes[label])!r}. Train with these costs, or only scale or add to it."
        )
    return table


def policy_for(
    model: Fitted, spec: DecideSpec, table: Costs, costs: Array, batches: Iterable[Batch]
) -> Policy:
    """Fit `spec` to `batches`. `costs` are those of the first batch."""
    known = model.validation
    positive = positive_class(model.target.positive, known.priors if known else None)
    settings = Settings.of(spec, table, positive, costs)
    own = known.costs if known and model.goal.uses_costs else None
    if own is None and not model.pricing.varies:
        own = model.pricing.bind()
    is_own = table == model.pricing and (costs.ndim == 2 or own is None or own.ndim == 3)
    stored = model.terms if is_own and _for_each_row(spec) == _for_each_row(model.limits) else None
    in_force = costs if costs.ndim == 2 else own if is_own else None
    policy = Policy(settings, table, batches, known, in_force, stored, model.decides_by)
    if own is not None and len(costs) and (stored is None or settings.capacity is not None):
        own = own if model.surcharge is None else own + model.surcharge
        priors = known.priors if known else np.ones(len(table.classes))
        asked = policy.departure(costs, own)
        if asked is not None and (warning := far_from_focus(model.parts, own, asked, priors)):
            policy.warnings.append(warning)
    return policy


def with_limits(model: M, limits: DecideSpec) -> M:
    """The model with these `decide` keys as its own."""
    spec, known, terms = _for_each_row(limits), model.validation, None
    if known and spec != DecideSpec() and not estimates_priors(spec):
        terms = policy_for(
            replace(model, terms=None), spec, model.pricing, known.costs, []
        ).fitted_limits
    model = replace(model, limits=limits, terms=terms)
    if model.profile and not (known and known.n_summarised):
        said = None
        if known:
            decided = decided_row_by_row(model, known.like_final, known.costs)
            said = Answers.of(decided, known.costs, known.weights)
        model.profile = replace(model.profile, answers=said)
    return model


def row_by_row(limits: DecideSpec) -> DecideSpec:
    """Without the keys under which a row's decision depends on the other rows."""
    priors = None if estimates_priors(limits) else limits.priors
    return replace(limits, capacity=None, per=None, priors=priors)


def estimates_priors(limits: DecideSpec) -> bool:
    return str(limits.priors).strip().lower() == "estimate"


def decided_row_by_row(model: Fitted, proba: Array, costs: Array) -> Decided:
    policy = policy_for(model, row_by_row(model.limits), model.pricing, costs, [])
    return policy.decide(Batch(proba, costs))


def without_rows(model: M) -> M:
    """The model with summaries in place of its validation rows."""
    known = model.validation
    if known is None or known.n_summarised:
        return model
    # Several baselines are uses of one learner.
    scored = {id(one.validated): one.validation(known) for one in model.baselines.values()}
    summaries = {key: rows and summarised(rows) for key, rows in scored.items()}
    baselines = {
        name: replace(one, validated=None, summary=summaries[id(one.validated)])
        for name, one in model.baselines.items()
    }
    return replace(model, validation=summarised(known), baselines=baselines, keeps_rows=False)


def _for_each_row(spec: DecideSpec) -> DecideSpec:
    priors = spec.priors.tolist() if isinstance(spec.priors, np.ndarray) else spec.priors
    priors = dict(priors.items()) if hasattr(priors, "items") else priors
    explore = None if spec.share is None else spec.explore or None
    return replace(spec, capacity=None, per=None, priors=priors, explore=explore, seed=None)


def label_array(labels: tuple[Label, ...]) -> Array:
    """An array in which each label keeps its type."""
    alike = len({type(label) for label in labels}) == 1 and not isinstance(labels[0], str)
    return np.array(labels, dtype=None if alike else object)


class Groups:
    """Reads one input, whole or chunk by chunk."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._spellings: dict[str, Any] = {"": None}

    def read(self, rows: Any, per: Any, n_rows: int) -> Any:
        """`per` names a column or holds the values. A group keeps the spelling it first had."""
        if per is None or np.shape(per) == (n_rows,):
            return per
        if np.ndim(per):
            raise CsoptError(
                f"per has shape {np.shape(per)}; name a column, or give one value for each of "
                f"the {n_rows:,} rows."
            )
        pairs = zip(self._schema.groups(rows, per), column_of(rows, per), strict=True)
        return np.array([self._spellings.setdefault(key, cell) for key, cell in pairs], object)
