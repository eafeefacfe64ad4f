"""One run, from its settings to its folder."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Protocol

from csopt._base.errors import CsoptError, StudyChanged
from csopt._base.machine import cores, release_memory
from csopt._base.messages import STAGES
from csopt._base.notes import Note
from csopt._base.records import TrialRecord
from csopt._base.result import Result
from csopt._base.spec import BaselineSpec, ReportSpec, RunSpec, SearchSpec
from csopt._base.version import VERSION
from csopt._data.loading.files import GoalNeeds
from csopt._data.loading.run_data import RunData
from csopt._decide.goals.goal import goal_named
from csopt._decide.settings import batch_size
from csopt._evidence.report.curves import HeldOut
from csopt._evidence.report.html import write_report
from csopt._evidence.results.folder import RunFolder, as_json
from csopt._evidence.results.reading import RESULT_FORMAT, read_json
from csopt._evidence.results.staging import staged
from csopt._evidence.scorecard_table import scorecard_table
from csopt._model.answers import uncoded_columns
from csopt._model.applying import with_limits
from csopt._model.explain.effects import column_effects
from csopt._model.impact import named_decision
from csopt._model.model import DecisionModel
from csopt._model.reason_codes import ReasonCodes
from csopt._model.saved import load, save_with_rows
from csopt._runs.held_out import (
    evidence_for,
    incumbent_of,
    proba_for_new_keys,
    stored_new_keys,
    validation_score,
)
from csopt._runs.history import with_history
from csopt._runs.refitting import Refitting
from csopt._runs.tracked import Tracked
from csopt._search.limited_goal import GoalWithLimits, stale_warnings
from csopt._search.observer import TuneResult
from csopt._search.pipeline import tune
from csopt._search.plan import Plan
from csopt._search.search import with_budget
from csopt._search.study.engine import StudyResult
from csopt._tracking.internals import without_autologging
from csopt._tracking.opening import prepare
from csopt.protocols import Array

_LOOKED_BEFORE = (
    "This run goes on from an earlier result, so its test rows have been seen before. "
    "If that result led you to search on, the test flatters the model a little."
)
_KEPT = "The folder keeps its earlier model and result, and the new trials are in its study."


class Progress(Protocol):
    def start(self, heading: Result, budget: SearchSpec, n_earlier: int) -> None: ...
    def trial(self, record: TrialRecord) -> None: ...


def run(
    spec: RunSpec,
    command: str,
    config_text: str,
    frame: Any,
    progress: Progress | None,
    refit: Refitting | None = None,
) -> Result:
    """Search, or resume the search in `spec.output`, and return what `result.json` holds.

    A worker that leaves the final model to another gets only `output` and `elsewhere`.
    """

    def attempt(*, released: bool) -> Result:
        data, limited_goal, plan = prepared(spec, frame, refit, released=released)
        with (
            without_autologging(),
            _Run(spec, data, limited_goal, command, config_text, progress, refit) as keeper,
        ):
            tune(data.train, limited_goal.goal, plan, keeper)
        return keeper.result

    try:
        return attempt(released=False)
    except StudyChanged as changed:
        # A study goes on with the reading and the split that it began with.
        with suppress(StudyChanged):
            return attempt(released=True)
        raise changed from None


def prepared(
    spec: RunSpec, frame: Any, refit: Refitting | None, *, released: bool = False
) -> tuple[RunData, GoalWithLimits, Plan]:
    """All that `tune` needs, read and checked."""
    kind = goal_named(spec.task.name)
    needs = GoalNeeds(kind.uses_costs, kind.needs_positive(spec.task))
    data = RunData.of(spec, needs, frame, released=released)
    earlier = (refit.model.schema.history, refit.history) if refit else ()
    data = with_history(data, spec, frame, *earlier)
    goal = kind.of(spec, data.train.target, data.train.rows)
    batch = None if data.test is None else batch_size(spec.decide, data.test, data.train.schema)
    plan = Plan.of(spec, identity=data.identity, batch=batch)
    if refit:
        data, plan = refit.applied_to(data, plan)
    release_memory()
    return data, GoalWithLimits.of(goal, data.train, spec.decide, plan.batch), plan


class _Run(Tracked):
    """Keeps a search in its folder."""

    result: Result

    def __init__(
        self,
        spec: RunSpec,
        data: RunData,
        limited_goal: GoalWithLimits,
        command: str,
        config_text: str,
        progress: Progress | None,
        refit: Refitting | None,
    ) -> None:
        goal, self.limited_goal = limited_goal.goal, limited_goal
        name, digest = data.description["name"], data.description["fingerprint"]
        learner = "refit" if refit else f"{'+'.join(spec.backend.names(['auto']))} {spec.loss.name}"
        n_jobs = spec.search.n_jobs or cores(None)
        super().__init__(
            spec.tracking,
            name=f"{name} {learner}",
            params=asdict(replace(spec, search=replace(spec.search, n_jobs=n_jobs))),
            tags={"csopt.dataset": name, "csopt.fingerprint": digest}
            | (refit.tags if refit else {}),
            scale=goal.scale,
        )
        self.spec, self.data, self.config_text, self.progress = spec, data, config_text, progress
        self.incumbent = incumbent_of(data, limited_goal, spec.baseline)
        inherited = refit.model.reason_codes if refit else ReasonCodes()
        self.reason_codes = inherited.overlaid(spec.reasons, data.train.schema)
        asked = spec.report.favourable
        self.favourable = None if asked is None else named_decision(asked, data.train.costs)
        self.heading: Result = {
            "format_version": RESULT_FORMAT,
            "csopt_version": VERSION,
            "command": command,
            "seed": spec.seed,
            "task": {"name": spec.task.name, "beta": spec.task.beta},
            "goal": goal.to_json(),
            "data": data.description,
            "notes": [asdict(note) for note in data.notes],
            "costs": data.train.costs.describe(),
            "decide": asdict(spec.decide),
            "baseline": asdict(spec.baseline),
            "report": asdict(spec.report),
            "reasons": asdict(self.reason_codes),
            "scale": spec.backend.params.get("scale"),
        }
        self.refit = refit
        if refit:
            self.heading["refit"] = refit.section()

    def checked(self) -> Path:
        prepare(self.spec.tracking)
        # Only now, so that bad input leaves no folder behind.
        self.folder = RunFolder.open(self.spec.output, self.data.description["name"])
        self.heading["output"] = str(self.folder.path)
        self.earlier = self.folder.earlier_result()
        return self.folder.path

    def opened(self, study_id: str, earlier: list[TrialRecord]) -> None:
        if not self.earlier:
            self.folder.write_config(self.config_text)
        super().opened(study_id, earlier)
        budget = with_budget(self.spec.search)
        if self.refit:
            budget = replace(budget, n_trials=len(self.refit.chosen.trials), timeout=None)
        if self.progress:
            self.progress.start(self.heading, budget, len(earlier))

    def trial_ended(self, record: TrialRecord, models: Mapping[int | None, DecisionModel]) -> None:
        super().trial_ended(record, models)
        if self.progress:
            self.progress.trial(record)

    def finished_elsewhere(self, where: str) -> None:
        super().finished_elsewhere(where)
        self.result = {"output": str(self.folder.path), "elsewhere": where}

    def has_model(self, study: StudyResult) -> bool:
        """An earlier model stands if the study has not grown, or if Ctrl-C cut its growth short."""
        earlier, model = self.earlier, self._earlier_model()
        if earlier is None or model is None or earlier["interrupted"]:
            return False
        has_grown = earlier["search"]["n_trials"] != len(study.records)
        if study.interrupted:
            self._keep_earlier(earlier)
        elif has_grown or earlier.get("scale") != self.heading["scale"]:
            return False
        elif model.limits == self.spec.decide and self._asks_the_same(earlier):
            # The test rows stay shut.
            self.tracker.pack_model(self.folder.model, self.data.train.headers)
            self._log(earlier | {"output": self.heading["output"]}, study, has_report=False)
        else:
            best = earlier["best"].copy()
            best[model.goal.scale.cv_key] = validation_score(model, self.limited_goal)
            self._store(
                with_limits(model, self.spec.decide),
                earlier | {"best": best},
                stale_warnings(self.limited_goal, study.records),
                study,
                stored_new_keys(self.folder.path / "evidence.npz"),
            )
        return True

    def finished(self, result: TuneResult) -> None:
        study, earlier = result.study, self.earlier
        assert study is not None
        if study.interrupted and earlier and self._earlier_model():
            scale = result.model.goal.scale
            before, now = (each["best"][scale.cv_key] for each in (earlier, result.sections))
            if scale.sign * (now - before) < 0:
                return self._keep_earlier(earlier)
        importance = result.importances()
        effects = column_effects(result.model, self.data.train.rows, importance["features"])
        found: Result = {
            "interrupted": study.interrupted,
            "importance": importance,
            "effects": effects,
        }
        model = result.model
        model.profile = model.profile and replace(model.profile, importance=importance["features"])
        new_keys = proba_for_new_keys(result, self.data)
        return self._store(model, result.sections | found, result.warnings, study, new_keys)

    def _asks_the_same(self, earlier: Result) -> bool:
        unset: Any = {"baseline": BaselineSpec(), "report": ReportSpec(), "reasons": ReasonCodes()}
        now, keys = as_json(self.heading), ("name", "fingerprint", "n_test")
        stored: Any = earlier
        before = {key: as_json(asdict(one)) | stored.get(key, {}) for key, one in unset.items()}
        return all(before[key] == now[key] for key in unset) and all(
            earlier["data"].get(key) == now["data"][key] for key in keys
        )

    def _earlier_model(self) -> DecisionModel | None:
        """The folder's model, if it and the files that describe it can all be read."""
        try:
            read_json(self.folder.path / "trials.json")
            HeldOut.read(self.folder.path / "evidence.npz")
            model = load(self.folder.model)
        except CsoptError:
            return None
        # Without its rows, as when validation.npz was deleted, it is built again.
        return model if model.validation and not model.validation.n_summarised else None

    def _keep_earlier(self, earlier: Result) -> None:
        self.tracker.fail("Interrupted")
        notes = [*earlier["notes"], asdict(Note("warning", _KEPT))]
        self.result = earlier | {"interrupted": True, "notes": notes}
        self.result["output"] = self.heading["output"]

    def _store(
        self,
        model: DecisionModel,
        found: Result,
        warnings: list[str],
        study: StudyResult,
        new_keys: Mapping[str, Array],
    ) -> None:
        model = replace(model, incumbent=self.incumbent, favourable=self.favourable)
        model = replace(model, reason_codes=self.reason_codes)
        evidence, arrays, doubts = evidence_for(
            model, self.data, self.limited_goal, self.spec, new_keys
        )
        looked = [_LOOKED_BEFORE] if self.earlier and self.earlier.get("test") else []
        said = warnings + doubts + looked + uncoded_columns(model)
        notes = [asdict(Note("warning", text)) for text in said]
        result: Result = found | self.heading | evidence | {"costs": model.pricing.describe()}
        if (card := model.scorecard) and (table := scorecard_table(model, self.data.train.rows)):
            result |= {"scorecard": card, "scorecard_table": table}
        result["notes"] = result["notes"] + [note for note in notes if note not in result["notes"]]
        if self.refit and self.data.test is None:
            result["verdict"] = self.refit.evidence_in_words(result) + self.data.doubts
        result["verdict"] += warnings
        self.tracker.catch_up(study.records, self.trial_model)
        result = as_json(dict.fromkeys(self.heading) | result | {"mlflow": self.tracker.where()})
        STAGES.info("Writing the report")
        with staged(self.folder.path) as path:
            stage = RunFolder(path)
            save_with_rows(model, stage.model)
            self.tracker.pack_model(stage.model, self.data.train.headers)
            stage.write_evidence(arrays)
            self.data.trained.save(path)
            stage.write_scorecard(result, self.folder.path)
            stage.write_trials(study.records)
            stage.write_config(self.config_text)
            stage.write_result(result)
            write_report(path, result)
            # A tracking process has packed the model meanwhile, and answers when it has done.
            self.tracker.where()
        self._log(result, study, has_report=True)

    def _log(self, result: Result, study: StudyResult, *, has_report: bool) -> None:
        self.tracker.catch_up(study.records, self.trial_model)
        self.tracker.log_model()
        self.result = result | {"mlflow": self.tracker.where()}
        self.folder.write_result(self.result)
        if not has_report:
            write_report(self.folder.path, self.result)
        self.tracker.finish(self.result, self.folder.artifacts())
