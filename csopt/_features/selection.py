"""Which of the many possible ratios, usual values and crosses are worth a column."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice

import numpy as np
import pandas as pd

from csopt._features.formulas import ARITHMETIC, Derived
from csopt._features.lookups import Lookup, keys_of
from csopt._features.screen import Screen, as_numbers, balanced_sample
from csopt._features.view import columns_of
from csopt.protocols import Array, FeatureRequest

_CELLS_A_SECOND = 10_000_000
_ROWS_FOR_USUAL_VALUES = 20_000
_SHORTLIST = 100
_MOST_NUMBERS, _MOST_RATES, _MOST_FREQUENCIES = 16, 8, 6
_MANY_LEVELS = 40
_KEYS_CROSSED = 20
# Both bars are low, since a feature missed costs more than one in vain: the folds judge them.
_SHARE_OF_CHANCE = 0.5
_LEAST_EXCESS = 2.3

CandidateFeature = Derived | Lookup


class Selection:
    """`derived` are features that will be added anyway, such as the parts of dates."""

    def __init__(self, request: FeatureRequest, derived: Sequence[Derived], seconds: float) -> None:
        self._request, self._seconds = request, seconds
        sample = self._sample = balanced_sample(request.labels, request.weights, request.seed)
        rows, labels = request.rows.iloc[sample], request.labels[sample]
        numbers, categories = columns_of(rows, "float"), columns_of(rows, "categorical")
        blocks = [rows[numbers].to_numpy(dtype=np.float32).T]
        blocks += [as_numbers(rows[name], labels) for name in categories]
        blocks += [formula.transform(rows) for formula in derived]
        values = np.vstack(blocks, dtype=np.float32)
        columns = [*(Derived("value", (name,)) for name in numbers + categories), *derived]
        self._screen = Screen(labels, request.weights[sample])
        ranked = {columns[at]: values[at].copy() for at in self._screen.rank(values)}
        # More rows than the screen's, to tell the codes that repeat and their usual values.
        wider = np.flatnonzero(request.weights)
        wider = np.union1d(wider[:: len(wider) // _ROWS_FOR_USUAL_VALUES + 1], sample)
        used = list(dict.fromkeys(name for column in ranked for name in column.columns))
        self._wider, self._within = request.rows[used].iloc[wider], wider.searchsorted(sample)
        self._codes = {column: pd.factorize(keys_of(self._wider, [column]))[0] for column in ranked}
        levels = self._levels = {column: codes.max() + 1 for column, codes in self._codes.items()}
        named = {c: c.columns[0] for c in ranked if c.operation == "value"}
        self._categories = [column for column in named if named[column] in categories]
        self._numbers = {
            c: ranked[c]
            for c in named
            if c not in self._categories and levels[c] > 2 and not np.isnan(ranked[c]).all()
        }
        repeats = {column: 1.3 if column in self._categories else 4 for column in ranked}
        self._keys = [c for c in ranked if 1 < levels[c] < len(wider) / repeats[c]]

    def chosen(self) -> list[CandidateFeature]:
        many = [c for c in self._keys if c in self._categories and self._levels[c] > _MANY_LEVELS]
        frequencies = [Lookup("frequency", (column,)) for column in many[:_MOST_FREQUENCIES]]
        return [*self._best_numbers(), *self._best_rates(), *frequencies]

    def _best_numbers(self) -> list[CandidateFeature]:
        """One at a time, each for what those before it left unexplained."""
        screen, n_tried = self._screen, 0
        candidates: list[CandidateFeature] = []
        gains, values = np.empty(0), np.empty((0, len(self._sample)), dtype=np.float32)
        for batch in (self._usual_values(), self._arithmetic()):
            for more, their_values in batch:
                n_tried += len(more)
                candidates, gains = candidates + more, np.append(gains, screen.gains(their_values))
                best = np.argsort(-gains, kind="stable")[:_SHORTLIST]
                candidates, gains = [candidates[at] for at in best], gains[best]
                values = np.vstack([values, their_values])[best]
                if self._request.is_overdue():
                    break
        bar = _SHARE_OF_CHANCE * screen.by_chance(n_tried)
        chosen: list[CandidateFeature] = []
        while len(chosen) < _MOST_NUMBERS and len(gains) and gains.max() > bar:
            chosen.append(candidates[gains.argmax()])
            screen.absorb(values[gains.argmax()])
            left = np.flatnonzero((gains > bar) & (np.arange(len(gains)) != gains.argmax()))
            candidates, values = [candidates[at] for at in left], values[left]
            gains = screen.gains(values)
        return chosen

    def _arithmetic(self) -> Iterator[tuple[list[CandidateFeature], Array]]:
        """All pairs if time allows, since two columns may tell nothing apart and much together."""
        numbers = self._numbers
        columns = list(numbers)
        spread = {c: np.ptp(np.nanquantile(v, [0.05, 0.95])) for c, v in numbers.items()}
        formulas = (
            (operation, a, b)
            for at, b in enumerate(columns)
            for a in columns[:at]
            for operation in ARITHMETIC
            # Of two columns on unlike scales, a sum or a difference is just the larger.
            if operation in ("ratio", "product") or spread[a] / 10 <= spread[b] <= spread[a] * 10
        )
        affordable = islice(formulas, int(self._seconds * _CELLS_A_SECOND / len(self._sample)))
        while batch := list(islice(affordable, 512)):
            yield (
                [Derived(operation, a.columns + b.columns) for operation, a, b in batch],
                np.array(
                    [ARITHMETIC[name](numbers[a], numbers[b]) for name, a, b in batch], np.float32
                ),
            )

    def _usual_values(self) -> Iterator[tuple[list[CandidateFeature], Array]]:
        numbers = list(self._numbers)[:8]
        amounts = [column for column in numbers if not (self._numbers[column] < 0).any()]
        ratios = [Derived("ratio", a.columns + b.columns) for a, b in combinations(amounts[:6], 2)]
        own = {of: of.transform(self._wider) for of in numbers + ratios}
        keys = [key for key in self._keys if self._levels[key] > 2]
        codes = [key for key in keys if key in self._numbers and self._levels[key] > 10]
        codes = [key for key in codes if not (self._numbers[key] % 1 > 0).any()]
        categories = sorted(set(keys) & set(self._categories), key=keys.index)
        categories.sort(key=lambda key: self._levels[key] <= 10)
        for by in categories[:5] + codes[:3]:
            others = {of: values for of, values in own.items() if by.columns[0] not in of.columns}
            if not others:
                continue
            table = pd.DataFrame(np.column_stack(list(others.values())))
            usual = (
                table.groupby(self._codes[by]).median().to_numpy()[self._codes[by][self._within]]
            )
            lookups = [
                Lookup("less_usual" if np.mean(values <= 0) > 0.01 else "over_usual", (by,), of)
                for of, values in others.items()
            ]
            compared = [
                lookup.compared(values[self._within], found[:, None])[:, 0]
                for lookup, values, found in zip(lookups, others.values(), usual.T, strict=True)
            ]
            yield [*lookups], np.array(compared, dtype=np.float32)

    def _best_rates(self) -> list[Lookup]:
        """Codes, and pairs of codes or categories that tell more than either does."""
        screen = self._screen
        # A category is always worth crossing; a number only if it is among the most useful.
        keys = [k for at, k in enumerate(self._keys) if at < 10 or k in self._categories]
        codes = {key: self._codes[key][self._within] for key in self._keys}
        alone = {key: screen.excess(each) for key, each in codes.items()}
        excess: dict[tuple[Derived, ...], float] = {(key,): value for key, value in alone.items()}
        for a, b in combinations(keys[: round(_KEYS_CROSSED * self._seconds**0.5)], 2):
            if self._request.is_overdue():
                break
            crossed = pd.factorize(codes[a] * self._levels[b] + codes[b])[0]
            excess[a, b] = screen.excess(crossed) - max(alone[a], alone[b], 0)
        best = sorted(excess, key=excess.__getitem__, reverse=True)[:_MOST_RATES]
        return [Lookup("rate", by) for by in best if excess[by] > _LEAST_EXCESS]
