"""A challenger against the champion, on rows that neither was trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from csopt._base.errors import CsoptError, listing
from csopt._base.math.labels import find_label
from csopt._base.notes import Notes
from csopt._base.spec import CostsSpec, DatasetSpec, DecideSpec, LaterRows, ReportSpec
from csopt._base.wording import counted
from csopt._data.costs.costs import Costs
from csopt._data.loading.labelled import NO_LABEL, read_labelled
from csopt._data.table.dataset import Dataset
from csopt._data.table.repeats import TrainedRows
from csopt._decide.goals.cost import LeastCost
from csopt._evidence.comparison import slices_of, with_unlabelled
from csopt._evidence.doubts import absent_classes
from csopt._evidence.paired import Bootstrap, PairedComparison
from csopt._evidence.slices import Everyone, failures_in_words
from csopt._evidence.today import per_year, swap_set
from csopt._evidence.unknown_outcomes import (
    has_every_outcome,
    saving_on_all_rows,
    unknowns_in_words,
)
from csopt._evidence.verdict import comparison_in_words
from csopt._model.applying import repriced
from csopt._model.model import DecisionModel
from csopt._model.saved import load
from csopt._runs.prediction import worded
from csopt.protocols import Array

_OLD = "the old model"
_OUTCOMES = {
    "new": "The new model wins: use it.",
    "old": "The old model wins: keep it.",
    "neither": "Neither model wins on these rows: keep the old one for now.",
}


@dataclass(frozen=True)
class Contender:
    """A model, and a file's rows as it reads them."""

    model: DecisionModel
    changed: Costs | None
    """Costs in place of its own."""
    decide: DecideSpec
    rows: Dataset
    unlabelled: Dataset | None

    @classmethod
    def reading(
        cls,
        model: DecisionModel,
        file: Any,
        notes: Notes,
        *,
        costs: CostsSpec | None = None,
        decide: DecideSpec | None = None,
        dataset: DatasetSpec | None = None,
        by: Sequence[str] = (),
    ) -> Self:
        changed, decide = repriced(model, costs, notes), decide or DecideSpec()
        per = model.limits.overlaid(decide).per
        asked = dict.fromkeys([*by, *([] if per is None else [str(per)])], True)
        table = changed or model.pricing
        parts = read_labelled(file, model.schema, model.target, table, notes, dataset, asked)
        return cls(model, changed, decide, *parts)

    @property
    def table(self) -> Costs:
        return self.changed or self.model.pricing

    def decided(self) -> Everyone:
        """All its rows as one batch, within its limits."""
        model, parts = self.model, [part for part in (self.rows, self.unlabelled) if part]
        per, groups = model.limits.overlaid(self.decide).per, None
        if per is not None:
            groups = np.concatenate([model.schema.groups(part.beside, per) for part in parts])
        return with_unlabelled(model, parts, groups, self.changed, self.decide)

    def numbered_as_in(self, table: Costs, decisions: Array) -> Array:
        """Its decisions, by their places among another model's."""
        own = self.table
        if [find_label(name, table.classes) for name in own.classes] != [
            *range(len(table.classes))
        ]:
            raise CsoptError(
                f"One model has the classes {listing(own.classes)} and the other "
                f"{listing(table.classes)}, so they cannot be compared."
            )
        places = [find_label(name, table.decisions) for name in own.decisions]
        if unpriced := [own.decisions[at] for at in np.unique(decisions) if places[at] is None]:
            raise CsoptError(
                f"The old model decides {listing(unpriced)}, which has no price in the new one's "
                "costs. Give costs.* for both."
            )
        return np.array([place or 0 for place in places])[decisions]


def compare(
    old_dir: Path,
    new_dir: Path,
    path: Path,
    *,
    report: ReportSpec,
    dataset: DatasetSpec,
    **settings: Any,
) -> dict[str, Any]:
    """Each model decides as it would in use, and both pay the new one's costs."""
    notes, by, folders = Notes(), report.by or (), {"old": old_dir, "new": new_dir}
    models = load(old_dir), load(new_dir)
    options = _for_each(models, dataset)
    old = Contender.reading(models[0], path, Notes(), dataset=options[0], **settings)
    new = Contender.reading(models[1], path, notes, dataset=options[1], by=by, **settings)
    old.numbered_as_in(new.table, np.empty(0, int))
    if not np.array_equal(old.rows.labels, new.rows.labels):
        raise CsoptError("The two models read different labels from this file. Compare like runs.")
    if any(one.rows.n_unlabelled and not one.unlabelled for one in (old, new)):
        raise CsoptError(
            f"Some rows of {path} without a label cannot be decided: try `csopt predict`."
        )
    if new.model.goal.uses_costs and old.table.by_label() != new.table.by_label():
        notes.warn("The models have different costs. Each decides by its own; both pay the new.")
    seen = _trained_on(old, old_dir, notes) | _trained_on(new, new_dir, notes)
    if seen.all():
        raise CsoptError(
            f"One model or the other was trained on every labelled row of {path}. Give rows that "
            "neither has seen."
        )
    if seen.any():
        notes.warn(f"Left out {counted(int(seen.sum()), 'row')} that a model was trained on.")
        old, new = _without(seen, old, new)
    said = [note for note in worded(notes, []) if NO_LABEL not in note]
    heading = {"file": path.name, "n_trained_on": int(seen.sum()), "notes": said}
    return _evidence(old, new, folders, report) | heading


def _for_each(models: Sequence[DecisionModel], options: DatasetSpec) -> list[DatasetSpec]:
    """Each model gets only those tables of the past that it uses."""
    used = [x.tables if (x := one.schema.history) and x.summaries else {} for one in models]
    if not (isinstance(options, LaterRows) and any(used)):
        return [options] * len(models)
    past = options.past
    own = [{name: past.events[name] for name in past.events if name in tables} for tables in used]
    return [
        replace(options, past=replace(past, events=events) if tables else None)
        for tables, events in zip(used, own, strict=True)
    ]


def _trained_on(contender: Contender, folder: Path, notes: Notes) -> Array:
    rows, schema = contender.rows, contender.model.schema
    if trained := TrainedRows.beside(folder):
        return trained.among(rows)
    lacks = f"{folder} has no rows.npz to know its training rows by"
    if not schema.period:
        notes.warn(f"{lacks}, so all are taken to be new to it.")
        return np.zeros(len(rows), bool)
    notes.warn(f"{lacks}, so all of its training period is left out.")
    return rows.features[schema.roles["time"]].between(*schema.period).to_numpy()


def _without(seen: Array, old: Contender, new: Contender) -> tuple[Contender, Contender]:
    """The rows without a label that arose among the training rows go with them."""
    rows, others = new.rows, new.unlabelled
    kept = np.empty(0, int)
    if others and rows.times is not None and others.times is not None:
        order = np.argsort(rows.times, kind="stable")
        nearest = np.searchsorted(rows.times[order], others.times).clip(max=len(rows) - 1)
        kept = np.flatnonzero(~seen[order][nearest])
    elif others and rows.beside is not None:
        nearest = np.searchsorted(rows.beside.index, others.beside.index).clip(max=len(rows) - 1)
        kept = np.flatnonzero(~seen[nearest])

    def rest(one: Contender) -> Contender:
        unlabelled = one.unlabelled.take(kept) if one.unlabelled and len(kept) else None
        return replace(one, rows=one.rows.take(np.flatnonzero(~seen)), unlabelled=unlabelled)

    return rest(old), rest(new)


def _evidence(
    old: Contender, new: Contender, folders: Mapping[str, Path], report: ReportSpec
) -> dict[str, Any]:
    model, table, n_rows = new.model, new.table, len(new.rows)
    goal = LeastCost() if new.changed else model.goal
    rows = new.rows if goal.uses_costs else replace(new.rows, costs=table.bind())
    theirs, everyone = old.decided(), new.decided()
    before = old.numbered_as_in(table, theirs.decisions)
    paired = PairedComparison(goal, rows, everyone.decisions[:n_rows], Bootstrap(rows, 0))
    found = paired.against(before[:n_rows])
    if new.unlabelled:
        even_handed = replace(everyone, proba=(everyone.proba + theirs.proba) / 2)
        found |= saving_on_all_rows(paired, even_handed, before)
    doubts = absent_classes(rows, table.classes, "rows")
    found["in_doubt"] = bool(doubts) and found["significant"]
    found["significant"] &= not doubts
    is_point = not found.get("n_unknown")
    if report.volume and goal.uses_costs and is_point:
        found |= per_year(found, report.volume)
    winner = "neither" if not found["significant"] else "new" if found["saving"] > 0 else "old"
    rival = {"incumbent": before[:n_rows]} if has_every_outcome(found) else {}
    slices = slices_of(model, table, paired, everyone, rival, {}, report, 0, _OLD)
    scores = {"old": replace(paired, decisions=before[:n_rows]).own(), "new": paired.own()}
    verdict = [_OUTCOMES[winner]]
    if is_point:
        sentence = comparison_in_words(_OLD, found, goal.scale, subject="the new one", yearly=True)
        verdict.append(sentence)
    verdict += unknowns_in_words(found, "The new model", _OLD, table)
    verdict += doubts + failures_in_words(slices, goal.scale)
    positive = model.target.positive
    return {
        "winner": winner,
        "saving": found["saving"] if is_point else None,
        **{key: found.get(key) for key in ("saving_interval", "saving_range", "effective_rows")},
        **{key: found.get(key) for key in ("saving_per_year", "saving_per_year_interval")},
        "n_rows": len(everyone.rows),
        "n_labelled": n_rows,
        "n_unknown": found.get("n_unknown", 0),
        **{side: {"run": str(folders[side]), **scores[side]} for side in scores},
        "swap_set": swap_set(paired, before, table, everyone.decisions),
        "slices": slices,
        "verdict": verdict,
        "goal": goal.to_json(),
        "costs": table.describe(),
        "data": {
            "target": model.target.name,
            "classes": list(table.classes),
            "positive": None if positive is None else table.classes[positive],
        },
    }
