"""Follows a search: keeps each loss's best, gives the verdict, and tells MLflow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xgboost as xgb

from csopt._base.files import scratch_folder
from csopt._base.messages import warn
from csopt._base.records import Part, TrialRecord, summary_of
from csopt._base.result import Result
from csopt._base.spec import TrackingSpec
from csopt._base.states import to_state
from csopt._base.wording import amount, counted
from csopt._boosters.search.course import BREGMAN, BUILT_IN
from csopt._boosters.search.judging import Choices, Judge, duel
from csopt._runs.tracked import Tracked
from csopt._search.study.engine import StudyResult


class Watcher(Tracked):
    def __init__(
        self, judge: Judge, spec: TrackingSpec, described: Mapping[str, Any], of_teacher: str
    ) -> None:
        """`of_teacher` ends the verdict on a taught booster, and is empty for any other."""
        super().__init__(spec, name="tune_xgboost", params=described, nest_under_active_run=True)
        self._judge = judge
        self._of_teacher = of_teacher
        self._choices = {loss: Choices(judge) for loss in (BUILT_IN, BREGMAN)}
        self._best: dict[str, TrialRecord] = {}
        self._untuned: float | None = None

    def ended(self, record: TrialRecord, choices: Choices) -> None:
        self.trial_ended(record, {})
        if record.state == "complete":
            loss = record.candidate.loss
            if self._choices[loss].offer(choices.values, choices.decisions):
                self._best[loss] = record
            if record.number == 0 and not self._of_teacher:
                self._untuned = choices.cost()

    def verdict(self, study: StudyResult) -> tuple[TrialRecord, str]:
        """The winning trial, and the sentences that say how it won."""
        if failed := [record for record in study.records if record.state == "failed"]:
            warn(f"{counted(len(failed), 'trial')} failed. The first: {failed[0].reason}")
        if len(self._best) == 1:
            ((loss, best),) = self._best.items()
            verdict = (
                f"The {loss} loss won unopposed, at {amount(self._choices[loss].cost())} a row in "
                "cross-validation: no trial of the other finished. Raise n_trials or timeout."
            )
        else:
            R = self._best[BREGMAN].candidate.params["R"]
            won, verdict = duel(self._judge, self._choices[BREGMAN], self._choices[BUILT_IN], R)
            best = self._best[BREGMAN if won else BUILT_IN]
            if self._untuned is not None:
                verdict += (
                    f" With your learning rate, the built-in loss costs {amount(self._untuned)}."
                )
        if best.scored.cut_short:
            warn("The time budget cut the training of this booster short. Raise timeout.")
        return best, f"{verdict} {self._of_teacher}".strip()

    def log_result(
        self, study: StudyResult, best: TrialRecord, verdict: str, booster: xgb.Booster
    ) -> None:
        result: Result = {
            "search": summary_of(study.records, study.seconds),
            "best": to_state(Part.of(best)) | best.scored.metrics,
            "verdict": [verdict],
        }
        with scratch_folder() as scratch:
            saved = Path(scratch, "booster.ubj")
            if self._spec.enabled and self._spec.models != "none":
                booster.save_model(saved)
            self.tracker.finish(result, [saved])
