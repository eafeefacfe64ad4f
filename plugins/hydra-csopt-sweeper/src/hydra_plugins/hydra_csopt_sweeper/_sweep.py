"""The loop of a sweep: draw a batch of trials, launch it, record it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from hydra.core.utils import JobReturn, JobStatus
from hydra_plugins.hydra_csopt_sweeper._errors import SweepError, cause, hide_passwords
from hydra_plugins.hydra_csopt_sweeper._space import Space
from hydra_plugins.hydra_csopt_sweeper._study import Search
from hydra_plugins.hydra_csopt_sweeper._tracking import Tracker
from hydra_plugins.hydra_csopt_sweeper.sweeper import CsoptSweeper
from omegaconf import DictConfig, OmegaConf, read_write
from optuna.distributions import CategoricalDistribution
from optuna.trial import Trial, TrialState

log = logging.getLogger("hydra_csopt_sweeper")


def sweep(sweeper: CsoptSweeper, arguments: Sequence[str]) -> None:
    settings = sweeper.settings
    for key in ("n_trials", "n_jobs"):
        if settings[key] < 1:
            raise SweepError(f"hydra.sweeper.{key} must be at least 1, not {settings[key]}.")
    configured = [f"{key}={value}" for key, value in settings.params.items()]
    space = Space.parse([*configured, *arguments], sweeper.hydra_context.config_loader)
    sweeper.validate_batch_is_legal(_examples(space))
    _hide_passwords_in(sweeper.config)
    folder = Path(sweeper.config.hydra.sweep.dir).absolute()
    _check_owner(folder)
    with _owning(folder):
        search = Search(settings, space, folder)
        config_text = hide_passwords(OmegaConf.to_yaml(sweeper.config))
        (folder / "multirun.yaml").write_text(config_text, encoding="utf-8")
        tracker = Tracker(settings, search.id, space, sweeper.config.hydra.job.name)
        status = "FAILED"
        try:
            tracker.update(search.trials())
            while numbers := _next_numbers(search, settings.n_trials, settings.n_jobs):
                _run(sweeper, search, space, [search.ask(number) for number in numbers])
                tracker.update(search.trials())
            _summarise(search, space, folder)
            _judge(search, settings.max_failure_rate)
            status = "FINISHED"
        except KeyboardInterrupt:
            status = "KILLED"
            _summarise(search, space, folder)
            raise
        finally:
            tracker.end(search.trials(), status, search.bound())


def _examples(space: Space) -> list[list[str]]:
    """Every choice once, so that a misspelt key or option is refused before any job runs."""
    options = {
        key: one.choices if isinstance(one, CategoricalDistribution) else [one.low]
        for key, one in space.searched.items()
    }
    return [
        space.overrides({key: values[index % len(values)] for key, values in options.items()})
        for index in range(max(map(len, options.values())))
    ]


def _hide_passwords_in(config: DictConfig) -> None:
    """Hydra saves these overrides in the folder of every job."""
    overrides = config.hydra.overrides.hydra
    with read_write(overrides):
        written: Any = OmegaConf.to_container(overrides)
        for index, text in enumerate(written):
            if text.lstrip("+").startswith("hydra.sweeper."):
                overrides[index] = hide_passwords(text)


def _check_owner(folder: Path) -> None:
    """Another sweeper's folder has files of the same names, and jobs of the same numbers."""
    settings = folder / "multirun.yaml"
    if settings.is_file() and b"hydra_csopt_sweeper" in settings.read_bytes():
        return
    for path in (settings, folder / "optimization_results.yaml"):
        if path.exists():
            raise SweepError(f"{path} was not written by this sweeper. Change hydra.sweep.dir.")


@contextmanager
def _owning(folder: Path) -> Iterator[None]:
    lock, verbosity = FileLock(folder / ".sweep.lock"), optuna.logging.get_verbosity()
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise SweepError(
            f"Another sweep is running in {folder}. Wait for it, or change hydra.sweep.dir."
        ) from None
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
        lock.release()


def _next_numbers(search: Search, n_trials: int, n_jobs: int) -> list[int]:
    """Lost trials come first. A launcher numbers its jobs in a row, so a batch has no gaps."""
    trials = search.trials()
    numbers = [trial.number for trial in trials if not trial.state.is_finished()]
    numbers += range(len(trials), min(n_trials, len(trials) + n_jobs))
    return [number for place, number in enumerate(numbers[:n_jobs]) if number == numbers[0] + place]


def _run(sweeper: CsoptSweeper, search: Search, space: Space, trials: Sequence[Trial]) -> None:
    batch = [space.overrides(trial.user_attrs["values"]) for trial in trials]
    try:
        results = sweeper.launcher.launch(batch, initial_job_idx=trials[0].number)
    except (Exception, SystemExit) as error:  # noqa: BLE001 - a job exited, or its worker died
        if len(trials) == 1:
            search.fail(trials[0], cause(error))
            _report(search, trials[0])
            return
        log.warning("The launcher lost a batch (%s); running its jobs singly.", cause(error))
        for trial in trials:
            _run(sweeper, search, space, [trial])
        return
    for trial, result in zip(trials, results, strict=True):
        _record(search, trial, result)
        _report(search, trial)


def _record(search: Search, trial: Trial, result: JobReturn) -> None:
    if result.status == JobStatus.COMPLETED:
        search.tell(trial, result.return_value)
    else:
        # The public property prints the job's overrides, secrets and all, and then raises.
        search.fail(trial, cause(result._return_value))


def _report(search: Search, trial: Trial) -> None:
    ended = search.trials()[trial.number]
    if ended.state == TrialState.COMPLETE:
        log.info("Trial %d: %.6g", ended.number, ended.value)
    else:
        log.warning("Trial %d failed. %s", ended.number, ended.user_attrs["reason"])


def _summarise(search: Search, space: Space, folder: Path) -> None:
    states = [trial.state for trial in search.trials()]
    summary: dict[str, Any] = {
        "format_version": 1,
        "n_complete": states.count(TrialState.COMPLETE),
        "n_failed": states.count(TrialState.FAIL),
    }
    if summary["n_complete"]:
        best = search.study.best_trial
        values = best.user_attrs["values"]
        summary |= {
            "best_trial": best.number,
            "best_value": best.value,
            "best_params": {key: space.typed(key, value) for key, value in values.items()},
            "best_overrides": [hide_passwords(text) for text in space.overrides(values)],
        }
        overrides = " ".join(summary["best_overrides"])
        log.info("Best: %.6g in trial %d, with %s", best.value, best.number, overrides)
    if bound := search.bound():
        summary["bound"] = {"value": bound["value"], "note": bound["note"]}
        log.info("%s", bound["note"])
    OmegaConf.save(summary, folder / "optimization_results.yaml")


def _judge(search: Search, max_failure_rate: float) -> None:
    trials = search.trials()
    failed = [trial for trial in trials if trial.state == TrialState.FAIL]
    if len(failed) == len(trials) or len(failed) > max_failure_rate * len(trials):
        raise SweepError(
            f"{len(failed)} of {len(trials)} jobs failed. "
            f"The first was trial {failed[0].number}: {failed[0].user_attrs.get('reason')}"
        )
