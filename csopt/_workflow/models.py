"""The saved models of a run: a compact one for each trial, and the final one."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from csopt._base import TrialRecord
from csopt._costs import CostTable
from csopt._decide import Validation
from csopt._model import Baseline, Component, DecisionModel, Predictor
from csopt._results import RunFolder
from csopt._tuning import Final, TrialModel
from csopt._workflow.setup import Setup
from csopt.protocols import Array


@dataclass(frozen=True)
class Models:
    setup: Setup
    background: int | None

    def save_trial(self, folder: RunFolder, record: TrialRecord, model: TrialModel) -> None:
        """Save the model of the trial's first fold, and of each of its fits over t."""
        first = Component(model.component.members[:1], model.component.calibrator)
        files = [(fit, *made) for fit, made in enumerate(model.by_fit)]
        for fit, component, costs in [*files, (None, first, model.costs)]:
            compact = self._model(Predictor.plain(component), costs, record, [(record, 1.0)])
            compact.save(folder.trial_model(record.number, fit))

    def final(self, final: Final, baselines: dict[str, Baseline]) -> DecisionModel:
        costs = final.conclusion.costs
        model = self._model(final.predictor, costs, final.best, final.parts)
        validation = Validation.of(self.setup.train, final.rows, final.proba, final.predictor)
        if costs is not None:
            validation = replace(validation, costs=costs)
        about = model.about | {"decide": asdict(self.setup.spec.decide)}
        return replace(model, validation=validation, baselines=baselines, about=about)

    def _model(
        self,
        predictor: Predictor,
        costs: Array | None,
        best: TrialRecord,
        parts: Sequence[tuple[TrialRecord, float]],
    ) -> DecisionModel:
        setup = self.setup
        table = setup.table if costs is None else CostTable.parse(costs, setup.target.classes)
        about = {
            "task": setup.spec.task.name,
            "beta": setup.spec.task.beta,
            "background": self.background,
            **describe_trial(best),
            "blend": describe_blend(parts),
        }
        return DecisionModel(setup.schema, setup.target, predictor, table, None, about)


def describe_trial(record: TrialRecord) -> dict[str, Any]:
    candidate = record.candidate
    return {
        "trial": record.number,
        "backend": candidate.backend,
        "loss": candidate.loss,
        "params": candidate.params | (record.scores.settled if record.scores else {}),
    }


def describe_blend(parts: Sequence[tuple[TrialRecord, float]]) -> list[dict[str, Any]]:
    return [describe_trial(record) | {"share": share} for record, share in parts]
