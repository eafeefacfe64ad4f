"""Hand a sweep's jobs to one of Hydra's launchers."""

import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from csopt._base.errors import RunError
from csopt._base.secrets import redact
from csopt._cli import exits
from csopt._cli.compose import Composer, Invocation
from csopt._cli.overrides import Override

_SECRET = "CSOPT_SECRET_ARGUMENT_"


def launch(
    composer: Composer, overrides: Sequence[Override], plans: Sequence[Invocation], folder: Path
) -> list[tuple[int, str]]:
    """Each job's exit code and error message."""
    # submitit writes the task to disk, so arguments with a password travel in the environment.
    private = {word for plan in plans for word in plan.arguments if redact(word) != word}
    stand_ins = {word: f"{_SECRET}{number}" for number, word in enumerate(private)}
    task = _Task(
        [[stand_ins.get(word, word) for word in plan.arguments] for plan in plans],
        [folder.resolve() / "logs" / f"{Path(plan.spec.output or '').name}.log" for plan in plans],
        Path.cwd(),
    )
    places = [
        Override("hydra.sweep.dir", str(folder.resolve())),
        Override("hydra.sweep.subdir", "logs"),
    ]
    config = composer.hydra_config([*overrides, *places])
    cores = max(plan.spec.search.n_jobs for plan in plans)
    OmegaConf.update(config, "search.n_jobs", max(cores, 1))
    # The launcher composes each job's config again, and must find the same launcher there.
    choices = list(config.hydra.overrides.task)
    jobs = [[*choices, f"+job={number}"] for number in range(len(plans))]
    context = HydraContext(composer.loader, Callbacks(config))
    try:
        launcher = Plugins.instance().instantiate_launcher(context, task, config)
        with env_override({name: word for word, name in stand_ins.items()}):
            return [ended.return_value for ended in launcher.launch(jobs, initial_job_idx=0)]
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise RunError(
            f"The launcher failed ({type(error).__name__}: {reason}). What the jobs have done is "
            f"kept in {folder}; repeat the command with that output to resume."
        ) from error


@dataclass(frozen=True)
class _Task:
    """Runs a job as a command. If a worker itself crashed, the launcher would drop the others."""

    arguments: list[list[str]]
    logs: list[Path]
    cwd: Path

    def __call__(self, config: DictConfig) -> tuple[int, str]:
        words = [
            os.environ[word] if word.startswith(_SECRET) else word
            for word in self.arguments[config.job]
        ]
        log = self.logs[config.job]
        with log.open("wb") as stream:
            code = subprocess.call(
                [sys.executable, "-P", "-m", "csopt", "run", *words],
                cwd=self.cwd,
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=subprocess.STDOUT,
            )
        if code == exits.DONE:
            return code, ""
        _, found, message = log.read_text("utf-8", errors="replace").rpartition(exits.PREFIX)
        if found:
            return code, message.strip()
        return exits.FAILED, f"The process ended with status {code}; see {log}."
