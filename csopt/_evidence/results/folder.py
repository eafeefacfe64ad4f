"""A run's folder: where it is, and the files that describe the run."""

import json
import math
import re
import time
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.files import cannot_write, remove_abandoned, replacing, write_text
from csopt._base.records import TrialRecord
from csopt._base.result import Result
from csopt._base.states import to_state
from csopt._data.io.write import write_table
from csopt._evidence.results.owning import RUN_FOLDERS, claim_run_folder, is_free
from csopt._evidence.results.reading import NewerFormat, read_result
from csopt._evidence.results.scorecard import CSV_FILES, csv_tables


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.model = self.path / "model"
        self.result = self.path / "result.json"

    @classmethod
    def open(cls, output: str | None, name: str) -> "RunFolder":
        """The folder `output`, or a new one under `runs/`."""
        stem = re.sub(r"[^\w.-]+", "_", name) + time.strftime("-%Y%m%d-%H%M%S")
        for attempt in count(1):
            fresh = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
            folder = cls(Path(output) if output else fresh)
            try:
                # Creating a fresh folder claims it against runs started in the same second.
                folder.path.mkdir(parents=True, exist_ok=bool(output))
            except OSError as error:
                if output or not isinstance(error, FileExistsError) or not fresh.is_dir():
                    raise cannot_write(folder.path, error) from error
            else:
                break
        claim_run_folder(folder.path)
        for inner in (".", *RUN_FOLDERS):
            remove_abandoned(folder.path / inner)
        return folder

    def trial_model(self, number: int, fit: int | None = None) -> Path:
        name = str(number) if fit is None else f"{number}.fit{fit}"
        return self.path / "trials" / f"{name}.csopt"

    def artifacts(self) -> list[Path]:
        """The files worth a copy in MLflow."""
        named = [self.path / name for name in ("config.yaml", "result.json", "report.html")]
        named += [self.path / x for x, start in CSV_FILES.items() if is_free(self.path / x, start)]
        return [
            path for path in [*named, *sorted(self.path.glob("charts/[!.]*"))] if path.is_file()
        ]

    def earlier_result(self) -> Result | None:
        """The result that stands in the folder, if there is a readable one."""
        try:
            return read_result(self.path)
        except NewerFormat:
            raise
        except CsoptError:
            return None

    def write_config(self, text: str) -> None:
        write_text(self.path / "config.yaml", text)

    def write_trials(self, records: Sequence[TrialRecord]) -> None:
        trials = as_json(to_state(list(records)))
        write_text(self.path / "trials.json", json.dumps(trials, ensure_ascii=False))

    def write_evidence(self, arrays: Mapping[str, Any]) -> None:
        with replacing(self.path / "evidence.npz") as scratch:
            np.savez(scratch, **arrays)

    def write_scorecard(self, result: Result, run: Path) -> None:
        """As CSV files. They give way to any of the same names that someone has put in `run`."""
        for name, table in csv_tables(result).items():
            if is_free(run / name, CSV_FILES[name]):
                write_table([table], self.path / name)

    def write_result(self, result: Result) -> None:
        write_text(self.result, json_text(result))


def json_text(value: Any) -> str:
    """Indented for reading, unless a line for each cell of its matrices would make it vast."""
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return (text if len(text) > 500_000 else json.dumps(value, indent=2, ensure_ascii=False)) + "\n"


def as_json(value: Any) -> Any:
    """`value` in the types of strict JSON, where NaN and infinity become null."""
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return as_json(value.tolist())
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
