"""A run's chosen settings, made ready to be trained on other rows."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.notes import Notes
from csopt._base.records import Candidate
from csopt._base.result import Result
from csopt._base.spec import BaselineSpec, DatasetSpec, RunSpec
from csopt._base.states import from_state
from csopt._base.wording import amount, counted, decimals_for
from csopt._data.io.cells import find_name
from csopt._data.loading.labelled import read_labelled
from csopt._data.loading.run_data import RunData
from csopt._data.loading.stacked import Stacked
from csopt._data.table.columns import Text
from csopt._data.table.repeats import TrainedRows
from csopt._data.table.schema import Schema
from csopt._evidence.results.reading import read_json, read_result
from csopt._evidence.verdict import interval_in_words
from csopt._model.model import DecisionModel
from csopt._model.saved import load
from csopt._search.plan import ChosenSettings, Plan
from csopt._search.teacher import Teacher
from csopt.protocols import Array

_FOLDS, _MOST_ROWS_FOR_FOLDS = 3, 60_000
"""A search needs more folds to tell trials apart, and on more rows a hold-out serves."""
_NEW_ROLES = ("time", "propensity")
"""Those that a run need not have had."""


@dataclass(frozen=True)
class Refitting:
    """What a run that repeats another's settings has in place of a search."""

    parent: Path
    model: DecisionModel
    result: Result
    """The parent's, as is `model`."""
    chosen: ChosenSettings
    spec: RunSpec
    files: Sequence[Path]
    rows: Stacked | None
    """None for a LIBSVM file, which is read as it stands."""
    notes: Notes
    history: str | None
    """For a model that uses the past: its rows, if not those of `files`."""

    @classmethod
    def of(cls, parent: Path, files: Sequence[Path], spec: RunSpec, history: str | None) -> Self:
        """`spec` has the parent's settings, and whatever the user has changed."""
        result, model, notes = read_result(parent), load(parent), Notes()
        if history and not (model.schema.history and model.schema.history.summaries):
            raise CsoptError(f"{parent} does not use the past. Leave out --history.")
        schema, rows = model.schema.without_summaries(), None
        if schema.sparse_width is None:
            spec = replace(spec, dataset=_with_roles(spec.dataset, schema))
            roles = [getattr(spec.dataset, role) for role in _NEW_ROLES]
            named = [str(name) for name in roles if name not in (None, "none")]
            needed = [*schema.roles.values(), *model.pricing.named, *named]
            needed += schema.history.entity if schema.history else ()
            rows = Stacked(files, schema, spec.dataset, needed, notes)
            spec = _with_columns(spec, model, rows, notes)
        elif files[1:]:
            raise CsoptError("A run on LIBSVM is refitted on one file. Join them, as `cat` does.")
        dataset = replace(spec.dataset, path=None if files[1:] else str(files[0]))
        # In new rows the other class may be the rarer, and so be guessed.
        if dataset.positive is None and model.target.positive is not None:
            dataset.positive = model.classes[model.target.positive]
        dataset.name = dataset.name or result["data"]["name"]
        spec = replace(spec, dataset=dataset)
        return cls(
            parent, model, result, _chosen(parent, model, result), spec, files, rows, notes, history
        )

    @property
    def parent_run_id(self) -> str | None:
        return (self.result.get("mlflow") or {}).get("run_id")

    @property
    def tags(self) -> dict[str, Any]:
        """MLflow's own tag for a parent would list this run among that one's trials."""
        return {"csopt.refit_of": self.parent_run_id or str(self.parent.absolute())}

    def applied_to(self, data: RunData, plan: Plan) -> tuple[RunData, Plan]:
        doubts, notes = self._doubts(data), Notes()
        notes.include(self.notes)
        notes.include(data.notes)
        for doubt in doubts:
            notes.warn(doubt)
        identity = {**plan.identity, "refitted settings": _digest(self.chosen)}
        batch = plan.batch
        if batch is None and plan.decide.per is None:
            # A capacity is still meant for as many rows as the search took it to be.
            batch = self.section()["n_test"] or None
        search = plan.search
        if search.folds is None and len(data.train.rows) <= _MOST_ROWS_FOR_FOLDS:
            search = replace(search, folds=_FOLDS)
        plan = replace(plan, identity=identity, batch=batch, search=search).repeating(self.chosen)
        return replace(data, notes=notes, doubts=data.doubts + doubts), plan

    def section(self) -> dict[str, Any]:
        """The result's `refit`."""
        return {
            "parent": str(self.parent.absolute()),
            "parent_run_id": self.parent_run_id,
            "files": [str(file.absolute()) for file in self.files],
            "n_test": (self.result.get("refit") or self.result["data"]).get("n_test"),
        }

    def seen_by_parent(self, file: Any) -> Array:
        """For each labelled row, whether the parent is known to have been trained on it."""
        trained, model = TrainedRows.beside(self.parent), self.model
        schema = model.schema.without_summaries()
        rows = read_labelled(file, schema, model.target, model.pricing, Notes())[0]
        return trained.among(rows) if trained else np.zeros(len(rows), bool)

    def _doubts(self, data: RunData) -> list[str]:
        """Rows that chose the settings are no fair test of them."""
        if data.test is None:
            return []
        seen = self.seen_by_parent(self.spec.dataset.test_path or self.rows or self.files[0])
        if self.spec.dataset.test_path is None:
            seen = np.delete(seen, data.trained.places)
        doubt = (
            f"{counted(int(seen.sum()), 'test row')} helped to choose these settings, so the test "
            "flatters the model a little. Test it on rows that neither run has seen."
        )
        return [doubt] if seen.any() else []

    def evidence_in_words(self, result: Result) -> list[str]:
        """What is known of a model that has learned from every row."""
        goal, name = self.model.goal, self.parent.absolute().name
        score = goal.in_words(amount(result["best"][goal.scale.cv_key]))
        sentences = [
            f"This model has the settings of {name} and learned from all "
            f"{result['data']['n_train']:,} rows, so it has no test of its own.",
            f"In validation ({result['search']['validation']}) it {score}. That is a little "
            "flattering, since those rows set its calibration and limits, and any that the search "
            "saw chose its settings.",
        ]
        if test := self.result.get("test"):
            tested = test[goal.scale.key]
            interval = interval_in_words(test["interval"], decimals_for(tested, 3))
            sentences.append(
                f"On its own {counted(test['n_rows'], 'test row')}, {name} "
                f"{goal.in_words(amount(tested), interval)}."
            )
        return [*sentences, "`csopt compare` judges the two on later rows."]


def _digest(chosen: ChosenSettings) -> str:
    return hashlib.sha256(repr(chosen).encode()).hexdigest()[:12]


def _chosen(parent: Path, model: DecisionModel, result: Result) -> ChosenSettings:
    """From the trials, since a model's parts also fix the rounds that suited the old rows."""
    trials = {trial["number"]: trial["candidate"] for trial in read_json(parent / "trials.json")}
    # A blend gains from its different backends, so only the largest part of each is trained.
    by_share = sorted(model.parts, key=lambda part: part.share)
    leaders = {part.backend: part.trial for part in by_share}.values()
    numbers = [result["best"]["trial"] if trial is None else trial for trial in leaders]
    # Or a blend would lose a few parts at every refit.
    numbers = list(trials) if "refit" in result else numbers
    teacher = Teacher.kept_in(parent)
    own = tuple(from_state(Candidate, trials[number]) for number in dict.fromkeys(numbers))
    return ChosenSettings(own, teacher.candidates if teacher else ())


def _with_roles(options: DatasetSpec, schema: Schema) -> DatasetSpec:
    """Each by its name in the training file, also where the run found it for itself."""
    named = {role: getattr(options, role) for role in _NEW_ROLES}
    given: dict[str, Any] = {
        role: find_name(x, schema.file_columns) or x for role, x in named.items() if x
    }
    own: dict[str, Any] = {
        role: name for role, name in schema.roles.items() if hasattr(options, role)
    }
    return replace(options, **{**given, **own})


def _codes_of(schema: Schema, asked: Any) -> Any:
    """A code stays one, even if these rows have too few of it to show that."""
    guessed = {x.name: [*map(x.in_words, x.special)] for x in schema.number_columns.values()}
    guessed = {name: codes for name, codes in guessed.items() if codes and name in schema.columns}
    return guessed | dict(asked or {}) if guessed else asked


def _with_columns(spec: RunSpec, model: DecisionModel, rows: Stacked, notes: Notes) -> RunSpec:
    """Settings under which each column has the part that it had, whatever these rows suggest."""
    schema, options = model.schema.without_summaries(), spec.dataset
    used = {
        options.time,
        options.propensity,
        *schema.columns,
        *schema.roles.values(),
        *model.pricing.named,
    }
    dropped = [name for name in rows.names if name not in used]
    dropped += [options.time] * (options.time in rows.names and options.time not in schema.columns)
    texts = [column for column in schema.features if isinstance(column, Text)]
    dataset = replace(
        options,
        drop=dropped or None,
        categorical=[column.name for column in texts if not column.prose] or None,
        text=[column.name for column in texts if column.prose] or None,
        special=_codes_of(schema, options.special),
        day_first=rows.day_first if options.day_first is None else options.day_first,
    )
    spec, lacking = replace(spec, dataset=dataset), sorted(rows.lacking)
    if absent := find_name(spec.baseline.decision or spec.baseline.score or "", lacking):
        notes.warn(f"Today's rule is left out, since a file lacks {absent!r}.")
        spec.baseline = BaselineSpec()
    return spec
