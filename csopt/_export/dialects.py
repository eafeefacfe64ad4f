"""What SQLite, PostgreSQL and DuckDB spell differently."""

import string
from dataclasses import dataclass, replace

from csopt._base.errors import CsoptError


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
    """A value of any type, as the next five take it."""
    is_word: str
    is_number: str
    number: str
    is_date: str
    days: str
    spaced: str
    """A value as text, with one space for each run of white space."""
    lower: str
    """Of A to Z alone, whatever the locale."""

    def float(self, value: float) -> str:
        # A bare 0.5 is a decimal in PostgreSQL and DuckDB.
        text = repr(float(value))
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


_POSTGRES = Dialect(
    name="postgres",
    fence=" OFFSET 0",
    most_columns=1664,
    least="least",
    greatest="greatest",
    # The planner would cast a bare text at once.
    fail="CAST(CAST(concat({0}) AS integer) AS {1})",
    cell="upper(trim(CAST({0} AS text)))",
    is_word="{0} !~ '(?s).*[0-9].*'",
    is_number="{0} ~ '^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(E[-+]?[0-9]+)?$'",
    number="CAST({0} AS float8)",
    is_date="{0} ~ '^[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9].*'",
    days="CAST(CASE WHEN {0} ~ '.*:.*[-+Z].*' THEN extract(epoch FROM CAST({0} AS timestamptz)) "
    "ELSE extract(epoch FROM CAST({0} AS timestamp)) END AS float8) / 86400 + 25569",
    spaced="regexp_replace(CAST({0} AS text), '[[:space:]\u00a0]+', ' ', 'g')",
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
    is_number="CAST({0} AS NUMERIC) = {0} AND abs({0} * 1.0) < 9e999",
    number="CAST({0} AS REAL)",
    is_date="{0} GLOB '[0-9][0-9][0-9][0-9]-*' AND julianday({0})",
    days="julianday({0}) - 2415018.5",
    spaced="replace(replace(replace("
    "replace(replace(replace(replace({0}, char(9), ' '), char(10), ' '), char(13), ' '), "
    "char(160), ' '), ' ', ' ' || char(1)), char(1) || ' ', ''), char(1), '')",
    lower="lower({0})",
)
DIALECTS = {
    "sqlite": _SQLITE,
    "postgres": _POSTGRES,
    "duckdb": replace(_POSTGRES, name="duckdb", fence="", most_columns=10**6, fail="error({0})"),
}
