"""From a table's cells to typed columns, as the schema reads them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from csopt._data.io import zones
from csopt._data.io.cells import MISSING_NUMBER, OTHERS, find_name, value_keys
from csopt._data.table.columns import Text
from csopt._data.table.frames import match_names
from csopt._data.table.numeric import Number
from csopt._data.table.schema import Schema
from csopt._export.cells import Codes, Numbers, Timestamps, Vocabulary
from csopt._graph.calendar import DAY
from csopt._graph.nodes import Dense, Input, Node, apply, concat
from csopt._graph.tables import Table

_DAYS_TO_1970 = 25_569


class Reader:
    """Makes the nodes that read a table. `names` are as that table spells them."""

    def __init__(
        self, schema: Schema, names: Sequence[str], renamed: Mapping[str, str] | None = None
    ) -> None:
        self.schema, self.names = schema, names
        found = match_names(schema.columns, names)
        self._spelt = {one: names[found[one]] if one in found else one for one in schema.columns}
        self._spelt |= renamed or {}
        self.amount, self.equals = cache(self._amount), cache(self._equals)

    def spelt(self, name: str) -> str:
        return self._spelt.get(name) or find_name(name, self.names) or name

    def table(self) -> Table:
        features, frame = self.schema.features, Input(1)
        if (width := self.schema.sparse_width) is not None:
            return Table(Input(width, is_sparse=True), (), np.zeros(width, bool), concat, frame)
        texts = [one for one in features if isinstance(one, Text)]
        worded = [one for one in features if isinstance(one, Number) and one.words]
        numbers = [one for one in features if isinstance(one, Number)]
        categories, words = self._codes(texts), self._words(worded)
        values = self._values(numbers, worded, words)
        words = apply("where", apply("missing", _some(values, numbers, worded)), words, 0.0)
        coded = [one for one in numbers if one.special]
        tagged = [one for one in numbers if one.tag_names]
        values, tags = (
            _with_codes_apart(values, words, numbers, worded) if coded else (values, words)
        )
        origins, scales = np.reshape([(one.origin, one.scale) for one in numbers], (-1, 2)).T
        typed = apply("single", (values - origins) / scales)
        both = concat([typed, apply("only_if", categories > 0.0, categories - 1.0)])
        return Table(
            _some(both, [*numbers, *texts], features),
            self.schema.columns,
            np.array([isinstance(one, Text) for one in features]),
            lambda columns: _some(tags, tagged, [features[at] for at in columns]),
            frame,
            categories,
        )

    def marks(self, name: str, text: str, classes: tuple[str, ...]) -> Node:
        is_cased = self.schema.style.case_sensitive
        column = Text(name, (*value_keys([text], is_cased), OTHERS), is_cased, (text, OTHERS))
        gaps = MISSING_NUMBER - set(value_keys(classes)) | {""}
        codes = Codes([Vocabulary.of(self.spelt(name), column, gaps)])
        return apply("only_if", codes > 0.0, 2.0 - codes)

    def _codes(self, columns: Sequence[Text]) -> Node:
        groups = [[one for one in columns if one.case_sensitive == cased] for cased in (0, 1)]
        codes = [Codes([Vocabulary.of(self.spelt(x.name), x) for x in each]) for each in groups]
        return _some(concat(codes), [*groups[0], *groups[1]], columns)

    def _words(self, columns: Sequence[Number]) -> Node:
        texts = {self.spelt(one.name): Text(one.name, one.words) for one in columns}
        return Codes([Vocabulary.of(name, text, MISSING_NUMBER) for name, text in texts.items()])

    def _values(self, columns: Sequence[Number], worded: Sequence[Number], words: Node) -> Node:
        """In the user's units, with a date as days on its column's clock."""
        dates = [one for one in columns if one.dates]
        mixed = [one for one in worded if not one.dates]
        plain = [one for one in columns if not (one.dates or one.words)]
        codes = _some(words, worded, mixed)
        n_listed = [len(one.words) - Text(one.name, one.words).pooled for one in mixed]
        listed = (codes > 0.0) & (codes <= np.array(n_listed))
        parts = [_signed(Numbers(self._spell(plain)), plain)]
        parts.append(_signed(Numbers(self._spell(mixed), listed), mixed))
        moments = Timestamps(self._spell(dates))
        for at, one in enumerate(dates):
            parts.append(_local(moments[:, [at]], moments[:, [len(dates) + at]], one.zone) / DAY)
        return _some(concat(parts), [*plain, *mixed, *dates], columns)

    def _spell(self, columns: Iterable[Number]) -> list[str]:
        return [self.spelt(one.name) for one in columns]

    def _amount(self, name: str) -> Node:
        """A column of the costs. A date is its instant."""
        column = self.schema.number_of(name) or Number(name)
        if not column.dates:
            return _signed(Numbers([self.spelt(name)]), [column])
        moments = Timestamps([self.spelt(name)])
        clock, offset = moments[:, [0]], moments[:, [1]]
        return (clock - apply("filled", offset, _offset(clock, column.zone or 0))) / DAY

    def _equals(self, name: str, text: str) -> Node:
        """1 where the column holds the text, and otherwise 0."""
        is_cased = self.schema.style.case_sensitive
        return self._codes([Text(name, tuple(value_keys([text], is_cased)), is_cased, (text,))])


def _some(values: Node, columns: Sequence[Any], wanted: Sequence[Any]) -> Node:
    places = {column.name: at for at, column in enumerate(columns)}
    return values[:, [places[column.name] for column in wanted]]


def _with_codes_apart(
    values: Node, words: Node, numbers: Sequence[Number], worded: Sequence[Number]
) -> tuple[Node, Node]:
    """The values without their special codes, and the tags of each column that has any."""
    kept, tags = [], []
    for at, column in enumerate(numbers):
        own, found = values[:, [at]], [_some(words, worded, [column])] if column.words else []
        if column.special:
            numbered = len(column.words) + 1.0 + np.arange(len(column.special))
            found.append(Dense(apply("=", own, np.array(column.special)), numbered[:, None]))
            own = apply("only_if", found[-1] < 1.0, own)
        kept.append(own)
        tags += [sum(found[1:], found[0])] if found else []
    return concat(kept), concat(tags)


def _signed(values: Node, columns: Sequence[Number]) -> Node:
    """Among percentages, a large number lacks its sign."""
    limits = np.array([np.inf if x.percent_above is None else x.percent_above for x in columns])
    if np.isinf(limits).all():
        return values
    return apply("where", apply("abs", values) > limits, values / 100.0, values)


def _local(clock: Node, offset: Node, zone: zones.Zone) -> Node:
    if zone is None:
        return clock
    instant = clock - offset
    return apply("filled", instant + _offset(instant, zone), clock)


def _offset(instant: Node, zone: int | str) -> Any:
    """Of a zone from UTC, in seconds. Runtimes know no zones, so its changes are spelt out."""
    if isinstance(zone, int):
        return 60.0 * zone
    half_hours = pd.date_range("1970", "2070", freq="30min", tz="UTC", unit="s")
    offsets = 60 * zones.Moments.of(half_hours.tz_convert(zone)).offsets
    if not len(changes := np.flatnonzero(np.diff(offsets))):
        return offsets[0]
    passed = instant >= _DAYS_TO_1970 * DAY + 1_800.0 * (changes + 1)
    return Dense(passed, np.diff(offsets)[changes, None], offsets[0])
