"""What the columns were in training, so that later rows are read in the same way."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy

from csopt._base import limits
from csopt._base.errors import CsoptError, CsoptWarning, choices_hint, listing
from csopt._base.matrices import is_sparse
from csopt._base.notes import Notes
from csopt._base.wording import counted
from csopt._data.io.cells import distinct, find_name, first_row, tidy, value_keys
from csopt._data.io.source import READINGS
from csopt._data.table.columns import Column, fit_column
from csopt._data.table.formula import CostFormula, Term, evaluate
from csopt._data.table.frames import as_frame, column_of, match_names, names_of
from csopt._data.table.numeric import LARGEST, Number, Style, as_number
from csopt._data.table.readings import Found, Readings
from csopt._data.table.special import SpecialCodes
from csopt._data.table.summaries import History
from csopt._data.table.typed_rows import FEW_ROWS, FewRows, plain_values
from csopt.protocols import Array


@dataclass(frozen=True)
class Schema:
    """The feature columns of a table, or the width of a sparse matrix."""

    features: tuple[Column, ...] = ()
    sparse_width: int | None = None
    first_index: int = 1
    """The LIBSVM index of a sparse matrix's first column."""
    named: bool = True
    """False if the columns had no names, and are called by their positions."""
    file_columns: tuple[str, ...] = ()
    """All the columns of the training file, for a later file without a header."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """The target, group, time and weight columns."""
    style: Style = field(default_factory=Style)
    encoding: str | None = None
    period: tuple[float, ...] = ()
    """The first and last training value of the time column, if it is a feature."""
    beside: tuple[Number, ...] = ()
    """How training read the costs, weights, times and scores that are no features."""
    history: History | None = None
    """When labels become known, and which of the features summarise the past."""

    @classmethod
    def infer(
        cls, X: Any, notes: Notes | None = None, prose: Any = None, special: Any = None
    ) -> Self:
        """The schema of a pandas or polars frame, an array or a sparse matrix.

        `prose` names columns of prose, or gives their positions. `special` is `dataset.special`.
        """
        if is_sparse(X):
            if isinstance(special, Mapping) and special:
                raise CsoptError("dataset.special needs a table, and the data is sparse.")
            return cls.of_sparse(X.shape[1])
        frame, named = as_frame(X)
        limits.check_shape("X", *frame.shape)
        found = Notes() if notes is None else notes
        names = names_of(frame)
        listed = [] if prose is None else [prose] if np.isscalar(prose) else prose
        texts = {_prose_column(wanted, names) for wanted in listed}
        codes = SpecialCodes.of(special, names)
        features = [
            fit_column(name, cells, Style(), found, prose=name in texts, special=codes)[0]
            for name, (_, cells) in zip(names, frame.items(), strict=True)
        ]
        return cls(tuple(features), named=named)

    @classmethod
    def of_sparse(cls, width: int, first_index: int = 1) -> Self:
        remedy = "Number the features from 1, or hash them into fewer."
        limits.check("The data has {} sparse columns", width, limits.MOST_SPARSE_COLUMNS, remedy)
        return cls(sparse_width=width, first_index=first_index, named=False)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names of the features."""
        if self.sparse_width is None:
            return tuple(column.name for column in self.features)
        return tuple(map(str, range(self.first_index, self.first_index + self.sparse_width)))

    @cached_property
    def number_columns(self) -> dict[str, Number]:
        """Every column whose way of being read was settled in training, by its name."""
        return {one.name: one for one in (*self.features, *self.beside) if isinstance(one, Number)}

    def number_of(self, name: object) -> Number | None:
        return self.number_columns.get(find_name(name, list(self.number_columns)) or "")

    def without_summaries(self) -> Self:
        """For reading rows without their past."""
        if not (self.history and (count := len(self.history.summaries))):
            return self
        return replace(
            self, features=self.features[:-count], history=replace(self.history, summaries=())
        )

    def trained_on(self, features: Any) -> Self:
        """With the period of these rows."""
        if (time := self.roles.get("time")) not in self.columns or features[time].dtype.kind != "f":
            return self
        return replace(self, period=(float(features[time].min()), float(features[time].max())))

    def apply(self, X: Any, notes: Notes | None = None) -> Any:
        """Rows as features. Without `notes` to take them, doubts are raised as warnings."""
        found = Notes() if notes is None else notes
        features = self._table(X, found) if self.sparse_width is None else self._sparse(X)
        if self.period:
            (first, last), time = self.period, self.roles["time"]
            found.tally(
                "warning",
                "Rows lie beyond the training period by more than half its length",
                (abs(features[time] - (first + last) / 2) > last - first).sum(),
                unit="row",
                column=time,
                remedy="The model cannot know what has changed since; train it on recent rows.",
            )
        for note in found if notes is None else ():
            if note.kind == "warning":
                warnings.warn(note.text, CsoptWarning, stacklevel=3)
        return features

    def apply_quickly(self, X: Any) -> Any:
        """As `apply`, but a small frame of plain cells comes as `FewRows`."""
        is_small = isinstance(X, pd.DataFrame) and 0 < len(X) <= FEW_ROWS
        if is_small and self.named and self.features and not self.period:
            positions = self.positions(names_of(X)) if X.columns.dtype.kind == "O" else None
            cells = None if positions is None else X.to_numpy(dtype=object)[:, positions]
            if cells is not None and (values := plain_values(self.features, cells)) is not None:
                return FewRows(values, lambda: self.apply(X))
        return self.apply(X)

    def columns_of(self, X: Any) -> pd.DataFrame:
        """The features' cells as they stand, in the order of the features."""
        frame, positions = self._located(X, Notes())
        return frame.iloc[:, list(positions)]

    def numbers(
        self,
        frame: Any,
        name: object,
        needed: Array | bool = True,
        given: Mapping[Term, Array] | None = None,
    ) -> Array:
        """A column or a formula, such as a cost, as float64. Each `needed` row must have one.

        `given` are the values of parts of a formula, whose columns `frame` then need not have.
        """
        if isinstance(name, CostFormula) and not given:
            name = name.among(names_of(frame := as_frame(frame)[0]))
        if isinstance(name, CostFormula):
            return self._computed(frame, name, needed, given or {})
        cells, column, values = self._parsed(frame, name)
        if (faulty := ~np.isfinite(values) & needed).any():
            raise CsoptError(
                f"Column {str(name)!r} needs a {'date' if column.dates else 'number'} in every "
                f"row, but {first_row(cells, faulty)} "
                f"({counted(int(faulty.sum()), 'such row')}). Fill in or remove those rows."
            )
        return values

    def measured(self, frame: Any, name: object) -> tuple[Number | None, Array]:
        """The kind of number that a column holds, if any, and its values with NaN where missing."""
        cells, column = self._reading(frame, name)
        return column, column.values(cells, Notes()).astype(float) if column else np.empty(0)

    def groups(self, frame: Any, name: object) -> Array:
        """A column as texts that are equal for one group, in any file; empty for a gap."""
        codes, texts = distinct(column_of(frame, name))
        keys = value_keys(texts, self.style.case_sensitive, set(map(tidy, texts)))
        return np.array(keys, dtype=object)[codes]

    def positions(self, names: Sequence[str], named: bool = True) -> Sequence[int]:
        """Where each feature stands among `names`."""
        if tuple(names) == self.columns:
            return range(len(names))
        if not named or not (self.named or set(self.columns) <= set(names)):
            if (by_position := self.names_by_position(len(names))) is None:
                raise self._wrong_width(len(names))
            names = by_position
        found = match_names(self.columns, names)
        if missing := [name for name in self.columns if name not in found]:
            if self.history and set(missing) & set(self.history.names):
                raise self.history.needed(self.history.tables)
            others = [name for at, name in enumerate(names) if at not in set(found.values())]
            raise CsoptError(
                f"The rows lack {counted(len(missing), 'column')} that the model was trained on: "
                f"{listing(missing)}. Add or rename columns"
                + (f"; those not in use are {listing(others)}." if others else ".")
            )
        return [found[name] for name in self.columns]

    def names_by_position(self, width: int) -> Sequence[str] | None:
        """The names of `width` unnamed columns, if training had a set of that many."""
        unlabelled = [name for name in self.file_columns if name != self.roles.get("target")]
        sets = (self.columns, unlabelled, self.file_columns)
        return next((names for names in sets if len(names) == width), None)

    def _readings(self, frame: Any, found: Found) -> Readings:
        """Those of the file that the rows are from, or else those that their own cells show."""
        settled: Readings | None = getattr(frame, "attrs", {}).get(READINGS)
        return settled or Readings.of(
            found, Style(self.style.decimal, released=self.style.released)
        )

    def _reading(self, frame: Any, name: object) -> tuple[pd.Series, Number | None]:
        cells = column_of(frame, name)
        if (column := self.number_of(name)) is not None:
            return cells, self._readings(frame, [(column, cells)]).reading(column)
        # A column that is new to the model is settled by the first rows that are seen of it.
        readings = self._readings(frame, [])
        if str(name) not in readings.columns:
            stated = readings.style.day_first
            style = replace(
                readings.style, day_first=self.style.day_first if stated is None else stated
            )
            if (column := as_number(str(name), cells, style, Notes())) is None:
                return cells, None
            readings.columns[str(name)] = column.parse(cells, Notes())[0]
        return cells, readings.columns[str(name)]

    def _parsed(self, frame: Any, name: object) -> tuple[pd.Series, Number, Array]:
        cells, column = self._reading(frame, name)
        column = column or Number(str(name), self.style.decimal)
        return cells, column, column.values(cells, Notes(), exact=True).astype(float)

    def _computed(
        self, frame: Any, formula: CostFormula, needed: Array | bool, given: Mapping[Term, Array]
    ) -> Array:
        frame, read = as_frame(frame)[0], {}

        def known(term: Term) -> Array | None:
            if term in given or term.op not in ("column", "is"):
                return given.get(term)
            name = term.args[0]
            read[name] = column_of(frame, name)
            if term.op == "column":
                return self._parsed(frame, name)[2]
            (key,) = value_keys([term.args[1]], self.style.case_sensitive)
            return (self.groups(frame, name) == key).astype(float)

        values = np.zeros(len(frame)) + evaluate(formula.term, known)
        if (faulty := ~np.isfinite(values) & needed).any():
            cells = "; ".join(f"in {name!r} {first_row(read[name], faulty)}" for name in read)
            raise CsoptError(
                f"The formula {str(formula)!r} is not finite in "
                f"{counted(int(faulty.sum()), 'row')}{cells and ': '}{cells}. Fill in or remove "
                "those rows, or guard the formula with max or a conditional."
            )
        return values

    def _table(self, X: Any, notes: Notes) -> pd.DataFrame:
        frame, positions = self._located(X, notes)
        if (features := self._clean_numbers(frame, positions)) is not None:
            return features
        cells = [cells for _, cells in frame.items()]
        found = [(column, cells[at]) for column, at in zip(self.features, positions, strict=True)]
        numbers = [(one, own) for one, own in found if isinstance(one, Number)]
        readings = self._readings(frame, numbers)
        read = {
            one.name: (readings.reading(one) if isinstance(one, Number) else one).read(own, notes)
            for one, own in found
        }
        return pd.DataFrame(read, copy=False)

    def _located(self, X: Any, notes: Notes) -> tuple[pd.DataFrame, Sequence[int]]:
        frame, named = as_frame(X.toarray() if is_sparse(X) else X)
        names = names_of(frame)
        # 0, 1, 2 are names too, if a frame has them and training had the same in another order.
        named |= isinstance(X, pd.DataFrame) and set(self.columns) <= set(names)
        if (
            named
            and not self.named
            and not set(self.columns) <= set(names)
            and frame.columns.dtype.kind == "i"
        ):
            notes.warn("The training data had no column names, so columns are matched by position.")
        return frame, self.positions(names, named)

    @cached_property
    def _plain_index(self) -> pd.Index | None:
        """The features' names, if all are numbers that are taken as they come."""
        plain = all(
            isinstance(column, Number)
            and column.takes_numbers
            and not (column.unit or column.origin or column.scale != 1 or column.special)
            for column in self.features
        )
        return pd.Index(self.columns) if plain else None

    def _clean_numbers(self, frame: pd.DataFrame, positions: Sequence[int]) -> pd.DataFrame | None:
        """The fast path, which converts all columns at once and copies no float32 array."""
        if self._plain_index is None:
            return None
        if not isinstance(positions, range):
            frame = frame.take(positions, axis=1)
        if not all(isinstance(type_, np.dtype) and type_.kind in "biuf" for type_ in frame.dtypes):
            return None
        with np.errstate(over="ignore"):
            values = frame.to_numpy(dtype=np.float32)
        low = np.fmin.reduce(values, axis=None, initial=0)
        if max(-low, np.fmax.reduce(values, axis=None, initial=0)) > LARGEST:
            return None
        return pd.DataFrame(values, columns=self._plain_index, copy=False)

    def _sparse(self, X: Any) -> Any:
        try:
            matrix = scipy.sparse.csr_matrix(X if is_sparse(X) else np.asarray(X, dtype=float))
        except (TypeError, ValueError) as error:
            raise CsoptError(
                f"The model was trained on sparse numbers, and needs a LIBSVM file or a matrix of "
                f"numbers: {error}."
            ) from None
        if matrix.shape[1] != self.sparse_width:
            raise self._wrong_width(matrix.shape[1])
        if not np.isfinite(matrix.data).all():
            raise CsoptError("Sparse rows cannot hold NaN or infinity; leave such entries out.")
        values = np.empty(len(matrix.data), dtype=np.float32)
        np.clip(matrix.data, -LARGEST, LARGEST, out=values, casting="unsafe")
        features = scipy.sparse.csr_matrix(
            (values, matrix.indices, matrix.indptr), shape=matrix.shape
        )
        if not features.has_canonical_format:
            features = features.copy()
            features.sum_duplicates()
        return features

    def _wrong_width(self, width: int) -> CsoptError:
        return CsoptError(
            f"The rows have {counted(width, 'column')}, but the model was trained on "
            f"{self.sparse_width or len(self.features):,}. Without names to match, they must be "
            "the same columns in the same order."
        )


def _prose_column(wanted: Any, names: Sequence[str]) -> str:
    if (found := find_name(wanted, names)) is not None:
        return found
    if isinstance(wanted, int | np.integer) and -len(names) <= wanted < len(names):
        return names[int(wanted)]
    raise CsoptError(f"text names {wanted!r}, which X lacks. {choices_hint(wanted, names)}")
