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

_INDENT = 9
_WIDE = 120
_STYLES = {"better": "green", "worse": "red", "failed": "red", "tuned model": "bold"}
_LABEL_STYLES = {"Warning": "bold yellow", "Failed": "bold red"}


class Terminal:
    def __init__(self, stream: TextIO | None = None) -> None:
        self.console = Console(file=stream, markup=False, emoji=False, highlight=False)
        if not self.console.is_terminal:
            self.console.width = 200

    def say(self, text: str, style: str = "") -> None:
        self._print(self._text(text, style))

    def error(self, text: str) -> None:
        Terminal(sys.stderr).say(text)

    def heading(self, text: str) -> None:
        self.say(f"\n{text}", "bold underline")

    def field(self, label: str, *lines: str) -> None:
        """Lines under a label. A path or a link is never broken, so it can be copied."""
        for position, line in enumerate(lines):
            head = Text(f"{label * (not position):<{_INDENT}}", _LABEL_STYLES.get(label, "bold"))
            body = self._text(line)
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
                table.add_column(self._text(title), justify="right", no_wrap=True)
            else:
                table.add_column(self._text(title), overflow="fold")
        for row in rows:
            table.add_row(*(self._text(cell, _STYLES.get(cell, "")) for cell in row))
        self.console.line()
        self.console.print(table)
        self.console.line()

    def scores(self, evidence: Result) -> None:
        if evidence.get("test"):
            table = words.score_table(evidence)
            self.table(table.header, table.rows, right=(1, 2, 3, 5, 6))
        for table in words.slice_tables(evidence):
            self.table(table.header, table.rows, right=range(1, len(table.header) - 1))
        self._impact(evidence.get("slices", []))
        self.field("Verdict", *evidence.get("verdict", []))

    def drift(self, drift: Mapping[str, Any]) -> None:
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
        quiet = f"None in {counted(drift['n_rows'], 'row')}."
        self.field("Alerts", *([alert["text"] for alert in drift["alerts"]] or [quiet]))

    def result(self, result: Result, shown: Collection[Any] = ()) -> None:
        """The end of a run. `shown` are the notes that were printed when it began."""
        best, folder = result["best"], Path(result["output"])
        self.field("Trained" if result.get("refit") else "Searched", words.search_line(result))
        if result.get("interrupted"):
            self.field(
                "Warning", f"The search was cut short. Repeat it with output={folder} to go on."
            )
        self.notes(note for note in result["notes"] if note not in shown)
        params = " ".join(words.settings(best["params"]))
        score = f"{words.number(words.cv_score(result))} in validation"
        self.field("Best", f"trial {best['trial']}: {words.learner(best)}", params)
        self.field("Model", f"{words.model_line(result)}; {score}")
        self.field("Loss", *filter(None, [words.loss_line(result)]))
        self.field("Monotone", *words.monotone_lines(result))
        self._scorecard(result)
        self.scores(result)
        if implied := words.implied_costs(result, 6):
            self.field("Costs", "The measure implies that", *implied)
        if bound := result.get("bound"):
            self.field("Bound", bound["summary"])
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

    def _text(self, text: str, style: str = "") -> Text:
        encoding = self.console.encoding
        safe = printable(redact(text)).encode(encoding, "backslashreplace").decode(encoding)
        return Text(safe, style)
