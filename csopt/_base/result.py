"""What a run finds, as `result.json` holds it and `csopt.run` returns it.

These are plain dicts whose keys and values mypy checks. A key may be absent: each stage of a run
gives its own sections, and an earlier release wrote fewer.
"""

from typing import Any, Literal, TypeAlias, TypedDict

from csopt._base.math.labels import Label

ScoreKey: TypeAlias = Literal["mean_cost", "f_measure", "score"]
CvKey: TypeAlias = Literal["cv_cost", "cv_f_measure", "cv_score"]
Interval: TypeAlias = list[float] | None
Section: TypeAlias = dict[str, Any]
"""One whose keys belong to a goal, a backend or the config."""


class Data(TypedDict):
    name: str
    n_rows: int
    n_features: int
    classes: list[Label]
    class_counts: list[int]
    positive: Label | None
    n_train: int
    n_test: int
    fingerprint: str
    split: str
    time: str | None
    target: str
    labels_fingerprint: str
    test_fingerprint: str | None


class Searched(TypedDict, total=False):
    n_trials: int
    n_complete: int
    n_pruned: int
    n_failed: int
    seconds: float
    validation: str


class Chosen(TypedDict, total=False):
    """The best trial, or a part of the blend."""

    trial: int
    backend: str
    loss: str
    params: dict[str, Any]
    features: str
    share: float
    value: float
    t: float
    cv_cost: float
    cv_f_measure: float
    cv_score: float


class Scored(TypedDict, total=False):
    """Of the first three, each goal has one: its `Scale.key`."""

    mean_cost: float
    f_measure: float
    score: float
    precision: float | None
    recall: float | None


class Test(Scored, total=False):
    n_rows: int
    interval: Interval
    log_loss: float
    confusion: Section
    metric: str
    lower_bound: float
    floor: Section
    without_repeats: Section


class Comparison(Scored, total=False):
    """A baseline's score, and what the model saves against it."""

    description: str
    saving: float
    saving_interval: Interval
    saving_range: Interval
    """What is possible, if the two differ on `n_unknown` rows without an outcome."""
    n_unknown: int
    effective_rows: float
    saving_per_year: float
    saving_per_year_interval: Interval
    significant: bool
    in_doubt: bool
    decision: Label
    best_on_these_rows: "Comparison | None"
    swap_set: list[Section]


class Result(TypedDict, total=False):
    # Known before the search
    format_version: int
    csopt_version: str
    command: str
    seed: int
    output: str
    task: Section
    goal: Section
    data: Data
    costs: Section
    decide: Section
    baseline: Section
    report: Section
    notes: list[Any]
    reasons: Section
    scale: Any
    """`backend.scale`, as it was given."""
    refit: Section
    # From the search
    search: Searched
    interrupted: bool
    best: Chosen
    blend: list[Chosen]
    losses: Section | None
    bound: Section
    cost_search: Section
    by_size: Section
    monotone: Section
    scorecard: Section
    scorecard_table: Section
    importance: dict[str, dict[str, float]]
    effects: list[Section]
    # From the test rows
    test: Test | None
    baselines: dict[str, Comparison]
    slices: list[Section]
    keys: Section | None
    verdict: list[str]
    doubts: list[str]
    evidence_rows: Literal["test", "validation"]
    n_trained_on: int
    # Where it went
    mlflow: dict[str, str | None]
    elsewhere: str
