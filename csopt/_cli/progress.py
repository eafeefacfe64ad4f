"""A run as it goes: what it is about, then a bar in a terminal or a line for each step in a log."""

import math
import time
from typing import Any, Self

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from csopt._base.messages import STAGES, showing
from csopt._base.records import TrialRecord
from csopt._base.result import Result
from csopt._base.spec import SearchSpec
from csopt._base.states import to_state
from csopt._base.wording import counted
from csopt._cli.terminal import Terminal
from csopt._evidence.results import words

_QUIET_SECONDS = 30
_FAILURES_SHOWN = 3
_BAR_WIDTH = 14


class TerminalProgress:
    def __init__(self, terminal: Terminal) -> None:
        self.notes: list[Any] = []
        self._terminal = terminal
        self._budget, self._status = SearchSpec(), ""
        self._started = self._spoke = time.monotonic()
        self._ended = self._failed = 0
        self._least = math.inf
        self._stages = showing(STAGES, self._update)
        self._live = Live(console=terminal.console, get_renderable=self._bar, transient=True)

    def __enter__(self) -> Self:
        self._stages.__enter__()
        if self._terminal.console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()
        self._stages.__exit__(None, None, None)

    def start(self, summary: Result, budget: SearchSpec, n_earlier: int) -> None:
        self.notes = list(summary["notes"])
        self._started = time.monotonic()
        self._budget, self._ended, self._status = budget, n_earlier, ""
        field = self._terminal.field
        field("Data", words.data_line(summary["data"]))
        field("Test", summary["data"]["split"])
        field("Costs" if words.goal_of(summary).uses_costs else "Goal", *words.goal_lines(summary))
        self._terminal.notes(self.notes)
        limits = [counted(budget.n_trials, "trial")] if budget.n_trials else []
        limits += [f"{budget.timeout:g} s"] if budget.timeout else []
        label = "Refit" if summary.get("refit") else "Search"
        field(label, f"{' or '.join(limits)}, kept in {summary['output']}")

    def trial(self, record: TrialRecord) -> None:
        self._ended = max(self._ended + 1, record.number + 1)
        title = f"Trial {record.number}"
        learner = words.learner(to_state(record.candidate))
        if record.state == "failed":
            self._failed += 1
            if self._failed <= _FAILURES_SHOWN:
                self._tell(f"{title}: {learner} failed: {record.reason}")
        elif record.state == "complete" and record.scores and record.scores.value < self._least:
            self._least = record.scores.value
            self._update(f"{title} is the best so far: {learner}")
        elif not self._live.is_started and time.monotonic() - self._spoke > _QUIET_SECONDS:
            self._tell(f"{counted(self._ended, 'trial')} so far")

    def _update(self, line: str) -> None:
        """In a terminal it stands beside the bar, and leaves the screen to the verdict."""
        self._status = line
        if not self._live.is_started:
            self._tell(line)

    def _tell(self, line: str) -> None:
        self._spoke = time.monotonic()
        self._terminal.field("", line)

    def _bar(self) -> Table:
        elapsed = time.monotonic() - self._started
        share = max(
            self._ended / (self._budget.n_trials or math.inf),
            elapsed / (self._budget.timeout or math.inf),
        )
        so_far = f"{counted(self._ended, 'trial')}, {elapsed:.0f} s"
        status = self._terminal.text(f"{so_far}  {self._status}")
        status.truncate(max(self._terminal.console.width - 2 * _BAR_WIDTH, 20), overflow="ellipsis")
        line = Table.grid(padding=(0, 1))
        line.add_row(" " * 8, ProgressBar(1.0, share, width=_BAR_WIDTH), status)
        return line
