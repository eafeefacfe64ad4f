"""Decisions for a file of any size."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd

from csopt._base.errors import CsoptError
from csopt._base.files import cannot_write
from csopt._base.notes import Notes
from csopt._base.spec import CostsSpec, DatasetSpec, DecideSpec, ReasonsSpec
from csopt._data.costs.costs import Costs
from csopt._data.history.past import Past
from csopt._data.io.write import write_table
from csopt._data.table.frames import column_of
from csopt._data.table.later import read_chunks
from csopt._decide.policy import Batch, Decided, Policy, exploring_in_words
from csopt._graph.trees import answering_once
from csopt._model.answers import answers, with_reason_codes
from csopt._model.applying import Groups, draws_for, policy_for, priced, repriced
from csopt._model.explain.reasons import check_reasons
from csopt._model.model import DecisionModel
from csopt._model.saved import load
from csopt._model.scorecard.card import Card

_Chunk = tuple[Batch, list[pd.Series], tuple[Any, Any]]
"""Its ids and, where reasons or a score need them, its rows as given and as features."""


@answering_once()
def predict(
    run_dir: str | Path,
    path: str | Path,
    output: str | Path | None,
    *,
    costs: CostsSpec | None = None,
    decide: DecideSpec | None = None,
    dataset: DatasetSpec | None = None,
    ids: Sequence[str] = (),
    reasons: ReasonsSpec | None = None,
    n_reasons: int | None = None,
) -> list[str]:
    """Write one row for each row of `path`, and return what the user should be told."""
    model, uncoded = with_reason_codes(load(run_dir), reasons or ReasonsSpec())
    check_reasons(model, n_reasons := model.reason_codes.count(n_reasons))
    path, output = Path(path), None if output is None else Path(output)
    if output is not None and output.exists() and path.exists() and output.samefile(path):
        raise CsoptError(f"The decisions would overwrite their input, {path}. Name another file.")
    notes = Notes()
    table = repriced(model, costs, notes) or model.pricing
    spec = model.limits.overlaid(decide or DecideSpec())
    keep = n_reasons > 0 or Card.of(model) is not None
    chunks = _scored(model, path, dataset or DatasetSpec(), table, spec, ids, notes, keep=keep)
    first = next(chunks)
    with ExitStack() as stack:
        replay = _Replay(chain([first], chunks), stack)
        policy = policy_for(model, spec, table, first[0].costs, replay)
        price, n_rows = 0.0, 0

        def decide_on(chunk: _Chunk) -> pd.DataFrame:
            nonlocal price, n_rows
            decided = policy.decide(chunk[0])
            price, n_rows = price + decided.price, n_rows + len(decided.decisions)
            return _rows(model, policy, n_reasons, decided, *chunk)

        write_table(map(decide_on, replay.last_pass()), output)
    explored = policy.settings.explore
    changed = table != model.pricing
    return [
        *([f"Costs: {'; '.join(table.in_words())}."] if changed else []),
        *policy.notes,
        *([exploring_in_words(explored, price, n_rows)] if explored else []),
        *worded(notes, [*(table.doubts(first[0].costs) if changed else []), *policy.warnings]),
        *worded(Notes(), uncoded),
    ]


def write_features(run: Path, path: Path, output: Path | None, dataset: DatasetSpec) -> list[str]:
    """The rows of `path` as they stand, and the summaries of their past."""
    schema, notes = load(run).schema, Notes()
    getattr(dataset, "past", Past()).tables(schema)
    write_table(read_chunks(path, schema, notes, dataset), output)
    return worded(notes, [])


def worded(notes: Notes, warnings: list[str]) -> list[str]:
    repairs = [note.text for note in notes if note.kind != "warning"]
    doubts = [note.text for note in notes if note.kind == "warning"]
    return repairs + [f"Warning: {text}" for text in dict.fromkeys(doubts + warnings)]


class _Replay:
    """Batches that can be read again without scoring them again, or holding them in memory."""

    def __init__(self, chunks: Iterable[_Chunk], stack: ExitStack) -> None:
        self._chunks = chunks
        self._stack = stack
        self._spool: IO[bytes] | None = None
        self._count = 0

    def __iter__(self) -> Iterator[Batch]:
        if self._spool is None:
            self._fill()
        return (batch for batch, *_ in self.last_pass())

    def last_pass(self) -> Iterator[_Chunk]:
        if self._spool is None:
            return iter(self._chunks)
        self._spool.seek(0)
        # The file has no name, so it holds only what this process wrote.
        return (pickle.load(self._spool) for _ in range(self._count))

    def _fill(self) -> None:
        try:
            self._spool = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            for chunk in self._chunks:
                pickle.dump(chunk, self._spool)
                self._count += 1
            self._spool.flush()
        except OSError as error:
            raise cannot_write(Path(tempfile.gettempdir()), error) from error


def _scored(
    model: DecisionModel,
    path: Path,
    dataset: DatasetSpec,
    table: Costs,
    spec: DecideSpec,
    ids: Sequence[str],
    notes: Notes,
    *,
    keep: bool,
) -> Iterator[_Chunk]:
    schema = model.schema
    grouping, start = Groups(schema), 0
    for rows in read_chunks(path, schema, notes, dataset):
        features = schema.apply(rows, notes)
        proba = model.predictor.proba(features)
        groups = grouping.read(rows, spec.per, len(proba))
        costs = priced(model, table, rows, features)
        named = [column_of(rows, name) for name in ids]
        yield (
            Batch(proba, costs, groups, start, draws_for(schema, features, spec)),
            named,
            (rows, features) if keep else (None, None),
        )
        start += len(proba)


def _rows(
    model: DecisionModel,
    policy: Policy,
    reasons: int,
    decided: Decided,
    batch: Batch,
    ids: list[pd.Series],
    kept: tuple[Any, Any],
) -> pd.DataFrame:
    rows = answers(model, *kept, decided, policy.table, batch.costs, reasons)
    for at, (name, cells) in enumerate({str(cells.name): cells for cells in ids}.items()):
        if name in rows:
            raise CsoptError(f"The id column {name!r} has the name of a result; rename it.")
        rows.insert(at, name, cells.array)
    return rows
