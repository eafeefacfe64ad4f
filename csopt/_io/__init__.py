"""From a file's bytes to cells, and from results to a file."""

from csopt._io.cells import (
    as_text,
    distinct,
    find_name,
    first_row,
    is_missing_number,
    name_key,
    note_missing,
    tidy,
    unique_names,
    usual_spellings,
    value_key,
    value_keys,
)
from csopt._io.dates import (
    day_comes_first,
    days,
    in_one_century,
    is_open_date,
    looks_like_date,
    parse_dates,
)
from csopt._io.layout import Hints, Row
from csopt._io.libsvm import LABEL, Libsvm
from csopt._io.memory import InMemory
from csopt._io.numerals import Numeral, decimal_marks, parse_number, parse_numeral, plain_numbers
from csopt._io.parquet import to_pandas
from csopt._io.read import DECIMAL, open_source, read_frames, read_rows
from csopt._io.source import Source, find_decimal, no_rows
from csopt._io.write import write_table

__all__ = [
    "DECIMAL",
    "LABEL",
    "Hints",
    "InMemory",
    "Libsvm",
    "Numeral",
    "Row",
    "Source",
    "as_text",
    "day_comes_first",
    "days",
    "decimal_marks",
    "distinct",
    "find_decimal",
    "find_name",
    "first_row",
    "in_one_century",
    "is_missing_number",
    "is_open_date",
    "looks_like_date",
    "name_key",
    "no_rows",
    "note_missing",
    "open_source",
    "parse_dates",
    "parse_number",
    "parse_numeral",
    "plain_numbers",
    "read_frames",
    "read_rows",
    "tidy",
    "to_pandas",
    "unique_names",
    "usual_spellings",
    "value_key",
    "value_keys",
    "write_table",
]
