"""A run's folder and its result: writing, reading and wording them."""

from csopt._results import words
from csopt._results.folder import FORMAT_VERSION, RunFolder, as_json
from csopt._results.reading import REMEDY, find_runs, read_json, read_result
from csopt._results.words import Result

__all__ = [
    "FORMAT_VERSION",
    "REMEDY",
    "Result",
    "RunFolder",
    "as_json",
    "find_runs",
    "read_json",
    "read_result",
    "words",
]
