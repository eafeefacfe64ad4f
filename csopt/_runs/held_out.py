"""The one look at a run's test rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from csopt._base.spec import BaselineSpec, RunSpec
from csopt._data.loading.asked import checked_meanings
from csopt._data.loading.run_data import RunData
from csopt._data.table.repeats import Repeats
from csopt._decide.settings import capacity_groups
from csopt._evidence.comparison import judge
from csopt._model.incumbent import Incumbent
from csopt._model.model import DecisionModel
from csopt._search.limited_goal import GoalWithLimits
from csopt.protocols import Array

_UNTESTED = (
    "No rows were set aside, so there is no test. The validation score flatters the model, "
    "which was chosen on the same rows; `csopt evaluate` tests it on later data."
)


def evidence_for(
    model: DecisionModel, data: RunData, aim: GoalWithLimits, spec: RunSpec
) -> tuple[dict[str, Any], dict[str, Array], list[str]]:
    """The result's sections about the test, the arrays behind them, and any warnings."""
    limits = {"limits": np.array(aim.limits.amounts)} if aim.limits else {}
    if data.test is None:
        rows = model.validation
        assert rows is not None
        arrays = {"proba": rows.proba, "labels": rows.labels, "costs": rows.costs}
        arrays["decisions"] = aim.decisions(rows.forecast, rows.costs)
        arrays |= {} if rows.weights is None else {"weights": rows.weights}
        untested: dict[str, Any] = {"test": None, "baselines": {}, "slices": []}
        untested |= {"verdict": [_UNTESTED, *data.doubts]}
        return untested | {"evidence_rows": "validation"}, arrays | limits, []
    evidence, arrays = judge(
        model,
        data.test,
        spec.seed,
        capacity_groups(model.limits, data.test, model.schema),
        report=replace(spec.report, by=data.train.sliced_by),
        doubts=data.doubts,
        repeats=Repeats.between(data.train.rows, data.test, model.schema),
    )
    warnings = evidence.pop("decide")["warnings"] + evidence["doubts"]
    return evidence | {"evidence_rows": "test"}, arrays | limits, warnings


def validation_score(model: DecisionModel, aim: GoalWithLimits) -> float:
    assert model.validation is not None
    return aim.realised(model.validation.forecast, model.validation.costs)[0]


def incumbent_of(data: RunData, aim: GoalWithLimits, spec: BaselineSpec) -> Incumbent | None:
    """Today's rule, checked before the search. A score gets its cut-offs from the training rows."""
    train = data.train
    if train.rule is None:
        return None
    if spec.score is not None:
        rule = Incumbent.of_score(train.rule, train.rows, train.schema, aim.goal, aim.limits)
    else:
        rule = Incumbent(train.rule, checked_meanings(spec))
    rule.decide(
        train.rows if data.test is None else data.test, train.schema, train.target, train.costs
    )
    return rule
