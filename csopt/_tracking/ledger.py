"""The trials that a tracker has been told of: which lead, and whose models to keep."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from csopt._base.records import TrialRecord
from csopt._tracking.entries import Heading, Point, RunEntry, progress_points, trial_entries


class PendingRuns:
    def __init__(self, heading: Heading) -> None:
        self._heading = heading
        self._records: dict[int, TrialRecord] = {}
        self._files: dict[int, Path | None] = {}
        self._leader: TrialRecord | None = None
        self._kept: set[int | None] = set()

    def add(self, record: TrialRecord, model_file: Path | None) -> None:
        self._records[record.number] = record
        self._files[record.number] = model_file or self._files.get(record.number)
        if _beats(record, self._leader):
            self._leader = record
            if self._heading.models == "improving":
                self._kept.add(record.number)

    def crown(self, number: int | None) -> None:
        """Keep the model of the winner, which need not be the trial with the least value."""
        if self._heading.models != "none":
            self._kept.add(number)

    def trials(self, numbers: Sequence[int] = ()) -> Iterator[RunEntry]:
        """The runs of these trials, or else of all."""
        for number in numbers or sorted(self._records):
            keep = self._heading.models == "all" or number in self._kept
            model = self._files.get(number) if keep else None
            yield from trial_entries(self._records[number], model, self._heading)

    def progress(self, whole: bool = False) -> list[Point]:
        """The best-so-far curves. Unless `whole`, they stop at a trial in flight: it may lead."""
        points, leader = [], None
        for place, (number, record) in enumerate(sorted(self._records.items())):
            leader = record if _beats(record, leader) else leader
            if leader and (whole or number == place):
                points += progress_points(record, leader, self._heading.scale)
        return points


def _beats(record: TrialRecord, leader: TrialRecord | None) -> bool:
    return record.state == "complete" and (not leader or record.scored.value < leader.scored.value)
