"""From cells to typed columns; their audit, and their splits."""

from csopt._table.audit import audit, betrays_a_class
from csopt._table.bands import MISSING, OTHERS, measured, moment_in_words, slice_rows
from csopt._table.columns import Column, Text, fit_column
from csopt._table.dataset import Dataset, take_rows
from csopt._table.few_rows import FEW_ROWS, FewRows
from csopt._table.fingerprint import fingerprint
from csopt._table.formula import Formula, Term, evaluate, unknowns
from csopt._table.frames import as_frame, match_names, names_of
from csopt._table.later import aligned, open_later, read_chunks
from csopt._table.numeric import LARGEST, Number, Style
from csopt._table.repeats import Repeats
from csopt._table.roles import Roles, expected_names, find_column, find_columns
from csopt._table.schema import Schema
from csopt._table.split import Splits, make_splits, set_aside
from csopt._table.target import UNLABELLED, Target, check_class_count

__all__ = [
    "FEW_ROWS",
    "LARGEST",
    "MISSING",
    "OTHERS",
    "UNLABELLED",
    "Column",
    "Dataset",
    "FewRows",
    "Formula",
    "Number",
    "Repeats",
    "Roles",
    "Schema",
    "Splits",
    "Style",
    "Target",
    "Term",
    "Text",
    "aligned",
    "as_frame",
    "audit",
    "betrays_a_class",
    "check_class_count",
    "evaluate",
    "expected_names",
    "find_column",
    "find_columns",
    "fingerprint",
    "fit_column",
    "make_splits",
    "match_names",
    "measured",
    "moment_in_words",
    "names_of",
    "open_later",
    "read_chunks",
    "set_aside",
    "slice_rows",
    "take_rows",
    "unknowns",
]
