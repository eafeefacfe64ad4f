"""Entries for the Views menu of the MLflow UI, whose own first page shows no score at all.

The UI keeps each saved view in a tag of the experiment. One that it cannot read does no harm.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from csopt._base.records import Scale

SEARCHES = "csopt-searches"
_BOUNDS = ["best_f_measure", "parambath_bound", "cone_bound", "polygon_bound"]


class SavedView(NamedTuple):
    key: str
    name: str
    state: dict[str, Any]

    @property
    def tag(self) -> str:
        return f"mlflow.sharedViewState.{self.key}"

    def content(self, timestamp: int) -> str:
        state = json.dumps(self.state)
        return json.dumps({"name": self.name, "createdAt": timestamp, "state": state})


def page(experiment_id: str | None, view: str | None = None, charts: bool = False) -> str:
    """A link from the UI's root. Without the workflow type, it opens on language models."""
    path = f"experiments/{experiment_id}/runs" if experiment_id else "experiments"
    chosen = f"&viewStateShareKey={view}" if view and experiment_id else ""
    mode = "&compareRunsMode=CHART" if charts else ""
    return f"#/{path}?workflowType=machine_learning{chosen}{mode}"


def searches(dataset: str | None = None) -> SavedView:
    """Every search, or those of one data set. Only the latter share an axis for their scores."""
    columns = ["params.dataset", "params.backend", "params.loss", "tags.csopt.best_backend"]
    # The view outlives this search, so it has room for the scores of any other.
    scores = ["cv_cost", "test_mean_cost", "cv_f_measure", "test_f_measure"]
    scores += ["cv_score", "test_score"]
    columns += [f"metrics.{name}" for name in (*scores, "n_trials")]
    query, charts = "tags.`csopt.kind` = 'search'", [{"type": "BAR", "metricKey": "n_trials"}]
    if dataset is None:
        return SavedView(SEARCHES, "Searches", _state(query, columns, charts))
    charts = [_lines(_BOUNDS), _lines(["best_objective"])]
    charts += [{"type": "BAR", "metricKey": name} for name in scores]
    state = _state(f"{query} and {_on(dataset)}", columns, charts)
    return SavedView(_key(f"searches {dataset}"), f"{dataset}: searches", state)


def trials(dataset: str, scale: Scale) -> SavedView:
    """The trials of every search on one data set, best first."""
    score = scale.cv_key
    words = score.removeprefix("cv_").replace("f_measure", "F-measure")
    params = ["backend", "loss", "R", "learning_rate"]
    columns = [f"metrics.{score}", "metrics.seconds", *(f"params.{name}" for name in params)]
    charts = [_scatter(name, score) for name in ("R", "backend", "learning_rate", "loss")]
    query = f"tags.`csopt.state` = 'complete' and {_on(dataset)}"
    order = {"orderByKey": f"metrics.`{score}`", "orderByAsc": not scale.rises}
    # The last clause asks only that the trial has this score.
    state = _state(f"{query} and metrics.{score} > -1e300", columns, charts) | order
    return SavedView(_key(f"{score} {dataset}"), f"{dataset}: trials by {words}", state)


def _on(dataset: str) -> str:
    return "params.dataset LIKE '{}'".format(re.sub(r"""['"`\\%]""", "_", dataset))


def _key(subject: str) -> str:
    return "csopt-" + hashlib.sha256(subject.encode()).hexdigest()[:12]


def _state(query: str, columns: Sequence[str], charts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    placed = {"metricSectionId": "csopt", "isGenerated": False, "deleted": False}
    quoted = ["{}.`{}`".format(*column.split(".", 1)) for column in columns]
    return {
        "searchFilter": query,
        "selectedColumns": quoted,
        "columnOrder": quoted,
        "runsHiddenMode": "SHOW_ALL",
        "compareRunCharts": [
            chart | placed | {"uuid": f"csopt-{index}", "runsCountToCompare": 1000}
            for index, chart in enumerate(charts)
        ],
        "compareRunSections": [
            {"uuid": "csopt", "name": "csopt", "display": True, "isReordered": True}
        ],
        "isAccordionReordered": True,
    }


def _scatter(param: str, metric: str) -> dict[str, Any]:
    axes = {"xaxis": {"type": "PARAM", "key": param}, "yaxis": {"type": "METRIC", "key": metric}}
    return {"type": "SCATTER"} | axes


def _lines(metrics: Sequence[str]) -> dict[str, Any]:
    lines = {"type": "LINE", "metricKey": metrics[0], "selectedMetricKeys": metrics}
    scales = {"scaleType": "linear", "xAxisScaleType": "linear", "lineSmoothness": 0}
    return lines | scales | {"xAxisKey": "step", "yAxisKey": "metric"}
