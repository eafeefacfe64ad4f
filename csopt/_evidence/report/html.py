"""The self-contained pages: one run's report, and the comparison of several."""

import os
import shlex
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from csopt._base.files import replacing, write_text
from csopt._base.math.costs import confusion
from csopt._base.result import Result
from csopt._base.wording import counted, printable, redact
from csopt._evidence.report.backtest_charts import backtest_charts
from csopt._evidence.report.cone_chart import bound_figure, cone_figure
from csopt._evidence.report.curves import HeldOut, paired_differences
from csopt._evidence.report.drawing import Chart, house_style
from csopt._evidence.report.evidence_charts import evidence_charts, savings_chart
from csopt._evidence.report.model_charts import effect_charts, scorecard_charts
from csopt._evidence.report.search_charts import SearchCharts, comparison_chart
from csopt._evidence.results import scorecard, words
from csopt._evidence.results.advice import advice
from csopt._evidence.results.reading import read_json, read_result

_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader("csopt._evidence.report"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_PAGES.globals.update(words=words, advice=advice, scorecard=scorecard, counted=counted)
_PAGES.filters.update(number=words.number, total=words.total, span=words.span)


def write_report(run_dir: Path, result: Result | None = None, *, page: Path | None = None) -> Path:
    """Write `report.html` and `charts/` in the run's folder, or else `page` alone."""
    result = read_result(run_dir) if result is None else result
    trials = read_json(run_dir / "trials.json")
    rows = HeldOut.read(run_dir / "evidence.npz")
    with house_style():
        charts = {
            "savings": [savings_chart(result)] if result["test"] and result["baselines"] else [],
            "evidence": evidence_charts(result, rows),
            "effects": effect_charts(result),
            "bound": _step_charts(result, note=False),
            "scorecard": scorecard_charts(result),
            "search": SearchCharts(result, trials).draw(),
        }
        if page is None:
            # Away from the page, a bound needs its sentence in the picture.
            alone = charts | {"bound": _step_charts(result, note=True)}
            _write_charts(run_dir / "charts", chain.from_iterable(alone.values()))
    complete = [trial for trial in trials if trial["state"] == "complete"]
    return _render(
        "run.html",
        page or run_dir / "report.html",
        result=result,
        charts=charts,
        confusion=confusion(rows.labels, rows.decisions, rows.costs, rows.weights),
        leaders=sorted(complete, key=lambda trial: trial["scores"]["value"])[:8],
        failed=[trial for trial in trials if trial["state"] == "failed"],
        command=redact(result["command"]),
        folder=shlex.quote(result["output"]),
    )


def write_comparison(
    results: Mapping[Path, Result], page: Path, failures: Mapping[Path, str] | None = None
) -> Path:
    with house_style():
        groups = [
            (runs, comparison_chart(runs), paired_differences(runs))
            for runs in words.ranked(results)
        ]
    links = {
        folder: quote(Path(os.path.relpath(folder / "report.html", page.parent)).as_posix())
        for folder in results
    }
    return _render("comparison.html", page, groups=groups, links=links, failures=failures or {})


def write_drift(drift: Mapping[str, Any], page: Path) -> Path:
    return _render("drift.html", page, drift=drift)


def write_challenge(found: Mapping[str, Any], page: Path) -> Path:
    return _render("compare.html", page, found=found)


def write_backtest(found: Mapping[str, Any], page: Path) -> Path:
    with house_style():
        charts = backtest_charts(found)
    return _render("backtest.html", page, found=found, charts=charts)


def _render(template: str, page: Path, **context: Any) -> Path:
    write_text(page, printable(_PAGES.get_template(template).render(context)))
    return page


def _step_charts(result: Result, *, note: bool) -> list[Chart]:
    """Of a search over costs, if it took more than one step."""
    search, scale = result.get("bound") or result.get("cost_search"), words.goal_of(result).scale
    if not search or len(search.get("steps") or ()) < 2:
        return []
    by_step = bound_figure(search, scale, note=note)
    if "value" not in search:
        caption = "Each step tries one matrix of costs on the validation rows."
        return [Chart.of(by_step, "score_by_step", "The score by step", caption)]
    caption = "The best score so far, and the bounds on what any further fit could reach."
    charts = [Chart.of(by_step, "bound_by_step", "The bound by step", caption)]
    if "best_f_measure" in search["steps"][0]:
        caption = "Each fit rules out a cone of F-measures around the t that it was trained at."
        cones = cone_figure(search, scale, note=note)
        charts.insert(0, Chart.of(cones, "cones", "The cones", caption))
    return charts


def _write_charts(folder: Path, charts: Iterable[Chart]) -> None:
    for chart in charts:
        if chart.svg:
            with replacing(folder / f"{chart.name}.svg") as scratch:
                scratch.write_bytes(chart.svg)
