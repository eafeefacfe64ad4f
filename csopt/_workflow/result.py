"""The end of a run: the final model, one look at the test rows, and the result's sections."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from csopt._costs import CostTable
from csopt._decide import capacity_groups
from csopt._evidence import judge
from csopt._math import cheapest
from csopt._model import DecisionModel
from csopt._results import RunFolder
from csopt._study import StudyResult, param_importances
from csopt._tuning import Search
from csopt._workflow.baselines import fit_baselines
from csopt._workflow.importance import feature_importances
from csopt._workflow.models import Models, describe_blend, describe_trial
from csopt._workflow.setup import Setup
from csopt.protocols import Array

_UNTESTED = (
    "No rows were set aside, so there is no test. The validation score flatters the model, "
    "which was chosen on the same rows; `csopt evaluate` tests it on later data."
)


def conclude(
    models: Models, search: Search, study: StudyResult, folder: RunFolder
) -> dict[str, Any]:
    """Write the model and its evidence, and return what the search adds to the result."""
    final = search.final(study)
    model = models.final(final, fit_baselines(search, final, study.records))
    seconds = search.seconds()
    evidence, arrays = _evidence(models.setup, model)
    decide = evidence.pop("decide", {})
    states = Counter(record.state for record in study.records)
    assert final.best.scores is not None
    sections = {
        "interrupted": study.interrupted,
        "notes": models.setup.notes
        + [{"kind": "warning", "text": text} for text in decide.get("warnings", [])],
        "costs": describe_costs(model.table),
        "search": {
            "n_trials": len(study.records),
            **{f"n_{state}": states[state] for state in ("complete", "pruned", "failed")},
            "seconds": seconds,
            "validation": search.folds.splits.description,
        },
        "best": {
            **describe_trial(final.best),
            "value": final.best.scores.value,
            **final.conclusion.metrics,
        },
        "blend": describe_blend(final.parts) if search.job.blends else [],
        **final.conclusion.extras,
        **evidence,
        "decide": asdict(models.setup.spec.decide),
        "importance": {
            "params": param_importances(study.study),
            "features": {} if study.interrupted else feature_importances(search, final),
        },
    }
    model.save(folder.model)
    folder.write_evidence(arrays)
    folder.write_trials(study.records)
    return sections


def describe_costs(table: CostTable) -> dict[str, Any]:
    return table.to_json() | {"words": table.in_words()}


def _evidence(setup: Setup, model: DecisionModel) -> tuple[dict[str, Any], dict[str, Array]]:
    if setup.test is not None:
        per = capacity_groups(setup.spec, setup.test)
        evidence, arrays = judge(model, setup.test, setup.spec.seed, per)
        return evidence | {"evidence_rows": "test"}, arrays
    assert model.validation is not None
    rows = model.validation
    arrays = {"proba": rows.proba, "labels": rows.labels, "costs": rows.costs}
    arrays["decisions"] = cheapest(rows.proba, rows.costs)
    if rows.weights is not None:
        arrays["weights"] = rows.weights
    untested: dict[str, Any] = {"test": None, "baselines": {}, "verdict": [_UNTESTED]}
    return untested | {"evidence_rows": "validation"}, arrays
