"""One function for each command. Each imports only what it needs, and returns the exit code."""

import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from csopt._base.errors import CsoptError
from csopt._base.registry import ENTRY_POINTS, component, installed
from csopt._base.spec import LaterRows, RunSpec, TrackingSpec
from csopt._cli import exits
from csopt._cli.overrides import Override, tree_of
from csopt._cli.schema import build, unknown_key
from csopt._cli.terminal import Terminal

_READING_KEYS = [
    f"dataset.{key}"
    for key in ("header", "skip_rows", "separator", "encoding", "sheet", "decimal", "day_first")
]
_PROPENSITY = "dataset.propensity"
_TEST_KEYS = ["dataset.test_size", "dataset.test_from", "dataset.test_path"]
_REFIT_KEYS = ["costs.*", "decide.*", "search.n_jobs", "seed", _PROPENSITY, *_READING_KEYS]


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
    (folder, path), settings = _arguments(options, "costs", "decide", "reasons", "dataset")
    output = _output(options, folder, path, *_cost_table(settings))
    from csopt._runs.prediction import predict

    terminal = Terminal(sys.stderr)
    for message in predict(
        folder, path, output, ids=options.id, n_reasons=options.reasons, **settings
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
        options, "costs", "decide", "baseline", "report", "tracking", "dataset", labelled=True
    )
    from csopt._cli.checks import Findings, model_tags, saving_figures
    from csopt._runs.evaluation import evaluate

    output = _output(options, folder, path, *_cost_table(settings))
    findings = Findings("evaluation", output, _tracking(options, settings))
    _add_slices(options, settings)
    evidence = evaluate(folder, path, **settings)
    terminal = Terminal()
    terminal.verdict(evidence)
    terminal.notes(evidence.get("notes", []))
    terminal.scores(evidence)
    test: Any = evidence["test"] or {}
    figures: dict[str, Any] = {
        key: value for key, value in test.items() if isinstance(value, int | float)
    }
    for name, baseline in evidence["baselines"].items():
        figures |= saving_figures(baseline, f"saving.{name}")
    tags = {"csopt.evaluated": path.name} | model_tags("model", folder)
    findings.keep(evidence, f"evaluate {path.name}", figures, tags)
    return exits.DONE


def monitor(options: Namespace) -> int:
    (folder, path), settings = _arguments(options, "report", "tracking", "dataset")
    _add_slices(options, settings)
    from csopt._cli.checks import Findings, model_tags
    from csopt._evidence.report.html import write_drift
    from csopt._runs.monitoring import monitor

    reference = options.reference and Path(options.reference).expanduser()
    output = _output(options, folder, path, reference or path)
    findings = Findings("drift", output, _tracking(options, settings), write_drift)
    logged = findings.tracking is not None
    drift: dict[str, Any] = {"model": str(folder)} | monitor(
        folder, path, settings["dataset"], reference, logged, settings["report"]
    )
    Terminal().drift(drift)
    figures = {
        "n_rows": drift["n_rows"],
        "n_alerts": len(drift["alerts"]),
        "expected_cost": drift["expected_cost"]["now"],
        "largest_shift": max((column["shift"] for column in drift["columns"]), default=0),
    }
    tags = {"csopt.monitored": path.name} | model_tags("model", folder)
    findings.keep(drift, f"monitor {path.name}", figures, tags)
    return exits.FAILED if options.strict and drift["alerts"] else exits.DONE


def compare(options: Namespace) -> int:
    (old, new, path), settings = _arguments(
        options, "costs", "decide", "report", "tracking", "dataset", n_runs=2, labelled=True
    )
    from csopt._cli.checks import Alias, Findings, model_tags, saving_figures, show_challenge
    from csopt._evidence.report.html import write_challenge
    from csopt._runs.comparing import compare

    output = _output(options, old, new, path, *_cost_table(settings))
    findings = Findings("compare", output, _tracking(options, settings), write_challenge)
    alias = options.alias and Alias.parse(options.alias, new)
    _add_slices(options, settings)
    found = compare(old, new, path, **settings)
    show_challenge(found)
    figures = {key: found[key] for key in ("n_rows", "n_unknown")} | saving_figures(found)
    tags = {"csopt.compared": path.name, "csopt.winner": found["winner"]}
    tags |= model_tags("old", old) | model_tags("new", new)
    findings.keep(found, f"compare {path.name}", figures, tags)
    if alias:
        Terminal().field("Alias", alias.move_to({"old": old, "new": new}.get(found["winner"])))
    return exits.FAILED if options.strict and found["winner"] != "new" else exits.DONE


def backtest(options: Namespace) -> int:
    timing = "dataset.time", "dataset.label_delay"
    paths, overrides = _words(options, *_REFIT_KEYS, *timing, "tracking.*")
    if not paths:
        raise CsoptError("Name the folder of a run: csopt backtest RUN FILE --every 3M.")
    from csopt._cli.checks import Findings, model_tags, saving_figures, show_backtest
    from csopt._cli.refitting import refit_of
    from csopt._evidence.report.html import write_backtest
    from csopt._runs.backtesting import backtest

    output = _output(options, *paths)
    again = refit_of(paths[0], paths[1:], overrides, options.history, _events(options))
    tracking = _tracking(options, {"tracking": again.spec.tracking})
    findings = Findings("backtest", output, tracking, write_backtest)
    found = backtest(again, options.every, options.start, Terminal(sys.stderr).say)
    show_backtest(found)
    figures = {key: found[key] for key in ("frozen", "refitted")} | saving_figures(found)
    findings.keep(found, f"backtest {paths[0].name}", figures, model_tags("model", paths[0]))
    return exits.DONE


def refit(options: Namespace) -> int:
    paths, overrides = _words(
        options, *_REFIT_KEYS, *_TEST_KEYS, "baseline.*", "report.*", "reasons.*", "tracking.*"
    )
    if not paths:
        raise CsoptError("Name the folder of a run: csopt refit RUN [FILE ...] -o NEW_RUN.")
    output = options.output and Path(options.output).expanduser()
    if output and output.resolve() == paths[0].resolve():
        raise CsoptError(f"A refit leaves {paths[0]} as it is. Name a new folder with -o.")
    from csopt._cli.compose import Invocation
    from csopt._cli.refitting import refit_of
    from csopt._cli.sweep import run_job

    again = refit_of(paths[0], paths[1:], overrides, options.history, _events(options))
    again.spec.output = str(output) if output else None
    flags = [("--history", options.history), *(("--events", x) for x in options.events)]
    given = [word for flag in (*flags, ("-o", options.output)) if flag[1] for word in flag]
    arguments = (*options.words, *given)
    run_job(Invocation(again.spec, arguments, again), Terminal())
    return exits.DONE


def export(options: Namespace) -> int:
    (folder,), settings = _arguments(options, "costs", "decide", "reasons")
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
        model = load(folder).with_reasons(**vars(settings["reasons"]))
        written = model.export(output, reasons=options.reasons, **flags, **vars(settings["decide"]))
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
    options: Namespace, *sections: str, n_runs: int = 1, labelled: bool = False
) -> tuple[list[Path], dict[str, Any]]:
    """A run, a file unless the command reads none, and the settings in these sections."""
    reads = "dataset" in sections
    whole = [f"{section}.*" for section in sections if section != "dataset"]
    paths, overrides = _words(options, *whole, *_READING_KEYS * reads, *[_PROPENSITY] * labelled)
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


def _tracking(options: Namespace, settings: dict[str, Any]) -> TrackingSpec | None:
    """Takes it out of the settings. None unless the user asks for logging."""
    spec: TrackingSpec = settings.pop("tracking")
    has_keys = any(word.lstrip("+").startswith("tracking.") for word in options.words)
    return spec if (options.log or has_keys) and spec.enabled else None


def _add_slices(options: Namespace, settings: dict[str, Any]) -> None:
    given = settings["report"].by
    given = given if isinstance(given, list) else [] if given is None else [given]
    settings["report"].by = [str(name) for name in (*given, *options.by)]
