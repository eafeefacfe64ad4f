"""The typed description of a run. Its fields are the config keys."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from numbers import Real
from typing import Any


@dataclass
class DatasetSpec:
    name: str | None = None
    path: str | None = None
    target: Any = None
    positive: Any = None
    test_path: str | None = None
    test_size: float = 0.25
    test_from: Any = None
    group: Any = None
    time: Any = None
    entity: Any = None
    label_delay: Any = None
    weight: Any = None
    propensity: Any = None
    drop: Any = None
    keep: Any = None
    categorical: Any = None
    text: Any = None
    min_text_rows: int = 5
    monotone: Any = None
    special: Any = None
    outcome: Any = None
    # How the file is read; each is worked out from the file unless it is given.
    header: bool | None = None
    skip_rows: int | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: Any = None
    decimal: str | None = None
    day_first: bool | None = None
    case_sensitive: bool = False
    order: Any = None


@dataclass
class LaterRows(DatasetSpec):
    """How to read a later file, and the `Past` that is given with it."""

    past: Any = None


@dataclass
class EventsSpec:
    path: str | None = None
    time: Any = None
    entity: Any = None


@dataclass
class CostsSpec:
    fn: Any = None
    fp: Any = None
    tp: Any = None
    tn: Any = None
    matrix: Any = None
    path: str | None = None


@dataclass
class TaskSpec:
    name: str = "cost"
    beta: float = 1.0
    epsilon: float | None = None
    background: Any = None
    metric: str | None = None
    at_recall: float | None = None
    at_precision: float | None = None


@dataclass
class ComponentSpec:
    """A backend, loss, strategy or feature step. Each param is a fixed value or a new range."""

    name: str | list[str] = "auto"
    params: dict[str, Any] = field(default_factory=dict)

    def names(self, automatic: Sequence[str] = ()) -> list[str]:
        """Those that are named, each once; `auto` stands for `automatic`."""
        given = [self.name] if isinstance(self.name, str) else self.name
        spelt_out = (automatic if name == "auto" else [name] for name in given)
        return list(dict.fromkeys(chain.from_iterable(spelt_out)))


@dataclass
class SearchSpec:
    n_trials: int | None = None
    timeout: float | None = None
    n_jobs: int | None = None
    storage: str | None = None
    study: str = "csopt"
    scheduler: str | None = None
    folds: int | None = None
    repeats: int | None = None
    prune: bool = True


def _usual_experiment() -> str | None:
    # mlflow.set_experiment sets the second too.
    is_chosen = os.environ.get("MLFLOW_EXPERIMENT_NAME") or os.environ.get("MLFLOW_EXPERIMENT_ID")
    return None if is_chosen else "csopt"


@dataclass
class TrackingSpec:
    enabled: bool = True
    uri: str | None = None
    experiment: str | None = field(default_factory=_usual_experiment)
    """None stands for the one that is chosen in MLflow."""
    models: str = "all"
    name: str | None = None
    keep_rows: bool = False


@dataclass
class DecideSpec:
    capacity: int | None = None
    per: Any = None
    decision: Any = None
    priors: Any = None
    min_precision: float | None = None
    min_recall: float | None = None
    confidence: float | None = None
    share: float | None = None
    explore: float | None = None
    seed: int | None = None

    def given(self) -> dict[str, Any]:
        """The keys that are set. They are config keys, so their names are fixed."""
        return {key: value for key, value in vars(self).items() if value is not None}

    def overlaid(self, other: "DecideSpec") -> "DecideSpec":
        """These settings, with each key that is given in its place."""
        return replace(self, **other.given())


@dataclass
class BaselineSpec:
    decision: Any = None
    score: Any = None
    meanings: Any = None


@dataclass
class ReportSpec:
    by: Any = None
    volume: float | None = None
    favourable: Any = None


@dataclass
class ReasonsSpec:
    codes: str | None = None
    exclude: Any = None


@dataclass
class RunSpec:
    dataset: DatasetSpec = field(default_factory=DatasetSpec)
    events: dict[str, EventsSpec] = field(default_factory=dict)
    costs: CostsSpec = field(default_factory=CostsSpec)
    task: TaskSpec = field(default_factory=TaskSpec)
    backend: ComponentSpec = field(default_factory=ComponentSpec)
    loss: ComponentSpec = field(default_factory=ComponentSpec)
    features: ComponentSpec = field(default_factory=ComponentSpec)
    strategy: ComponentSpec = field(default_factory=ComponentSpec)
    search: SearchSpec = field(default_factory=SearchSpec)
    tracking: TrackingSpec = field(default_factory=TrackingSpec)
    decide: DecideSpec = field(default_factory=DecideSpec)
    baseline: BaselineSpec = field(default_factory=BaselineSpec)
    report: ReportSpec = field(default_factory=ReportSpec)
    reasons: ReasonsSpec = field(default_factory=ReasonsSpec)
    seed: int = 0
    output: str | None = None


def is_number(value: Any) -> bool:
    """Whether a setting is a finite number; a truth value is none."""
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
