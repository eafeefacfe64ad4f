"""The trials that a tracker has been told of: which lead, and whose models to keep."""

from collections.abc import Iterable
from pathlib import Path

from csopt._base import TrialRecord
from csopt._tracking.entries import Entry, Point, progress_points, trial_entries

MODEL_SETTINGS = ("all", "improving", "best", "none")


class Ledger:
    def __init__(self, models: str, dataset: str | None) -> None:
        self._models, self._dataset = models, dataset
        self._records: dict[int, TrialRecord] = {}
        self._files: dict[int, Path | None] = {}
        self._leader: TrialRecord | None = None
        self._kept: set[int] = set()
        self._plotted = 0
        self._plotted_leader: TrialRecord | None = None

    def add(self, record: TrialRecord, model_file: Path | None) -> None:
        self._records[record.number] = record
        self._files[record.number] = model_file or self._files.get(record.number)
        if _beats(record, self._leader):
            self._leader = record
            if self._models == "improving":
                self._kept.add(record.number)

    def crown(self, number: int | None) -> None:
        """Keep the model of the winner, which need not be the trial with the least value."""
        if number is not None and self._models != "none":
            self._kept.add(number)

    def numbers(self) -> list[int]:
        return sorted(self._records)

    def trials(self, numbers: Iterable[int]) -> Iterable[Entry]:
        for number in numbers:
            keep = self._models == "all" or number in self._kept
            model = self._files[number] if keep else None
            yield from trial_entries(self._records[number], model, self._dataset)

    def new_progress(self) -> list[Point]:
        """The curve's next points. It waits at a trial in flight, which may yet lead."""
        points = []
        while record := self._records.get(self._plotted):
            if _beats(record, self._plotted_leader):
                self._plotted_leader = record
            if self._plotted_leader:
                points += progress_points(record, self._plotted_leader)
            self._plotted += 1
        return points

    def whole_progress(self) -> list[Point]:
        points, leader = [], None
        for _, record in sorted(self._records.items()):
            leader = record if _beats(record, leader) else leader
            points += progress_points(record, leader) if leader else []
        return points


def _beats(record: TrialRecord, leader: TrialRecord | None) -> bool:
    if record.state != "complete" or not record.scores:
        return False
    return not (leader and leader.scores) or record.scores.value < leader.scores.value
