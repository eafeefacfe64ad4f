"""What SQLite, PostgreSQL and DuckDB spell differently."""

import math
import string
from dataclasses import dataclass, replace

from csopt._base.errors import CsoptError
from csopt._export.cells import INVISIBLE, SPACES

_FARTHEST = 1e308


@dataclass(frozen=True)
class Dialect:
    """In a template, `{0}` is the argument."""

    name: str
    fence: str
    """Ends a step, so that the planner does not paste its expressions into every later use."""
    most_columns: int
    least: str
    greatest: str
    fail: str
    cell: str
    """A value of any type, as the next four take it."""
    is_word: str
    is_lettered: str
    is_number: str
    number: str
    matches: str
    """Whether the text `{0}` is all of the pattern `{1}`, which has only classes such as [0-9]."""
    date_cell: str
    """A value of any type as the next three take it, with a date as ISO 8601 writes it."""
    is_date: str
    clock: str
    instant: str
    """In seconds since 1970, as is `clock`; NULL if the date has no zone."""
    spaced: str
    """A value as text, with one space for each run of white space."""
    lower: str
    """Of A to Z alone, whatever the locale."""

    def float(self, value: float) -> str:
        if math.isnan(value):
            return "CAST(NULL AS float8)"
        text = repr(value := min(max(float(value), -_FARTHEST), _FARTHEST))
        above, below = value.as_integer_ratio()
        # SQLite may get the last digit of a long number wrong, but it divides exactly.
        if self.name == "sqlite" and float(f"{value:.13g}") != value and 1 < below < 2**63:
            return f"({above} / {below}.0)"
        # A bare 0.5 is a decimal in PostgreSQL and DuckDB.
        if self.name == "postgres":
            return f"{text}::float8"
        return f"{text}e0" if self.name == "duckdb" and "e" not in text else text

    def text(self, text: str) -> str:
        if self.name == "postgres" and "\\" in text:
            # This form means the same under either standard_conforming_strings.
            return "E" + quoted(text.replace("\\", "\\\\"), "'")
        return quoted(text, "'")

    def identity(self, name: str) -> bytes:
        """What the database tells names apart by."""
        return name.encode()[:63] if self.name == "postgres" else name.encode().lower()


def quoted(text: str, mark: str = '"') -> str:
    if "\0" in text:
        raise CsoptError(f"SQL cannot hold the NUL character in {text!r}. Remove it.")
    return mark + text.replace(mark, 2 * mark) + mark


def _sqlite_spaced() -> str:
    """SQLite nests too few calls to replace every kind of space, so rare ones are trimmed."""
    text = f"trim({{0}}, char({', '.join(str(ord(each)) for each in f' {SPACES}{INVISIBLE}')}))"
    for space in "\t\n\r\u00a0\u202f\u3000":
        text = f"replace({text}, char({ord(space)}), ' ')"
    return (
        f"replace(replace(replace({text}, ' ', ' ' || char(1)), char(1) || ' ', ''), char(1), '')"
    )


def _any_of(characters: str) -> str:
    return "'[' || " + " || ".join(f"chr({ord(each)})" for each in characters) + " || ']+'"


# As text, a float32 has too few digits to be the same number in double precision.
_SINGLE_OR_ANY = (
    "upper(trim(CASE WHEN {} THEN CAST(CAST(CAST(CAST({{0}} AS text) AS float4) AS float8) "
    "AS text) ELSE CAST({{0}} AS text) END))"
)
_POSTGRES = Dialect(
    name="postgres",
    fence=" OFFSET 0",
    most_columns=1664,
    least="least",
    greatest="greatest",
    # The planner would cast a bare text at once.
    fail="CAST(CAST(concat({0}) AS integer) AS {1})",
    cell=_SINGLE_OR_ANY.format("pg_typeof({0}) = 'real'::regtype"),
    is_word="{0} !~ '(?s).*[0-9].*'",
    is_lettered="{0} ~ '(?s)^[A-Z].*'",
    is_number="{0} ~ '^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(E[-+]?[0-9]+)?$'",
    number="CAST({0} AS float8)",
    matches="{0} ~ '^{1}$'",
    # JSON has one way to write a date, whatever the session's DateStyle.
    date_cell="upper(trim(to_json({0}) #>> '{{}}'))",
    is_date="{0} ~ '^[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9].*'",
    clock="CAST(extract(epoch FROM CAST(trim(substr({0}, 1, 11) || "
    "regexp_replace(substr({0}, 12), '[-+Z].*', '')) AS timestamp)) AS float8)",
    instant="CASE WHEN {0} ~ '.*:.*[-+Z].*' "
    "THEN CAST(extract(epoch FROM CAST({0} AS timestamptz)) AS float8) END",
    spaced=f"regexp_replace(regexp_replace(CAST({{0}} AS text), {_any_of(INVISIBLE)}, '', 'g'), "
    f"{_any_of(f' {SPACES}')}, ' ', 'g')",
    lower=f"translate({{0}}, '{string.ascii_uppercase}', '{string.ascii_lowercase}')",
)
_SQLITE = Dialect(
    name="sqlite",
    fence=" LIMIT -1 OFFSET 0",
    most_columns=2000,
    least="min",
    greatest="max",
    # Outside a trigger, only a faulty path raises an error with a text of our own.
    fail="json_extract('0', {0})",
    cell="CASE typeof({0}) WHEN 'text' THEN upper(trim({0})) ELSE {0} END",
    is_word="{0} NOT GLOB '*[0-9]*'",
    is_lettered="{0} GLOB '[A-Z]*'",
    is_number="CAST({0} AS NUMERIC) = {0} AND abs({0} * 1.0) < 9e999",
    number="CAST({0} AS REAL)",
    matches="{0} GLOB '{1}'",
    date_cell="upper(trim({0}))",
    is_date="{0} GLOB '[0-9][0-9][0-9][0-9]-*' AND julianday({0})",
    # A cast reads the seconds and their fraction, and stops at the zone.
    clock="(strftime('%s', substr({0}, 1, 16)) + "
    "(substr({0}, 17, 1) = ':') * CAST(substr({0}, 18) AS REAL))",
    instant="CASE WHEN {0} GLOB '*:*[-+Z]*' THEN strftime('%s', {0}) + 0.0 END",
    spaced=_sqlite_spaced(),
    lower="lower({0})",
)
_DUCKDB = replace(
    _POSTGRES,
    name="duckdb",
    fence="",
    most_columns=10**6,
    fail="error({0})",
    cell=_SINGLE_OR_ANY.format("typeof({0}) = 'FLOAT'"),
    date_cell="upper(trim(CAST({0} AS text)))",
)
DIALECTS = {dialect.name: dialect for dialect in (_SQLITE, _POSTGRES, _DUCKDB)}
