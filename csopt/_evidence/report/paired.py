"""Differences between runs that were tested on the same rows."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from csopt._data.table.dataset import Dataset
from csopt._evidence.intervals import Bootstrap
from csopt._evidence.paired import PairedComparison
from csopt._evidence.report.curves import HeldOut
from csopt._evidence.results import words
from csopt._evidence.results.words import Result


def paired_differences(runs: Mapping[Path, Result]) -> dict[Path, dict[str, Any]]:
    """What the first run, the best in validation, saves against each that shares its test rows."""
    (first, leader), *others = runs.items()
    alike = [folder for folder, result in others if _test_rows(result) == _test_rows(leader)]
    if not (leader["test"] and alike):
        return {}
    rows = HeldOut.read(first / "evidence.npz")
    data = Dataset(rows.labels, rows.labels, rows.costs, rows.weights, rows.units)
    paired = PairedComparison(words.goal_of(leader), data, rows.decisions, Bootstrap(data, 0))
    return {
        folder: paired.against(HeldOut.read(folder / "evidence.npz").decisions) for folder in alike
    }


def _test_rows(result: Result) -> object:
    data = result["data"]
    rows = data.get("test_fingerprint") or (data["fingerprint"], data["split"], result["seed"])
    return rows, result["costs"]["decisions"]
