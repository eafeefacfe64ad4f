"""What a run finds, as `result.json` holds it and `csopt.run` returns it.

These are plain dicts whose keys and values mypy checks. A key may be absent: each stage of a run
gives its own sections, and an earlier release wrote fewer. Their docstrings are the manual's
reference, through `scripts/write_reference.py`.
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
    """The table's name."""
    n_rows: int
    """Its labelled rows."""
    n_features: int
    """The columns that the model reads."""
    classes: list[Label]
    """The classes, in the order of all matrices and probabilities."""
    class_counts: list[int]
    """The rows of each."""
    positive: Label | None
    """The positive class, or null."""
    n_train: int
    """The training rows."""
    n_test: int
    """The test rows."""
    fingerprint: str
    """A digest of the data."""
    split: str
    """How the test rows were chosen, in words."""
    time: str | None
    """The column that the rows were split by, or null."""
    target: str
    """The label's column."""
    labels_fingerprint: str
    """A digest that runs on different columns of one table share."""
    test_fingerprint: str | None
    """A digest of the test rows."""


class Searched(TypedDict, total=False):
    n_trials: int
    """All the trials."""
    n_complete: int
    """Those that ran every fold."""
    n_pruned: int
    """Those that were stopped for being behind."""
    n_failed: int
    """Those that failed."""
    seconds: float
    """The search's time."""
    validation: str
    """The folds, in words."""


class Chosen(TypedDict, total=False):
    """The best trial, or a part of the blend."""

    trial: int
    """Its number."""
    backend: str
    """Its backend."""
    loss: str
    """Its loss."""
    params: dict[str, Any]
    """The params of both."""
    features: str
    """Its feature step."""
    share: float
    """Its share of the blend."""
    value: float
    """The smoothed score that the search minimises."""
    t: float
    """The t that an F-measure's model decides by."""
    cv_cost: float
    """The cost a row in validation."""
    cv_f_measure: float
    """The F-measure in validation."""
    cv_score: float
    """Any other measure in validation."""


class Scored(TypedDict, total=False):
    """Of the first three, each goal has one: its `Scale.key`."""

    mean_cost: float
    """The cost a row, under `task=cost`."""
    f_measure: float
    """The F-measure, under `task=fmeasure`."""
    score: float
    """The measure, under `task=metric`."""
    precision: float | None
    """The precision, if a class is positive."""
    recall: float | None
    """The recall, likewise."""


class Test(Scored, total=False):
    n_rows: int
    """The rows that were scored."""
    interval: Interval
    """The score's interval."""
    log_loss: float
    """The log loss of the probabilities."""
    confusion: Section
    """The matrices `counts` and `cost`."""
    metric: str
    """The measure's name."""
    lower_bound: float
    """A one-sided 95% bound on F or Jaccard, for new rows."""
    floor: Section
    """The `value` held by `task.at_recall` or `task.at_precision`, and whether it was `met`."""
    without_repeats: Section
    """The figures without the rows that repeat training rows."""


class Comparison(Scored, total=False):
    """A baseline's score, and what the model saves against it."""

    description: str
    """The baseline in words."""
    saving: float
    """What the model saves a row, or gains in a measure. It is above 0 if the model is better."""
    saving_interval: Interval
    """Its paired interval."""
    saving_range: Interval
    """The least and the most that it can be, if outcomes are hidden."""
    n_unknown: int
    """The rows without an outcome on which the two differ."""
    effective_rows: float
    """What the explored rows on which they differ are worth."""
    saving_per_year: float
    """The saving times `report.volume`."""
    saving_per_year_interval: Interval
    """Its interval."""
    significant: bool
    """Whether the difference is more than noise."""
    in_doubt: bool
    """Whether a gain cleared the noise but cannot be trusted."""
    decision: Label
    """The decision of `constant`."""
    best_on_these_rows: "Comparison | None"
    """The comparison with another constant, if that does better on the test rows."""
    swap_set: list[Section]
    """For each pair of differing decisions of the `incumbent` and the `model`: the rows by class,
    and what either pays."""


class Result(TypedDict, total=False):
    # Known before the search
    format_version: int
    """The version of this format, 1."""
    csopt_version: str
    """The release that wrote it."""
    command: str
    """The command, without passwords."""
    seed: int
    """The run's seed."""
    output: str
    """The run's folder."""
    task: Section
    """The task's `name` and `beta`."""
    goal: Section
    """What the search optimised."""
    data: Data
    """The table and its split."""
    costs: Section
    """`classes`, `decisions`, `matrix`, `words`, and any `formulas` and `outcome`."""
    decide: Section
    """The `decide` keys."""
    baseline: Section
    """The `baseline` keys."""
    report: Section
    """The `report` keys."""
    notes: list[Any]
    """Each has a `text`, and a `kind`: `repair`, `warning` or `hint`."""
    reasons: Section
    """The `table` of reason codes, and the `excluded` columns."""
    scale: Any
    """`backend.scale`, as it was given."""
    refit: Section
    """A refit's `parent`, `parent_run_id` and `files`, and the search's `n_test`."""
    # From the search
    search: Searched
    """The size of the search."""
    interrupted: bool
    """Whether Ctrl-C cut it short."""
    best: Chosen
    """The best single trial."""
    blend: list[Chosen]
    """The trials in the final model."""
    losses: Section | None
    """For the best `backend` and `features`: the values of R `tried`, the best `R`, and the
    smoothed scores of `bregman` and `cross_entropy`."""
    bound: Section
    """The bound on F: its `value`, the F `reached`, `advice`, a `note`, the `t` of training, and
    the `steps`."""
    cost_search: Section
    """The `steps` of a measure's search over costs."""
    by_size: Section
    """A small model's validation `score` at each `size`, under `points`, and its `teacher`'s."""
    monotone: Section
    """The monotone `columns`, and the backends that `sat_out`."""
    scorecard: Section
    """A scorecard's `base`, `bins`, `scale`, `cutoffs`, `totals` and `notes`, and its conditions as
    `rows`."""
    scorecard_table: Section
    """Its `bins` and `cutoffs`, with their shares and rates in the training rows."""
    importance: dict[str, dict[str, float]]
    """The importance of the `params`, the `features` and the `generated` features."""
    effects: list[Section]
    """The mean probabilities along each leading column."""
    # From the test rows
    test: Test | None
    """The model on the test rows, or null without any."""
    baselines: dict[str, Comparison]
    """Each baseline on the same rows, by name."""
    slices: list[Section]
    """The figures for each slice of those rows."""
    keys: Section | None
    """Null, or a repeating key's `column`, and the `savings` for known and new ones `against` a
    baseline."""
    verdict: list[str]
    """What the test shows, as sentences."""
    doubts: list[str]
    """Why a saving may be false."""
    evidence_rows: Literal["test", "validation"]
    """Whether the charts show `test` or `validation` rows."""
    n_trained_on: int
    """The rows that `csopt evaluate` left out because they trained the model."""
    # Where it went
    mlflow: dict[str, str | None]
    """`tracking_uri`, `run_id`, `model_uri` and `url`."""
    elsewhere: str
    """Where the result is, if another worker of a shared search wrote it."""
