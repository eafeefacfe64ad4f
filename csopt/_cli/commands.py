"""One function for each command. Each imports only what it needs, and returns the exit code."""

import json
import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from csopt._base.errors import CsoptError
from csopt._base.files import scratch_folder, write_text
from csopt._base.registry import ENTRY_POINTS, component, installed
from csopt._base.spec import LaterRows, RunSpec
from csopt._cli import exits
from csopt._cli.overrides import Override, tree_of
from csopt._cli.schema import build, unknown_key
from csopt._cli.terminal import Terminal

_READING_KEYS = [
    f"dataset.{key}"
    for key in ("header", "skip_rows", "separator", "encoding", "sheet", "decimal", "day_first")
]
_TEST_KEYS = ["dataset.test_size", "dataset.test_from", "dataset.test_path"]
_REFIT_KEYS = ["costs.*", "decide.*", "tracking.*", "search.n_jobs", "seed", *_READING_KEYS]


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
    (folder, path), settings = _arguments(options, "costs", "decide", "dataset")
    output = _output(options, folder, path, *_cost_table(settings))
    from csopt._runs.prediction import predict

    terminal = Terminal(sys.stderr)
    for message in predict(
        folder, path, output, ids=options.id, reasons=options.reasons, **settings
    ):
        terminal.say(message)
    return exits.DONE


def features(options: Namespace) -> int:
    (folder, path), settings = _arguments(options, "dataset")
    output = _output(options, folder, path)
    from csopt._runs.prediction import write_features

    for message in write_features(folder, path, output, settings["dataset"]):
        Terminal(sys.stderr).say(message)
    return exits.DONE


def evaluate(options: Namespace) -> int:
    (folder, path), settings = _arguments(
        options, "costs", "decide", "baseline", "report", "dataset"
    )
    output = _output(options, folder, path, *_cost_table(settings))
    from csopt._runs.evaluation import evaluate

    given = settings["report"].by
    given = given if isinstance(given, list) else [] if given is None else [given]
    settings["report"].by = [str(name) for name in (*given, *options.by)]
    evidence = evaluate(folder, path, **settings)
    if output:
        _write_json(output, evidence)
    terminal = Terminal()
    terminal.notes(evidence.get("notes", []))
    terminal.scores(evidence)
    return exits.DONE


def monitor(options: Namespace) -> int:
    (folder, path), settings = _arguments(options, "tracking", "dataset")
    reference = options.reference and Path(options.reference).expanduser()
    output = _output(options, folder, path, reference or path)
    if output and output.suffix.lower() != ".json":
        raise CsoptError(f"-o names a .json file, beside which the page is written; got {output}.")
    from csopt._evidence.report.html import write_drift
    from csopt._evidence.results.owning import check_page
    from csopt._runs.monitoring import monitor

    if output:
        check_page(output.with_suffix(".html"))
    has_keys = any(word.lstrip("+").startswith("tracking.") for word in options.words)
    logged = (options.log or has_keys) and settings["tracking"].enabled
    drift = {"model": str(folder)} | monitor(folder, path, settings["dataset"], reference, logged)
    terminal = Terminal()
    terminal.drift(drift)
    with scratch_folder() as scratch:
        file = output or Path(scratch, "drift.json")
        _write_json(file, drift)
        page = write_drift(drift, file.with_suffix(".html"))
        terminal.field("Report", *[str(page)] * bool(output))
        if logged:
            from csopt._tracking.opening import log_drift

            terminal.field("MLflow", f"run {log_drift(settings['tracking'], drift, [file, page])}")
    return exits.FAILED if options.strict and drift["alerts"] else exits.DONE


def refit(options: Namespace) -> int:
    paths, overrides = _words(options, *_REFIT_KEYS, *_TEST_KEYS, "baseline.*", "report.*")
    if not paths:
        raise CsoptError("Name the folder of a run: csopt refit RUN [FILE ...] -o NEW_RUN.")
    output = options.output and Path(options.output).expanduser()
    if output and output.resolve() == paths[0].resolve():
        raise CsoptError(f"A refit leaves {paths[0]} as it is. Name a new folder with -o.")
    from csopt._cli.compose import Invocation
    from csopt._cli.refitting import refit_of
    from csopt._cli.sweep import run_job

    again = refit_of(paths[0], paths[1:], overrides)
    again.spec.output = output and str(output)
    arguments = (*options.words, *(["-o", options.output] if output else []))
    run_job(Invocation(again.spec, arguments, again), Terminal())
    return exits.DONE


def export(options: Namespace) -> int:
    (folder,), settings = _arguments(options, "costs", "decide")
    output = _output(options, folder, *_cost_table(settings))
    from csopt._model.saved import load

    if options.format == "csopt" or (not options.format and output and output.suffix == ".csopt"):
        if not output or output.suffix != ".csopt" or options.words[1:]:
            raise CsoptError("A model without its rows takes -o FILE.csopt, and no keys.")
        load(folder).save(output, keep_rows=False)
    elif not output and options.format == "onnx":
        raise CsoptError("An ONNX model is no text; name its file with -o FILE.onnx.")
    else:
        flags = {name: getattr(options, name) for name in ("format", "dialect", "table", "schema")}
        flags |= {"ids": options.id, "columns": options.column, "costs": settings["costs"]}
        flags |= {"history": options.history, "events": _events(options)}
        written = load(folder).export(output, **flags, **vars(settings["decide"]))
        sys.stdout.write("" if output else str(written))
    Terminal(sys.stderr).field("Written", *[str(output)] * bool(output))
    return exits.DONE


def baseline(options: Namespace) -> int:
    if len(options.words) != 2 or not options.output:
        raise CsoptError(
            "Give a run's folder, a name and a place: csopt baseline RUN NAME -o MODEL."
        )
    from csopt._model.saved import load

    folder, output = (Path(word).expanduser() for word in (options.words[0], options.output))
    if output.is_file() or any(output.glob("*")):
        raise CsoptError(f"{output} exists already. Name a new folder, or a new .csopt file.")
    file = load(folder).baseline(options.words[1]).save(output, keep_rows=False)
    Terminal().field("Model", str(file))
    return exits.DONE


def report(options: Namespace) -> int:
    from csopt._evidence.report.html import write_comparison, write_report
    from csopt._evidence.results.owning import check_output, check_page
    from csopt._evidence.results.reading import find_runs, read_result

    if not options.words:
        raise CsoptError("Name the folder of a run or a sweep: csopt report FOLDER.")
    folders = [Path(word).expanduser() for word in options.words]
    runs = find_runs(folders)
    output = Path(options.output) if options.output else None
    if output and output.suffix.lower() not in (".html", ".htm"):
        check_output(output, *runs)
    terminal = Terminal()
    if len(folders) == 1 and runs == folders:
        page = write_report(runs[0], page=output)
    else:
        results = {folder: read_result(folder) for folder in runs}
        default = folders[0] / "report.html" if len(folders) == 1 else Path("comparison.html")
        page = write_comparison(results, output or check_page(default))
        terminal.comparison(results)
    terminal.field("Report", str(page))
    return exits.DONE


def ui(options: Namespace) -> int:
    from csopt._evidence.results.reading import read_result

    if len(options.words) > 1 or any("=" in word for word in options.words):
        raise CsoptError("Give one run's folder, or --uri URI, or neither: csopt ui [RUN].")
    if not 0 < options.port < 65536:
        raise CsoptError(f"--port must be from 1 to 65535, not {options.port}.")
    uri = options.uri
    if options.words and not uri:
        uri = (read_result(Path(options.words[0])).get("mlflow") or {}).get("tracking_uri")
        if not uri:
            raise CsoptError(f"The run in {options.words[0]} was not tracked in MLflow.")
    from csopt._tracking.ui import serve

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


def _arguments(
    options: Namespace, *sections: str, n_runs: int = 1
) -> tuple[list[Path], dict[str, Any]]:
    """A run, a file unless the command reads none, and the settings in these sections."""
    reads = "dataset" in sections
    whole = [f"{section}.*" for section in sections if section != "dataset"]
    paths, overrides = _words(options, *whole, *_READING_KEYS * reads)
    if len(paths) != n_runs + reads:
        folders, runs = ("a run's folder", "RUN") if n_runs == 1 else ("two runs", "OLD NEW")
        raise CsoptError(
            f"Give {folders}{' and a file of rows' * reads}: csopt {options.command} "
            f"{runs}{' FILE' * reads}. Quote a path that holds spaces."
        )
    spec = build(RunSpec, tree_of(overrides))
    if reads and "history" in options and (options.history or options.events):
        from csopt._data.history.past import Past

        spec.dataset = LaterRows(**vars(spec.dataset), past=Past(options.history, _events(options)))
    return paths, {name: getattr(spec, name) for name in sections}


def _events(options: Namespace) -> dict[str, str]:
    pairs = [word.partition("=")[::2] for word in options.events]
    if not all(map(all, pairs)) or len(dict(pairs)) < len(pairs):
        raise CsoptError("Give each table of events once, with its name: --events payments=FILE.")
    return dict(pairs)


def _words(options: Namespace, *keys: str) -> tuple[list[Path], list[Override]]:
    """The paths and the overrides. `keys` are those that the command takes, as `seed` or `a.*`."""
    paths, overrides = [], []
    for word in options.words:
        if re.match(r"\+*[\w.]+=|\+*(costs|decide)\..*=", word) and not Path(word).exists():
            overrides.append(Override.parse(word))
        else:
            paths.append(Path(word).expanduser())
    for override in overrides:
        section = override.key.partition(".")[0]
        if not hasattr(RunSpec(), section):
            raise unknown_key(override.key)
        if f"{section}.*" not in keys and override.key not in keys:
            raise CsoptError(
                f"csopt {options.command} takes only {', '.join(keys)}, not {override.key}. "
                "-o names the output."
            )
    return paths, overrides


def _output(options: Namespace, *inputs: Path) -> Path | None:
    from csopt._evidence.results.owning import check_output

    output = None if options.output in (None, "-") else Path(options.output).expanduser()
    past = [options.history, *_events(options).values()] if "history" in options else []
    if output:
        check_output(output, *inputs, *(Path(each).expanduser() for each in past if each))
    return output


def _cost_table(settings: dict[str, Any]) -> list[Path]:
    return [Path(path).expanduser()] if (path := settings["costs"].path) else []


def _write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")
