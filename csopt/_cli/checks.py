"""What the commands that check a model have in common: a JSON file, a page and a run in MLflow."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from csopt._base.errors import CsoptError
from csopt._base.files import scratch_folder, write_text
from csopt._base.spec import TrackingSpec
from csopt._cli.terminal import Terminal
from csopt._evidence.results import words
from csopt._evidence.results.folder import as_json
from csopt._evidence.results.owning import check_page
from csopt._evidence.results.reading import read_result

Found = Mapping[str, Any]


@dataclass(frozen=True)
class Findings:
    """Where a command's findings go. It refuses a bad place when built, before any work."""

    name: str
    """Of the files in MLflow, if no `output` is named."""
    output: Path | None
    tracking: TrackingSpec | None = None
    write_page: Callable[[Found, Path], Path] | None = None

    def __post_init__(self) -> None:
        if self.output and self.write_page:
            if self.output.suffix.lower() != ".json":
                raise CsoptError(
                    f"-o names a .json file, beside which the page is written; got {self.output}."
                )
            check_page(self.output.with_suffix(".html"))

    def keep(self, found: Found, title: str, figures: Found, tags: Found) -> None:
        """The last three describe its run in MLflow."""
        if not (self.output or self.tracking):
            return
        with scratch_folder() as scratch:
            files = [self.output or Path(scratch, f"{self.name}.json")]
            write_text(files[0], json.dumps(as_json(found), indent=2, ensure_ascii=False) + "\n")
            if self.write_page:
                files.append(self.write_page(found, files[0].with_suffix(".html")))
                Terminal().field("Report", *[str(files[-1])] * bool(self.output))
            if self.tracking:
                from csopt._tracking.opening import log_check

                run_id = log_check(self.tracking, title, figures, tags, files)
                Terminal().field("MLflow", f"run {run_id}")


def model_tags(tag: str, folder: Path) -> dict[str, Any]:
    """Its folder and, if it was tracked, its run."""
    return {f"csopt.{tag}": str(folder), f"csopt.{tag}_run_id": _logged(folder).get("run_id")}


def saving_figures(found: Found, name: str = "saving") -> dict[str, float | None]:
    low, high = found.get("saving_interval") or (None, None)
    point = None if found.get("n_unknown") else found.get("saving")
    return {name: point, f"{name}_low": low, f"{name}_high": high}


@dataclass(frozen=True)
class Alias:
    """A name for one version of a model in MLflow's registry, such as `loans@champion`."""

    model: str
    alias: str

    @classmethod
    def parse(cls, text: str, challenger: Path) -> "Alias":
        if not (found := re.fullmatch(r"([^@/:]+)@([\w-]+)", text)):
            raise CsoptError(f"--alias is MODEL@ALIAS, such as loans@champion; got {text!r}.")
        if not _logged(challenger).get("model_uri"):
            raise CsoptError(
                f"{challenger} has no model in MLflow, so --alias cannot point at it. Repeat its "
                "command with tracking on."
            )
        return cls(*found.groups())

    def move_to(self, winner: Path | None) -> str:
        """Returns what became of it."""
        from csopt._tracking.opening import move_alias

        name = f"{self.model}@{self.alias}"
        if winner is None or not (logged := _logged(winner)).get("model_uri"):
            return f"{name} stays as it is."
        return f"{name} is version {move_alias(logged, self.model, self.alias)}, from {winner}."


def show_challenge(found: Found) -> None:
    terminal, like = Terminal(), found["old"][words.metric_key(found)]  # type: ignore[arg-type]
    terminal.field("Verdict", *found["verdict"])
    terminal.notes(found["notes"])
    terminal.field("Rows", f"{found['n_rows']:,}, of which {found['n_labelled']:,} have a label")
    if not found["n_unknown"]:
        scale = words.goal_of(found).scale  # type: ignore[arg-type]
        rows = [
            [
                side,
                one["run"],
                words.number(one[scale.key], like),
                words.span(one["interval"], like),
            ]
            for side, one in (("old", found["old"]), ("new", found["new"]))
        ]
        terminal.table(["", "Run", scale.title, "95% interval"], rows, right=(2, 3))
    swaps = [
        [
            *(str(swap[side]) for side in ("incumbent", "model")),
            *(words.total(swap.get(count, 0)) for count in ("n_rows", "n_unlabelled")),
            words.total(swap["saving"]) if "saving" in swap and swap["n_rows"] else "–",
        ]
        for swap in found["swap_set"][:10]
    ]
    if swaps:
        header = ["Old decides", "New decides", "Labelled rows", "Others", "Saving in all"]
        terminal.table(header, swaps, right=(2, 3, 4))
    view: Any = {**found, "test": found["new"], "baselines": {}}
    has_savings = any("against" in one for one in found["slices"])
    for table in words.slice_tables(view, {"incumbent": "old"}) if has_savings else ():
        terminal.table(table.header, table.rows, right=range(1, len(table.header) - 1))


def show_backtest(found: Found) -> None:
    terminal, like = Terminal(), found["frozen"]
    terminal.field("Verdict", *found["verdict"])
    terminal.notes(note for note in found["notes"] if note.startswith("Warning"))
    rows = [
        [
            str(period["start"]),
            words.total(period["n_rows"]),
            *(words.number(period[key], like) for key in ("frozen", "refitted", "saving")),
            words.span(period["saving_interval"], like),
        ]
        for period in found["periods"]
    ]
    header = ["From", "Rows", "Frozen", "Refitted", "Saving", "95% interval"]
    terminal.table(header, rows, right=range(1, 6))


def _logged(folder: Path) -> dict[str, Any]:
    return (read_result(folder).get("mlflow") or {}) if (folder / "result.json").is_file() else {}
