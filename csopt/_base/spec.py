"""The typed description of a run. Its fields are the config keys.

Their docstrings are the manual's reference, through `scripts/write_reference.py`.
"""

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
    """The name in folders, reports and MLflow; the file's by default."""
    path: str | None = None
    """The table to learn from."""
    target: Any = None
    """The label's column, or its position from 0; the last by default."""
    positive: Any = None
    """The positive label, or a list of them. The rest are the negative class."""
    test_path: str | None = None
    """A file of test rows."""
    test_size: float = 0.25
    """The share of rows kept for the test. With 0, all rows train."""
    test_from: Any = None
    """The date at which the test period starts, with `dataset.time`."""
    group: Any = None
    """A column whose equal values stay on one side of every split. `none` seeks no such key."""
    time: Any = None
    """A column that orders the splits, so that the past predicts the future. `none` splits at
    random."""
    entity: Any = None
    """The columns that say whose past counts, such as a customer."""
    label_delay: Any = None
    """When a label became known: `30d`, `12h`, `45min` or `2w` after its row's time, a number if
    times are numbers, or a column of moments."""
    weight: Any = None
    """A column of row weights."""
    propensity: Any = None
    """A column with the probability of the decision that each row got."""
    drop: Any = None
    """Columns to ignore."""
    keep: Any = None
    """Columns to use as features although they have another role."""
    categorical: Any = None
    """Columns to read as categories."""
    text: Any = None
    """Columns to read as prose."""
    min_text_rows: int = 5
    """A model holds a text only if this many training rows share it."""
    monotone: Any = None
    """`{COL:1}` or `{COL:-1}`: the risk never falls, or never rises, as the column rises."""
    special: Any = None
    """`{COL:[-1,9999]}`: codes that are no quantity. `none` stops csopt guessing them."""
    outcome: Any = None
    """Cost columns that are known only after the decision."""
    header: bool | None = None
    """Whether the first row holds names."""
    skip_rows: int | None = None
    """The number of lines above the table, if they look like a table or exceed 100."""
    separator: str | None = None
    """A character, or `comma`, `semicolon`, `tab`, `pipe` or `space`."""
    encoding: str | None = None
    """The encoding of a file that is not Unicode, such as `cp1250`."""
    sheet: Any = None
    """A workbook's sheet, by name or position."""
    decimal: str | None = None
    """`point` or `comma`. In a comma-separated file the point is assumed."""
    day_first: bool | None = None
    """Whether `01/02/2024` is 1 February. With points in place of slashes, that is assumed."""
    case_sensitive: bool = False
    """Whether `a` and `A` are different labels, categories or groups, and `1.1` and `1.10`
    different labels or groups."""
    order: Any = None
    """The classes' order, for a measure that needs one."""


@dataclass
class LaterRows(DatasetSpec):
    """How to read a later file, and the `Past` that is given with it."""

    past: Any = None


@dataclass
class EventsSpec:
    path: str | None = None
    """A table of events."""
    time: Any = None
    """Its column for when an event became known, if not named as `dataset.time` is."""
    entity: Any = None
    """Its column for the first entity, if that has another name there."""


@dataclass
class CostsSpec:
    fn: Any = None
    """The cost of a miss: a number, a column or a formula."""
    fp: Any = None
    """The cost of a false alarm."""
    tp: Any = None
    """The cost of a positive row that is rightly flagged; 0 by default."""
    tn: Any = None
    """The cost of a negative row that is rightly passed; 0 by default."""
    matrix: Any = None
    """All the costs, as `[true][decision]`."""
    path: str | None = None
    """A file with that matrix."""


@dataclass
class TaskSpec:
    name: str = "cost"
    """What `task=NAME` sets."""
    beta: float = 1.0
    """The β of the F-measure. Above 1 it favours recall."""
    epsilon: float | None = None
    """The ε that the bounds on F assume, in weighted errors."""
    background: Any = None
    """The class that micro-F leaves out; the largest by default."""
    metric: str | None = None
    """The measure of `task=metric`; `macro_f1` by default."""
    at_recall: float | None = None
    """The least recall, with `task.metric=precision`."""
    at_precision: float | None = None
    """The least precision, with `task.metric=recall`."""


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
    """The total of trials, pruned and failed ones included; 40 unless there is a timeout."""
    timeout: float | None = None
    """Seconds for the search."""
    n_jobs: int | None = None
    """The cores to use; by default all that the process may."""
    storage: str | None = None
    """A database URL, through which several machines share a search."""
    study: str = "csopt"
    """The search's name in that database."""
    scheduler: str | None = None
    """The address of a Dask scheduler that runs the trials."""
    folds: int | None = None
    """The folds of cross-validation. 1 is a hold-out."""
    repeats: int | None = None
    """How often the cross-validation is repeated."""
    prune: bool = True
    """Whether poor trials stop after their first folds."""


def _usual_experiment() -> str | None:
    # mlflow.set_experiment sets the second too.
    is_chosen = os.environ.get("MLFLOW_EXPERIMENT_NAME") or os.environ.get("MLFLOW_EXPERIMENT_ID")
    return None if is_chosen else "csopt"


@dataclass
class TrackingSpec:
    enabled: bool = True
    """Whether to log to MLflow."""
    uri: str | None = None
    """A server, a database URL, or a path that ends in `.db`."""
    experiment: str | None = field(default_factory=_usual_experiment)
    """The experiment. By default it is the one chosen in MLflow, or else `csopt`."""
    models: str = "all"
    """Which trials' models to log: `all`, `improving`, `best` or `none`. The final model is always
    logged."""
    name: str | None = None
    """The name of the search's run."""
    keep_rows: bool = False
    """Whether the logged model holds its training rows' labels and costs."""


@dataclass
class DecideSpec:
    capacity: int | None = None
    """The most rows of one batch that may get the limited decision."""
    per: Any = None
    """A column, for each of whose values the capacity holds."""
    decision: Any = None
    """The decision that a share, a capacity or a floor is about."""
    priors: Any = None
    """A new class balance: the positive class's share, `{label:share}`, `estimate` or
    `training`."""
    min_precision: float | None = None
    """A floor on precision."""
    min_recall: float | None = None
    """A floor on recall."""
    confidence: float | None = None
    """How surely a floor must hold; 0.95 by default."""
    share: float | None = None
    """The long-run share of rows that may get the limited decision."""
    explore: float | None = None
    """The share of rows that get another decision by chance."""
    seed: int | None = None
    """The seed of those draws; 0 by default."""

    def given(self) -> dict[str, Any]:
        """The keys that are set. They are config keys, so their names are fixed."""
        return {key: value for key, value in vars(self).items() if value is not None}

    def overlaid(self, other: "DecideSpec") -> "DecideSpec":
        """These settings, with each key that is given in its place."""
        return replace(self, **other.given())


@dataclass
class BaselineSpec:
    decision: Any = None
    """A column with the decision that today's rule gave each row."""
    score: Any = None
    """A column with today's score, which may rise or fall with the risk."""
    meanings: Any = None
    """The decisions that the values of `baseline.decision` stand for: `{approve:good}`."""


@dataclass
class ReportSpec:
    by: Any = None
    """Columns to slice the test rows by."""
    volume: float | None = None
    """Rows a year, to turn a saving a row into a total."""
    favourable: Any = None
    """The decision that impact ratios are about; by default the one that suits the negative
    class."""


@dataclass
class ReasonsSpec:
    codes: str | None = None
    """A table of `column`, `code` and `text`, which words the reasons."""
    exclude: Any = None
    """Columns that are never named as a reason."""


@dataclass
class RunSpec:
    dataset: DatasetSpec = field(default_factory=DatasetSpec)
    events: dict[str, EventsSpec] = field(default_factory=dict)
    costs: CostsSpec = field(default_factory=CostsSpec)
    task: TaskSpec = field(default_factory=TaskSpec)
    backend: ComponentSpec = field(default_factory=ComponentSpec)
    """The family of learners, or a list of them to blend."""
    loss: ComponentSpec = field(default_factory=ComponentSpec)
    """The loss that they train with."""
    features: ComponentSpec = field(default_factory=ComponentSpec)
    """The feature steps to try."""
    strategy: ComponentSpec = field(default_factory=ComponentSpec)
    """How `task=fmeasure` searches its costs."""
    search: SearchSpec = field(default_factory=SearchSpec)
    tracking: TrackingSpec = field(default_factory=TrackingSpec)
    decide: DecideSpec = field(default_factory=DecideSpec)
    baseline: BaselineSpec = field(default_factory=BaselineSpec)
    report: ReportSpec = field(default_factory=ReportSpec)
    reasons: ReasonsSpec = field(default_factory=ReasonsSpec)
    seed: int = 0
    """The seed of the splits, the search and the fits."""
    output: str | None = None
    """The run's folder; by default a new one in `runs/`. Repeating a command with it resumes."""


def is_number(value: Any) -> bool:
    """Whether a setting is a finite number; a truth value is none."""
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
