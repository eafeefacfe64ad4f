"""What MLflow should hold: trials and results as plain runs, under the documented names."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from csopt._base.records import Scale, TrialRecord
from csopt._base.result import Result
from csopt._base.wording import redact
from csopt._evidence.results.advice import advice

STUDY_TAG = "csopt.study"
KEY_TAG = "csopt.key"
MODEL_TAG = "csopt.model"
REASON_TAG = "csopt.reason"
PARENT_TAG = "mlflow.parentRunId"
SEARCH_KEY = "search"
TRIAL_MODEL = "model.csopt"

_MAX_KEY, _MAX_TEXT, _MAX_CURVE = 250, 6000, 100


class Point(NamedTuple):
    """One value of a metric. Logging the same point twice stores it once."""

    key: str
    value: float
    timestamp: int
    step: int = 0


class RunEntry(NamedTuple):
    """One run. Its `key` says which part of the study it shows, on any machine."""

    key: str
    parent_key: str
    name: str
    status: str
    start: int
    end: int
    params: dict[str, str]
    points: list[Point]
    tags: dict[str, str]
    model: Path | None


class Heading(NamedTuple):
    """What is known of the parent run before the first trial."""

    experiment: str
    experiment_id: str | None
    """The user's own choice in MLflow, which goes before the name."""
    study_id: str
    name: str
    params: dict[str, str]
    tags: dict[str, str]
    user: str
    scale: Scale
    models: str
    host_run_id: str | None
    """The user's open run, which then serves as the parent and stays theirs to end."""


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def clean_key(key: object) -> str:
    """One key that MLflow dislikes would make it refuse the whole batch."""
    parts = re.sub(r"[^\w/.\- ]", "_", str(key))[:_MAX_KEY].split("/")
    return "/".join(re.sub(r"^\.+|^$", "_", part) for part in parts)[:_MAX_KEY]


def texts(values: Mapping[str, Any]) -> dict[str, str]:
    """Params or tags as MLflow takes them, without passwords and without unset values."""
    return {clean_key(key): as_text(value) for key, value in values.items() if value is not None}


def as_text(value: Any) -> str:
    if isinstance(value, Mapping | list | tuple):
        value = json.dumps(value, ensure_ascii=False, default=str)
    storable = str(value).replace("\0", "").encode(errors="replace").decode()
    return redact(storable)[:_MAX_TEXT]


def config_params(config: Mapping[str, Any]) -> dict[str, str]:
    """A nested config under the keys of the command line, such as `backend` and `costs.fn`."""
    flat = {}
    for group, content in config.items():
        if not isinstance(content, Mapping):
            flat[group] = content
            continue
        for key, value in content.items():
            if key == "params":
                flat |= {f"{group}.{name}": setting for name, setting in value.items()}
            elif group == "events":
                flat |= {f"events.{key}.{name}": setting for name, setting in value.items()}
            else:
                flat[group if key == "name" and group != "tracking" else f"{group}.{key}"] = value
    return texts(flat)


def points(values: Mapping[str, Any], timestamp: int, step: int = 0) -> list[Point]:
    """The finite numbers among `values`."""
    return [
        Point(clean_key(key), float(value), timestamp, step)
        for key, value in values.items()
        if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    ]


def _series(key: str, values: Sequence[float], timestamp: int) -> Iterator[Point]:
    """A long curve is thinned evenly, and keeps both its ends."""
    kept = {round(i * (len(values) - 1) / (_MAX_CURVE - 1)) for i in range(_MAX_CURVE)}
    for step in sorted(kept) if values else ():
        yield from points({key: values[step]}, timestamp, step)


def _by_step(fits: Sequence[Mapping[str, Any]], scale: Scale, timestamp: int) -> Iterator[Point]:
    """The score and its bounds after each fit over t."""
    drawn = re.compile(f"t|epsilon|.*(bound|{re.escape(scale.key)}).*").fullmatch
    for step, fit in enumerate(fits):
        yield from points({k: v for k, v in fit.items() if drawn(k)}, timestamp, step)


def trial_entries(record: TrialRecord, model: Path | None, heading: Heading) -> list[RunEntry]:
    """A trial's run, then one run for each of its fits over t."""
    start, end = milliseconds(record.started), milliseconds(record.started + record.seconds)
    candidate, scores = record.candidate, record.scores
    key = f"trial/{record.number}"
    parts = {"backend": candidate.backend, "loss": candidate.loss, "features": candidate.features}
    params = texts(candidate.params | parts | {"dataset": heading.params["dataset"]})
    measured = points({"seconds": record.seconds}, end)
    fits: Sequence[Mapping[str, Any]] = ()
    if scores:
        fits = (scores.t_search or {}).get("fits", ())
        # A pruned trial saw fewer folds, so its scores must not sort among the others.
        prefix = "" if record.state == "complete" else "partial_"
        summary = {"objective": scores.value, **scores.metrics}
        measured += points({prefix + name: value for name, value in summary.items()}, end)
        measured += _series("fold_score", scores.fold_scores, end)
        measured += _series("learning_curve", scores.curve, end)
        measured += _by_step(fits, heading.scale, end)
        params |= texts({f"settled.{name}": value for name, value in scores.settled.items()})
    tags = {"csopt.trial": record.number, "csopt.state": record.state}
    trial = RunEntry(
        key=key,
        parent_key=SEARCH_KEY,
        name=f"trial {record.number} {candidate.backend} {candidate.loss}",
        status="FAILED" if record.state == "failed" else "FINISHED",
        start=start,
        end=end,
        params=params,
        points=measured,
        tags=texts(tags | {"csopt.kind": "trial", REASON_TAG: record.reason}),
        model=model,
    )
    return [trial] + [
        RunEntry(
            key=f"{key}/fit/{index}",
            parent_key=key,
            name=f"trial {record.number} fit {index}",
            status="FINISHED",
            start=start + index,  # The UI lists runs by their start.
            end=max(end, start + index),
            params=params | texts({"t": fit.get("t")}),
            points=points(fit, end),
            tags=texts({"csopt.kind": "fit", "csopt.fit": index, "csopt.fit_of": record.number}),
            model=model and model.with_suffix(f".fit{index}{model.suffix}"),
        )
        for index, fit in enumerate(fits)
    ]


def progress_points(record: TrialRecord, best: TrialRecord, scale: Scale) -> list[Point]:
    """The best-so-far curves at `record`, where `best` leads."""
    leading = {"objective": best.scored.value, scale.cv_key: best.scored.metrics.get(scale.cv_key)}
    end = milliseconds(record.started + record.seconds)
    return points({f"best_{name}": value for name, value in leading.items()}, end, record.number)


def result_points(result: Result, scale: Scale, timestamp: int) -> list[Point]:
    best, search, bound = (
        result.get("best", {}),
        result.get("search", {}),
        result.get("bound") or {},
    )
    values = {name: search.get(name) for name in ("n_trials", "n_pruned", "n_failed", "seconds")}
    values |= {scale.cv_key: best.get(scale.cv_key), "best_t": best.get("t")}
    values |= _figures("test_", result.get("test") or {})
    values |= {"bound_value": bound.get("value"), "bound_reached": bound.get("reached")}
    for name, baseline in (result.get("baselines") or {}).items():
        values |= _figures(f"baseline/{name}/", baseline)
    steps = [step for step in bound.get("steps") or () if isinstance(step, Mapping)]
    return [*points(values, timestamp), *_by_step(steps, scale, timestamp)]


def _figures(prefix: str, section: Mapping[str, Any]) -> dict[str, Any]:
    figures = {}
    for name, value in section.items():
        if name.endswith("interval") and value:
            figures[f"{prefix}{name}_low"], figures[f"{prefix}{name}_high"] = value
        else:
            figures[prefix + name] = value
    return figures


def result_tags(result: Result) -> dict[str, str]:
    """Tags rather than params, because a continued search may find a new winner."""
    best = result.get("best") or {}
    tags = {f"best_{name}": best.get(name) for name in ("trial", "backend", "loss", "params")}
    tags |= {name: result.get(name) for name in ("command", "output")}
    tags["fingerprint"] = result["data"]["fingerprint"] if "data" in result else None
    tags["metric"] = (result.get("test") or {}).get("metric")
    tags["bound_note"] = (result.get("bound") or {}).get("note")
    return texts({f"csopt.{name}": value for name, value in tags.items()})


def verdict_markdown(result: Result) -> str:
    """The user's labels must stay text on a page that renders Markdown and HTML."""
    lead = [str(advice(result))] if {"baselines", "goal"} <= result.keys() else []
    words = " ".join([*lead, *(result.get("verdict") or ())]).split()
    return re.sub(r"[\\`*_\[\]<>#|~&!]", lambda mark: f"&#{ord(mark[0])};", " ".join(words))


class PendingRuns:
    """The trials that a tracker has been told of: which lead, and whose models to keep."""

    def __init__(self, heading: Heading) -> None:
        self._heading = heading
        self._records: dict[int, TrialRecord] = {}
        self._files: dict[int, Path | None] = {}
        self._leader: TrialRecord | None = None
        self._kept: set[int | None] = set()

    def add(self, record: TrialRecord, model_file: Path | None) -> None:
        self._records[record.number] = record
        self._files[record.number] = model_file or self._files.get(record.number)
        if _beats(record, self._leader):
            self._leader = record
            if self._heading.models == "improving":
                self._kept.add(record.number)

    def crown(self, number: int | None) -> None:
        """Keep the model of the winner, which need not be the trial with the least value."""
        if self._heading.models != "none":
            self._kept.add(number)

    def trials(self, numbers: Sequence[int] = ()) -> Iterator[RunEntry]:
        """The runs of these trials, or else of all."""
        for number in numbers or sorted(self._records):
            keep = self._heading.models == "all" or number in self._kept
            model = self._files.get(number) if keep else None
            yield from trial_entries(self._records[number], model, self._heading)

    def progress(self, whole: bool = False) -> list[Point]:
        """The best-so-far curves. Unless `whole`, they stop at a trial in flight: it may lead."""
        points, leader = [], None
        for place, (number, record) in enumerate(sorted(self._records.items())):
            leader = record if _beats(record, leader) else leader
            if leader and (whole or number == place):
                points += progress_points(record, leader, self._heading.scale)
        return points


def _beats(record: TrialRecord, leader: TrialRecord | None) -> bool:
    return record.state == "complete" and (not leader or record.scored.value < leader.scored.value)
