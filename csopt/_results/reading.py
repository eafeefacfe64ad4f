"""Read what a run left in its folder."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from csopt._base import CsoptError

KNOWN_FORMAT = 1
_SECTIONS = {"format_version", "task", "data", "costs", "search", "best"}
REMEDY = "Repeat the run's command with the same output to write it again."


def find_runs(folders: Sequence[Path]) -> list[Path]:
    """Each folder if it is a run's, or else the runs directly inside it."""
    runs = []
    for folder in folders:
        found = [folder] if (folder / "result.json").is_file() else []
        found = found or sorted(path.parent for path in folder.glob("*/result.json"))
        if not found:
            raise _no_run(folder)
        runs += found
    return list(dict.fromkeys(runs))


def read_result(folder: Path) -> dict[str, Any]:
    if not (folder / "result.json").is_file():
        raise _no_run(folder)
    result = read_json(folder / "result.json")
    version = result.get("format_version") if isinstance(result, dict) else None
    if isinstance(version, int) and version > KNOWN_FORMAT:
        raise CsoptError(
            f"{folder} holds a run in format {version}, but this csopt knows format "
            f"{KNOWN_FORMAT}. Upgrade csopt."
        )
    if version is None or not _SECTIONS.issubset(result):
        raise CsoptError(f"{folder / 'result.json'} is not a result of csopt's. {REMEDY}")
    return result


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise CsoptError(f"{path} is missing or damaged ({error}). {REMEDY}") from error


def _no_run(folder: Path) -> CsoptError:
    fault = "holds no finished run (no result.json)" if folder.is_dir() else "is not a folder"
    return CsoptError(f"{folder} {fault}. Name the output folder of a run or of a sweep.")
