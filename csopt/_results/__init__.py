"""A run's folder and its result: writing, reading and wording them."""

from csopt._results import scorecard, words
from csopt._results.folder import RunFolder, as_json
from csopt._results.reading import REMEDY, RESULT_FORMAT, find_runs, read_json, read_result
from csopt._results.staging import staged, sweep_scratch
from csopt._results.words import Result

__all__ = [
    "REMEDY",
    "RESULT_FORMAT",
    "Result",
    "RunFolder",
    "as_json",
    "find_runs",
    "read_json",
    "read_result",
    "scorecard",
    "staged",
    "sweep_scratch",
    "words",
]
