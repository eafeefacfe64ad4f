"""What the commands print. Users' text is never read as markup."""

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from csopt._base.result import Result
from csopt._base.wording import counted, printable, redact
from csopt._evidence.results import scorecard, words
from csopt._evidence.results.advice import advice

_INDENT = 9
_WIDE = 120
_STYLES = {"better": "green", "worse": "red", "failed": "red", "the model": "bold"}
_LABEL_STYLES = {"Warning": "bold yellow", "Failed": "bold red"}


class Terminal:
    def __init__(self, stream: TextIO | None = None) -> None:
        self.console = Console(file=stream, markup=False, emoji=False, highlight=False)
        self._is_after_table = False
        if not self.console.is_terminal:
            self.console.width = 200

    def say(self, text: str, style: str = "") -> None:
        self._print(self.text(text, style))

    def error(self, text: str) -> None:
        Terminal(sys.stderr).say(text)

    def heading(self, text: str) -> None:
        self.say(f"\n{text}", "bold underline")

    def field(self, label: str, *lines: str) -> None:
        """Lines under a label. A path or a link is never broken, so it can be copied."""
        for position, line in enumerate(lines):
            head = Text(f"{label * (not position):<{_INDENT}}", _LABEL_STYLES.get(label, "bold"))
            body = self.text(line)
            width = self.console.width - _INDENT
            if self.console.is_terminal and max(map(len, line.split()), default=0) < width:
                body = Text("\n" + " " * _INDENT).join(body.wrap(self.console, width))
            self._print(Text.assemble(head, body))

    def notes(self, notes: Iterable[Mapping[str, str] | str]) -> None:
        for note in notes:
            if isinstance(note, str):
                kind = "Warning" if note.startswith("Warning: ") else "Note"
                self.field(kind, note.removeprefix("Warning: "))
            else:
                self.field(note["kind"].title(), note["text"])

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[int] = ()
    ) -> None:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
        for position, title in enumerate(header):
            if position in right:
                table.add_column(self.text(title), justify="right", no_wrap=True)
            else:
                table.add_column(self.text(title), overflow="fold")
        for row in rows:
            table.add_row(*(self.text(cell, _STYLES.get(cell, "")) for cell in row))
        self.console.line(0 if self._is_after_table else 1)
        self.console.print(table)
        self.console.line()
        self._is_after_table = True

    def verdict(self, evidence: Result) -> None:
        """What to do, and then why."""
        self.field("Verdict", str(advice(evidence)), *evidence.get("verdict", []))

    def scores(self, evidence: Result) -> None:
        if evidence.get("test"):
            table = words.score_table(evidence)
            self.table(table.header, table.rows, right=(1, 2, 3, 5, 6))
        for table in words.slice_tables(evidence, words.baseline_titles(evidence)):
            self.table(table.header, table.rows, right=range(1, len(table.header) - 1))
        self._impact(evidence.get("slices", []))

    def drift(self, drift: Mapping[str, Any]) -> None:
        quiet = f"None in {counted(drift['n_rows'], 'row')}."
        self.field("Alerts", *([alert["text"] for alert in drift["alerts"]] or [quiet]))
        self.notes(note for note in drift["notes"] if note.startswith("Warning"))
        rows = [
            [
                column["column"],
                f"{column['shift']:.2f}",
                *(f"{share:.1%}" for share in (*column["missing"].values(), column["unseen"])),
            ]
            for column in drift["columns"][:10]
        ]
        if rows:
            header = ["Column", "Stability index", "Missing before", "Missing now", "Unseen"]
            self.table(header, rows, right=range(1, 5))
        self._impact(drift["slices"])
        if drift["slices"] and drift["slices"][0]["favourable"] is None:
            self.field("Note", "For impact ratios, name a decision as report.favourable.")

    def result(self, result: Result, shown: Collection[Any] = ()) -> None:
        """The end of a run. `shown` are the notes that were printed when it began."""
        folder = Path(result["output"])
        self.console.line()
        self.verdict(result)
        if result.get("interrupted"):
            self.field(
                "Warning", f"The search was cut short. Repeat it with output={folder} to go on."
            )
        said = result["verdict"]
        self.notes(x for x in result["notes"] if x not in shown and x["text"] not in said)
        self.scores(result)
        self._scorecard(result)
        if implied := words.implied_costs(result, 6):
            self.field("Costs", "The measure implies that", *implied)
        if bound := result.get("bound"):
            self.field("Bound", bound["summary"])
        self.field("Monotone", *words.monotone_lines(result))
        self.field("Trained" if result.get("refit") else "Searched", words.search_line(result))
        self.field("Model", *filter(None, [words.model_line(result), words.winning_loss(result)]))
        if result.get("scorecard") or result.get("slices"):
            # Their tables push the verdict off the screen.
            self.field("In short", str(advice(result)))
        self.field("Output", str(folder))
        self.field("Report", str(folder / "report.html"))
        mlflow = result.get("mlflow") or {}
        if url := mlflow.get("url"):
            self.field("MLflow", url)
            if not str(mlflow["tracking_uri"]).startswith("http"):
                self.field("", f"opens while this runs: csopt ui {folder}")

    def comparison(self, results: Mapping[Path, Result], failures: Iterable[Path] = ()) -> None:
        from csopt._evidence.report.curves import paired_differences

        header = ["Run", "Metric", *words.COMPARISON_HEADER]
        groups = words.ranked(results)
        behind = {
            folder: gap for runs in groups for folder, gap in paired_differences(runs).items()
        }
        rows = [
            [
                folder.name,
                words.metric_name(result).removesuffix(" a row"),
                *words.comparison_row(result, behind.get(folder)),
            ]
            for group in groups
            for folder, result in group.items()
        ]
        rows += [[folder.name, "failed"] for folder in failures]
        if self.console.width < _WIDE:
            header, *rows = (row[:2] + row[3:5] + row[7:] for row in (header, *rows))
        numeric = range(header.index("Validation"), len(header))
        self.table(header, rows, right=numeric)

    def _impact(self, slices: Sequence[Mapping[str, Any]]) -> None:
        for table in words.impact_tables(slices):
            self.table(table.header, table.rows, right=(1, 2, 3, 4))

    def _scorecard(self, result: Result) -> None:
        if card := result.get("scorecard"):
            table = scorecard.points_table(result)
            self.table(table.header, table.rows, right=range(2, len(table.header)))
            self.field("Score", *(scorecard.cutoff_lines(result) or scorecard.total_lines(result)))
            self.field("Use", *card["notes"])
            if cutoffs := scorecard.cutoffs_table(result):
                self.table(cutoffs.header, cutoffs.rows, right=(1, 2, 3))
                self.field("", "The shares, rates and costs above are those of the training rows.")
        if result.get("by_size"):
            self.field("Size", scorecard.size_line(result))

    def _print(self, text: Text) -> None:
        self.console.print(text, soft_wrap=True)
        self._is_after_table = False

    def text(self, text: str, style: str = "") -> Text:
        """Without passwords, and in characters that the console can print."""
        encoding = self.console.encoding
        safe = printable(redact(text)).encode(encoding, "backslashreplace").decode(encoding)
        return Text(safe, style)
