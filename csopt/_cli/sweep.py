"""Expand `KEY=A,B` into jobs, check them all, run them, and compare the results."""

import hashlib
import itertools
import math
import os
import re
import subprocess
import sys
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from csopt._base.errors import CsoptError, RunError
from csopt._base.files import cannot_write
from csopt._base.machine import cores
from csopt._base.registry import GROUPS
from csopt._base.result import Result
from csopt._base.wording import redact
from csopt._cli import exits
from csopt._cli.compose import Composer, Invocation, worded_errors
from csopt._cli.overrides import Override
from csopt._cli.progress import TerminalProgress
from csopt._cli.terminal import Terminal
from csopt._evidence.results.owning import check_page
from csopt._evidence.results.reading import read_result
from csopt._tracking.aside import TrackingProcess

MAX_JOBS = 10_000
_SECRET = "CSOPT_SECRET_ARGUMENT_"


@dataclass(frozen=True)
class SweepJob:
    title: str
    plan: Invocation

    @property
    def folder(self) -> Path:
        return Path(self.plan.spec.output or "")


@dataclass(frozen=True)
class Sweep:
    composer: Composer
    jobs: list[SweepJob]
    folder: Path
    launcher: list[Override]
    """The overrides that choose and set up a launcher; none to run the jobs in turn."""

    @classmethod
    def of(cls, composer: Composer, overrides: Sequence[Override], *, is_multirun: bool) -> "Sweep":
        """Every job is composed and checked here, before any starts."""
        own, launcher = _sort_out(overrides, is_multirun)
        if not is_multirun:
            return cls(composer, [SweepJob("", composer.plan(own))], Path(), [])
        axes = [_axis(composer, override) for override in {o.key: o for o in own}.values()]
        if (count := math.prod(map(len, axes))) > MAX_JOBS:
            raise CsoptError(f"The sweep has {count:,} jobs; the limit is {MAX_JOBS:,}.")
        swept = [option for axis in axes if len(axis) > 1 for option in axis]
        combinations = [_applicable(chosen, swept) for chosen in itertools.product(*axes)]
        output = composer.plan(combinations[0]).spec.output
        folder = Path(output) if output else _new_folder()
        jobs = [_job(composer, chosen, swept, folder) for chosen in combinations]
        composer.hydra_config(launcher)
        return cls(composer, list({job.folder: job for job in jobs}.values()), folder, launcher)

    def run(self, terminal: Terminal, *, debug: bool = False) -> int:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise cannot_write(self.folder, error) from error
        if (self.folder / "result.json").exists():
            raise CsoptError(f"{self.folder} holds a single run. Give the sweep another output.")
        check_page(self.folder / "report.html")
        terminal.field("Sweep", f"{len(self.jobs)} jobs in {self.folder}")
        if self.launcher:
            terminal.field("Logs", str(self.folder / "logs"))
            plans = [job.plan for job in self.jobs]
            endings = launch(self.composer, self.launcher, plans, self.folder)
        else:
            endings = self._run_in_turn(terminal, debug)
        return self._conclude(terminal, endings)

    def _run_in_turn(self, terminal: Terminal, debug: bool) -> list[tuple[int, str]]:
        endings: list[tuple[int, str]] = []
        for number, job in enumerate(self.jobs, 1):
            terminal.heading(f"Job {number} of {len(self.jobs)}  {job.title}")
            try:
                is_stopped = run_job(job.plan, terminal).get("interrupted")
                endings.append((exits.DONE, ""))
            except (Exception, SystemExit, KeyboardInterrupt) as error:
                if debug:
                    raise
                is_stopped = isinstance(error, KeyboardInterrupt)
                endings.append(exits.explain(error))
                terminal.field("Failed", endings[-1][1])
            if is_stopped:
                break
        unstarted = (exits.INTERRUPTED, "Not started. The same command and output resume.")
        return endings + [unstarted] * (len(self.jobs) - len(endings))

    def _conclude(self, terminal: Terminal, endings: list[tuple[int, str]]) -> int:
        ended = list(zip(self.jobs, endings, strict=True))
        # A job whose study another machine finalised has no result here.
        done = [job.folder for job, (code, _) in ended if not code]
        results = {path: read_result(path) for path in done if (path / "result.json").exists()}
        failures = {job.folder: message for job, (code, message) in ended if code}
        terminal.heading("Comparison")
        terminal.comparison(results, failures)
        if results:
            from csopt._evidence.report.html import write_comparison

            page = write_comparison(results, self.folder / "report.html", failures)
            terminal.field("Report", str(page))
        if failures:
            terminal.error(f"{exits.PREFIX}{len(failures)} of {len(ended)} jobs did not finish.")
            for folder, message in failures.items():
                terminal.error(f"  {folder.name}: {message}")
        return min((code for code, _ in endings if code), default=exits.DONE)


def run_job(plan: Invocation, terminal: Terminal) -> Result:
    is_wanted = plan.spec.tracking.enabled and cores(plan.spec.search.n_jobs) > 1
    if TrackingProcess.running and not is_wanted:
        TrackingProcess.running.stop()
    with TerminalProgress(terminal) as progress:
        result = plan.run(progress)
    if "elsewhere" in result:
        terminal.field("Done", result["elsewhere"])
    else:
        terminal.result(result, shown=progress.notes)
    return result


def _sort_out(overrides: Sequence[Override], is_multirun: bool) -> tuple[list[Override], ...]:
    """The overrides of the run itself, and those of the launcher."""
    own: list[Override] = []
    launcher = []
    for override in overrides:
        if override.key in ("hydra.run.dir", "hydra.sweep.dir"):
            own.insert(0, Override("output", override.text))
        elif override.key.startswith(("hydra/sweeper", "hydra.sweeper", "hydra.mode")):
            raise CsoptError(
                f"csopt run does not take {override.key}: -m runs every combination of KEY=A,B, "
                "and a range such as loss.R={low:2,high:64} is searched within one run."
            )
        elif override.key.startswith(("launcher", "hydra/launcher", "hydra.launcher")):
            if not is_multirun:
                raise CsoptError(f"{override.key} applies to sweeps; add -m.")
            launcher.append(override)
        else:
            own.append(override)
    return own, launcher


def _axis(composer: Composer, override: Override) -> list[Override]:
    if not override.is_sweep_function:
        return list(dict.fromkeys(override.alternatives()))
    with worded_errors():
        parsed = OverridesParser.create(composer.loader).parse_override(str(override))
        if parsed.is_discrete_sweep():
            texts = itertools.islice(parsed.sweep_string_iterator(), MAX_JOBS + 1)
            if options := [Override(override.key, text) for text in texts]:
                return options
    raise CsoptError(
        f"{override} lists no values to run. Give them as A,B or range(1,4), "
        "or search a param within one run with {low:A,high:B}."
    )


def _job(
    composer: Composer, chosen: list[Override], swept: list[Override], folder: Path
) -> SweepJob:
    varied = [override for override in chosen if override in swept]
    name = _folder_name(varied)
    places = {"output": str(folder / name)}
    spec, title = composer.plan(chosen).spec, redact(" ".join(sorted(map(str, varied))))
    table = spec.dataset.name or Path(spec.dataset.path or "").name.split(".")[0]
    places["tracking.name"] = f"{spec.tracking.name or table} {title}".strip()
    if (search := spec.search).storage:
        places["search.study"] = f"{search.study}-{name}"
    kept = [override for override in chosen if override.key not in places]
    plan = composer.plan([*kept, *(Override(key, text) for key, text in places.items())])
    return SweepJob(title, plan)


def _applicable(chosen: Sequence[Override], swept: Sequence[Override]) -> list[Override]:
    """Leave out settings like `backend.xgboost.max_depth` from the jobs of other backends."""
    own = _parts_named(chosen)
    foreign = tuple(
        f"{kind}.{name}." for kind, name in _parts_named(swept) - own if (kind, "auto") not in own
    )
    return [override for override in chosen if not override.key.startswith(foreign)]


def _parts_named(overrides: Sequence[Override]) -> set[tuple[str, str]]:
    """The kind and name of each part that they choose, alone or in a list."""
    texts = [(one.key, one.text or "") for one in overrides if one.key in GROUPS]
    return {(kind, name) for kind, text in texts for name in re.findall(r"[\w-]+", text)}


def _folder_name(varied: Sequence[Override]) -> str:
    """A name that depends on the job's values alone, so that a repeated sweep finds it again."""
    pairs = sorted(f"{override.key}-{redact(override.text or '')}" for override in varied)
    exact = "_".join(pairs) or "job"
    name = re.sub(r"[^\w.-]+", "-", exact, flags=re.ASCII)[:100].strip("-.")
    return (
        name if name == exact else f"{name}-{hashlib.sha256(repr(pairs).encode()).hexdigest()[:8]}"
    )


def _new_folder() -> Path:
    """The random part keeps apart sweeps that start in the same second."""
    return Path("runs", time.strftime("sweep-%Y%m%d-%H%M%S-") + uuid.uuid4().hex[:4])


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
    n_cores = max(plan.spec.search.n_jobs or 1 for plan in plans)
    OmegaConf.update(config, "search.n_jobs", max(n_cores, 1))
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
                # The command cannot see that it runs beside others.
                env=os.environ | {"OMP_NUM_THREADS": str(cores(None))},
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
