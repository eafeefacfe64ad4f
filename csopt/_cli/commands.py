"""One function for each command. Each imports only what it needs, and returns the exit code."""

import json
import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from csopt._base import (
    ENTRY_POINTS,
    CsoptError,
    RunSpec,
    component,
    installed,
    write_text,
)
from csopt._cli import exits
from csopt._cli.overrides import Override, tree_of
from csopt._cli.schema import build, unknown_key
from csopt._cli.terminal import Terminal

_READING_KEYS = [
    f"dataset.{key}"
    for key in ("header", "skip_rows", "separator", "encoding", "sheet", "decimal", "day_first")
]


def run(options: Namespace) -> int:
    from csopt._cli.compose import Composer
    from csopt._cli.sweep import Sweep, run_job

    # Hydra's own flag is spelt `--cfg job`.
    words = [word for word in options.words if not (options.cfg and word == "job")]
    overrides = [Override.parse(word) for word in words]
    composer = Composer(options.config_dir, options.config)
    sweep = Sweep.of(composer, overrides, is_multirun=options.multirun)
    if options.cfg:
        print("---\n".join(job.plan.config_text for job in sweep.jobs), end="")
    elif options.multirun:
        return sweep.run(Terminal(), debug=options.debug)
    else:
        run_job(sweep.jobs[0].plan, Terminal())
    return exits.DONE


def predict(options: Namespace) -> int:
    folder, path, settings = _scoring_arguments(options)
    output = None if options.output in (None, "-") else Path(options.output).expanduser()
    if output and output.exists() and path.exists() and output.samefile(path):
        raise CsoptError(f"-o {output} would overwrite the input. Choose another name.")
    from csopt._scoring import predict

    terminal = Terminal(sys.stderr)
    for message in predict(
        folder, path, output, ids=options.id, reasons=options.reasons, **settings
    ):
        terminal.say(message)
    return exits.DONE


def evaluate(options: Namespace) -> int:
    folder, path, settings = _scoring_arguments(options)
    from csopt._scoring import evaluate

    given = settings["report"].by
    given = given if isinstance(given, list) else [] if given is None else [given]
    settings["report"].by = [str(name) for name in (*given, *options.by)]
    evidence = evaluate(folder, path, **settings)
    if options.output:
        write_text(Path(options.output), json.dumps(evidence, indent=2, ensure_ascii=False) + "\n")
    terminal = Terminal()
    terminal.notes(evidence.get("notes", []))
    terminal.scores(evidence)
    return exits.DONE


def baseline(options: Namespace) -> int:
    if len(options.words) != 2 or not options.output:
        raise CsoptError(
            "Give a run's folder, a name and a place: csopt baseline RUN NAME -o MODEL."
        )
    from csopt._model import load

    folder, output = (Path(word).expanduser() for word in (options.words[0], options.output))
    if output.is_file() or any(output.glob("*")):
        raise CsoptError(f"{output} exists already. Name a new folder, or a new .csopt file.")
    Terminal().field("Model", str(load(folder).baseline(options.words[1]).save(output)))
    return exits.DONE


def report(options: Namespace) -> int:
    from csopt._report import write_comparison, write_report
    from csopt._results import find_runs, read_result

    if not options.words:
        raise CsoptError("Name the folder of a run or a sweep: csopt report FOLDER.")
    folders = [Path(word).expanduser() for word in options.words]
    runs = find_runs(folders)
    output = Path(options.output) if options.output else None
    terminal = Terminal()
    if len(folders) == 1 and runs == folders:
        page = write_report(runs[0], page=output)
    else:
        results = {folder: read_result(folder) for folder in runs}
        default = folders[0] / "report.html" if len(folders) == 1 else Path("comparison.html")
        page = write_comparison(results, output or default)
        terminal.comparison(results)
    terminal.field("Report", str(page))
    return exits.DONE


def ui(options: Namespace) -> int:
    from csopt._results import read_result

    if len(options.words) > 1 or any("=" in word for word in options.words):
        raise CsoptError("Give one run's folder, or --uri URI, or neither: csopt ui [RUN].")
    if not 0 < options.port < 65536:
        raise CsoptError(f"--port must be from 1 to 65535, not {options.port}.")
    uri = options.uri
    if options.words and not uri:
        uri = (read_result(Path(options.words[0])).get("mlflow") or {}).get("tracking_uri")
        if not uri:
            raise CsoptError(f"The run in {options.words[0]} was not tracked in MLflow.")
    from csopt._tracking import serve

    serve(uri, options.port)
    return exits.DONE


def plugins(_: Namespace) -> int:
    rows, faults = [], []
    for kind in ENTRY_POINTS:
        for name, point in installed(kind).items():
            try:
                about = (component(kind, name).__doc__ or "").strip().partition("\n")[0]
            except CsoptError as error:
                about = "BROKEN: see below"
                faults.append({"kind": "warning", "text": exits.explain(error)[1]})
            package = f"{point.dist.name} {point.dist.version}" if point.dist else ""
            rows.append([kind, name, package, about])
    terminal = Terminal()
    terminal.table(["Kind", "Name", "Package", "About"], rows)
    terminal.notes(faults)
    return exits.DONE


def _scoring_arguments(options: Namespace) -> tuple[Path, Path, dict[str, Any]]:
    """A run, a file, and the settings that can change without retraining."""
    paths, overrides = [], []
    for word in options.words:
        if re.match(r"\+*[\w.]+=|\+*(costs|decide)\..*=", word) and not Path(word).exists():
            overrides.append(Override.parse(word))
        else:
            paths.append(Path(word).expanduser())
    if len(paths) != 2:
        raise CsoptError(
            f"Give a run's folder and a file of rows: csopt {options.command} RUN FILE. "
            "Quote a path that holds spaces."
        )
    tree: dict[str, Any] = tree_of(overrides)
    sections = ["costs", "decide", *["baseline", "report"] * (options.command == "evaluate")]
    for override in overrides:
        section = override.key.partition(".")[0]
        if not hasattr(RunSpec(), section):
            raise unknown_key(override.key)
        if section not in sections and override.key not in _READING_KEYS:
            raise CsoptError(
                f"csopt {options.command} takes only {'.*, '.join(sections)}.* and "
                f"{', '.join(_READING_KEYS)}, not {override.key}. -o names the output."
            )
    spec = build(RunSpec, tree)
    return paths[0], paths[1], {name: getattr(spec, name) for name in (*sections, "dataset")}
