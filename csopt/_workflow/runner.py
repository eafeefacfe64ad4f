"""One run, from its spec to its result folder."""

import warnings
from dataclasses import asdict
from typing import Any, Protocol

from csopt._base import VERSION, CsoptWarning, RunSpec, TrialRecord
from csopt._report import write_report
from csopt._results import FORMAT_VERSION, RunFolder, as_json
from csopt._study import StudyResult
from csopt._tracking import Tracker, open_tracker, prepare
from csopt._tuning import Search, TrialModel
from csopt._workflow.models import Models
from csopt._workflow.result import conclude, describe_costs
from csopt._workflow.setup import Setup

_LOOKED_BEFORE = (
    "This run goes on from an earlier result, so its test rows have been seen before. "
    "If that result led you to search on, the test flatters the model a little."
)


class Progress(Protocol):
    def start(self, summary: dict[str, Any]) -> None: ...
    def trial(self, record: TrialRecord) -> None: ...
    def stage(self, text: str) -> None: ...


class _Silent:
    def start(self, summary: dict[str, Any]) -> None: ...
    def trial(self, record: TrialRecord) -> None: ...
    def stage(self, text: str) -> None: ...


def run(
    spec: RunSpec, *, command: str, config_text: str, progress: Progress | None = None
) -> dict[str, Any]:
    """Search, or resume the search in `spec.output`, and return what `result.json` holds.

    A worker that leaves the final model to another gets only `output` and `elsewhere`.
    """
    return _Run(spec, command, config_text, progress or _Silent()).carry_out()


class _Run:
    def __init__(self, spec: RunSpec, command: str, config_text: str, progress: Progress) -> None:
        self.spec, self.config_text, self.progress = spec, config_text, progress
        setup = Setup.of(spec)
        self.search = Search(
            setup.train,
            spec,
            classes=setup.target.classes,
            positive=setup.target.positive,
            fixed=setup.identity(),
            baselines=True,
        )
        self.models = Models(setup, self.search.job.task.background)
        prepare(spec.tracking)
        # Only now, so that bad input leaves no folder behind.
        self.folder = RunFolder.open(spec.output, setup.description["name"])
        self.earlier = self.folder.earlier_result()
        self.tracker = Tracker()
        self.heading: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "csopt_version": VERSION,
            "command": command,
            "output": str(self.folder.path),
            "seed": spec.seed,
            "task": {"name": spec.task.name, "beta": spec.task.beta},
            "data": setup.description,
            "notes": setup.notes,
            "costs": describe_costs(setup.table),
        }

    def carry_out(self) -> dict[str, Any]:
        try:
            study = self.search.run(self.folder.path, self._opened, self._trial_ended)
            with study.finalising() as elsewhere:
                if not elsewhere:
                    return self._finalise(study)
        except BaseException as error:
            self.tracker.fail(str(error) or type(error).__name__)
            raise
        self.tracker.close()
        return {"output": str(self.folder.path), "elsewhere": elsewhere}

    def _opened(self, study_id: str, earlier: list[TrialRecord]) -> None:
        self.folder.write_config(self.config_text)
        data = self.models.setup.description
        self.tracker = open_tracker(
            self.spec.tracking,
            study_id=study_id,
            name=f"{data['name']} {self.spec.backend.name} {self.spec.loss.name}",
            params=asdict(self.spec),
            tags={"csopt.dataset": data["name"], "csopt.fingerprint": data["fingerprint"]},
            warn=lambda text: warnings.warn(text, CsoptWarning, stacklevel=1),
        )
        self.tracker.catch_up(earlier, self.folder.existing_trial_model)
        limits = self.search.settings
        self.progress.start(
            self.heading
            | {"n_trials": limits.n_trials, "timeout": limits.timeout, "n_earlier": len(earlier)}
        )

    def _trial_ended(self, record: TrialRecord, model: TrialModel | None) -> None:
        wanted = self.spec.tracking.models if self.spec.tracking.enabled else "none"
        if model and wanted != "none" and (wanted == "all" or self.search.leads(record)):
            self.models.save_trial(self.folder, record, model)
        self.tracker.log_trial(record, self.folder.existing_trial_model(record.number))
        self.progress.trial(record)

    def _finalise(self, study: StudyResult) -> dict[str, Any]:
        if self.earlier and self._stands(self.earlier, study):
            result: dict[str, Any] = self.earlier | {"output": self.heading["output"]}
        else:
            self.progress.stage("Fitting the final model and the baselines")
            result = self.heading | conclude(self.models, self.search, study, self.folder)
            if self.earlier and self.earlier.get("test"):
                result["notes"] = [*result["notes"], {"kind": "warning", "text": _LOOKED_BEFORE}]
        self.tracker.catch_up(study.records, self.folder.existing_trial_model)
        self.tracker.log_model(self.folder.model)
        result = as_json(result | {"mlflow": self.tracker.where()})
        self.folder.write_result(result)
        self.progress.stage("Writing the report")
        write_report(self.folder.path, result)
        self.tracker.finish(result, self.folder.artifacts())
        return result

    def _stands(self, earlier: dict[str, Any], study: StudyResult) -> bool:
        """Whether the folder's result is already this run's, so the test rows stay shut."""
        return (
            not earlier["interrupted"]
            and earlier["search"]["n_trials"] == len(study.records)
            and earlier["data"] == as_json(self.heading["data"])
            and earlier["decide"] == as_json(asdict(self.spec.decide))
            and self.folder.is_whole()
        )
