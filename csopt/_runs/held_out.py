"""The one look at a run's test rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from csopt._base.messages import STAGES
from csopt._base.result import Result
from csopt._base.spec import BaselineSpec, RunSpec
from csopt._data.loading.run_data import Keys, RunData
from csopt._data.table.dataset import Dataset
from csopt._data.table.roles import checked_meanings
from csopt._decide.settings import capacity_groups
from csopt._evidence.comparison import judge, with_unlabelled
from csopt._evidence.keys import keys_in_words, keys_section, without_keys
from csopt._model.incumbent import Incumbent
from csopt._model.model import DecisionModel
from csopt._search.limited_goal import GoalWithLimits
from csopt._search.observer import TuneResult
from csopt.protocols import Array

_UNTESTED = (
    "No rows were set aside, so there is no test. The validation score flatters the model, "
    "which was chosen on the same rows; `csopt evaluate` tests it on later data."
)


_NEW_KEYS = "new_keys."
_FEWEST_KNOWN_ROWS = 20

Judged = tuple[Result, dict[str, Array]]


def proba_for_new_keys(result: TuneResult, data: RunData) -> dict[str, Array]:
    """The test rows' probabilities were their keys new, for the model and for its baselines."""
    keys = _known_keys(data)
    if keys is None or data.test is None or (result.study and result.study.interrupted):
        return {}
    STAGES.info("Refitting to see what a new %s gives", keys.column)
    return result.new_keys(keys.train, keys.test, data.test.features)


def stored_new_keys(evidence: Path) -> dict[str, Array]:
    with np.load(evidence) as arrays:
        names = [name for name in arrays if name.startswith(_NEW_KEYS)]
        return {name.removeprefix(_NEW_KEYS): arrays[name] for name in names}


def evidence_for(
    model: DecisionModel,
    data: RunData,
    limited_goal: GoalWithLimits,
    spec: RunSpec,
    new_keys: Mapping[str, Array],
) -> tuple[Result, dict[str, Array], list[str]]:
    """The result's sections about the test, the arrays behind them, and any warnings."""
    limits = {"limits": np.array(limited_goal.limits.amounts)} if limited_goal.limits else {}
    if data.test is None:
        rows = model.validation
        assert rows is not None
        arrays = {"proba": rows.proba, "labels": rows.labels, "costs": rows.costs}
        arrays["decisions"] = limited_goal.decisions(rows.forecast, rows.costs)
        arrays |= {} if rows.weights is None else {"weights": rows.weights}
        untested: Result = {"test": None, "baselines": {}, "slices": [], "keys": None}
        untested |= {"verdict": [_UNTESTED, *data.doubts]}
        return untested | {"evidence_rows": "validation"}, arrays | limits, []
    evidence, arrays = _tested(model, data, data.test, spec, new_keys)
    arrays |= {_NEW_KEYS + name: proba for name, proba in new_keys.items()}
    warnings = evidence.pop("decide")["warnings"] + evidence["doubts"]
    return evidence | {"evidence_rows": "test"}, arrays | limits, warnings


def _tested(
    model: DecisionModel,
    data: RunData,
    test: Dataset,
    spec: RunSpec,
    new_keys: Mapping[str, Array],
) -> Judged:
    """With a repeating key, the figures are those of known or of new ones, whichever save less."""
    per, everyone = capacity_groups(model.limits, test, model.schema), None
    keys, doubts = _known_keys(data), data.doubts
    if data.unlabelled is not None:
        theirs = capacity_groups(model.limits, data.unlabelled, model.schema)
        of_all = None if per is None or theirs is None else np.concatenate([per, theirs])
        everyone = with_unlabelled(model, [test, data.unlabelled], of_all)
    if keys and not new_keys:
        doubts = [
            *doubts,
            f"Rows of one {keys.column!r} are alike, and the model was not tested on new ones. "
            "Let the search go on for another trial, or name it in dataset.group.",
        ]
    report = replace(spec.report, by=data.train.sliced_by)
    in_full = partial(
        judge,
        seed=spec.seed,
        per=per,
        report=report,
        doubts=doubts,
        repeats=data.repeats,
        everyone=everyone,
    )
    if keys is None or not new_keys:
        evidence, arrays = in_full(model, test)
        return evidence | {"keys": None}, arrays
    # A loss on new ones alone is no reason to give up what known ones save.
    new, arrays = in_full(
        without_keys(model, new_keys),
        replace(test, groups=keys.test),
        rows=f"test rows, each {keys.column!r} taken as new,",
        advises=False,
    )
    rows = np.flatnonzero(np.isin(keys.test, keys.train))
    of_rows = None if per is None else per[rows]
    known, _ = judge(model, test.take(rows), spec.seed, of_rows, doubts=new["doubts"])
    section = keys_section(keys.column, {"new": new, "known": known}, model.goal.scale)
    evidence, arrays = (
        (new, arrays) if section["savings"][0]["keys"] == "new" else in_full(model, test)
    )
    evidence["verdict"].insert(0, keys_in_words(section, model.goal.scale))
    return evidence | {"keys": section}, arrays


def _known_keys(data: RunData) -> Keys | None:
    """The repeating key, unless the test rows have new ones anyway."""
    keys = data.keys
    return keys if keys and np.isin(keys.test, keys.train).sum() >= _FEWEST_KNOWN_ROWS else None


def validation_score(model: DecisionModel, limited_goal: GoalWithLimits) -> float:
    assert model.validation is not None
    return limited_goal.realised(model.validation.forecast, model.validation.costs)[0]


def incumbent_of(
    data: RunData, limited_goal: GoalWithLimits, spec: BaselineSpec
) -> Incumbent | None:
    """Today's rule, checked before the search. A score gets its cut-offs from the training rows."""
    train = data.train
    if train.rule is None:
        return None
    if spec.score is not None:
        rule = Incumbent.of_score(
            train.rule, train.rows, train.schema, limited_goal.goal, limited_goal.limits
        )
    else:
        rule = Incumbent(train.rule, checked_meanings(spec))
    rule.decide(
        train.rows if data.test is None else data.test, train.schema, train.target, train.costs
    )
    return rule
