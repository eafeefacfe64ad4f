"""Read what a run left in its folder."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from csopt._base.errors import CsoptError
from csopt._base.result import Result
from csopt._base.spec import is_number
from csopt._decide.cone.t_search import with_advice
from csopt._evidence.results.staging import settle

RESULT_FORMAT = 1
_SECTIONS = {"format_version", "task", "data", "costs", "search", "best"}
REMEDY = "Repeat the run's command with the same output to write it again."


class NewerFormat(CsoptError):
    """A later release wrote it, so it must not be overwritten."""


def find_runs(folders: Sequence[Path]) -> list[Path]:
    """Each folder if it is a run's, or else the runs directly inside it."""
    runs = []
    for folder in folders:
        settle(folder)
        found = [folder] if (folder / "result.json").is_file() else []
        found = found or sorted(path.parent for path in folder.glob("*/result.json"))
        if not found:
            raise _no_run(folder)
        runs += found
    return list(dict.fromkeys(runs))


def read_result(folder: Path) -> Result:
    settle(folder)
    if not (folder / "result.json").is_file():
        raise _no_run(folder)
    result = read_json(folder / "result.json")
    version = result.get("format_version") if isinstance(result, dict) else None
    if isinstance(version, int) and version > RESULT_FORMAT:
        raise NewerFormat(
            f"{folder} holds a run in format {version}, but this csopt knows format "
            f"{RESULT_FORMAT}. Upgrade csopt."
        )
    if version is None or not _SECTIONS.issubset(result):
        raise CsoptError(f"{folder / 'result.json'} is not a result of csopt's. {REMEDY}")
    if result.get("bound"):
        result["bound"] = with_advice(result["bound"])
    return result if "goal" in result else result | {"goal": _first_goal(result)}


def _first_goal(result: Result) -> dict[str, Any]:
    """Release 0.1 gave only the task. An F-measure's background was the class cheapest to miss."""
    classes, positive = result["data"]["classes"], result["data"]["positive"]
    dearest = [max(filter(is_number, row), default=0) for row in result["costs"]["matrix"]]
    background = dearest.index(min(dearest)) if positive is None else 1 - classes.index(positive)
    return result["task"] | {
        "n_classes": len(classes),
        "background": background,
        "classes": classes,
    }


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise CsoptError(f"{path} is missing or damaged ({error}). {REMEDY}") from error


def _no_run(folder: Path) -> CsoptError:
    fault = "holds no finished run (no result.json)" if folder.is_dir() else "is not a folder"
    return CsoptError(f"{folder} {fault}. Name the output folder of a run or of a sweep.")
