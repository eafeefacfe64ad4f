"""Which files are csopt's to replace. It refuses a place where it would replace any other."""

from pathlib import Path

from csopt._base.errors import CsoptError, listing
from csopt._base.files import cannot_write

_RUN_FILES = (
    *("config.yaml", "result.json", "report.html", "trials.json"),
    *("evidence.npz", "validation.npz", "rows.npz"),
)
RUN_FOLDERS = ("model", "charts", "trials", "study")
_CLAIM = "study/csopt.run"
_TITLE = " · csopt</title>"
# Any one of these shows a run's folder, however old it is and however early its run was killed.
_SIGNS = {
    _CLAIM: b"",
    "study/journal.log": b'"csopt',
    "result.json": b'"csopt_version"',
}


def run_files(folder: Path) -> list[Path]:
    """The files in `folder` that stand where a run writes."""
    named = [folder / name for name in (*_RUN_FILES, *RUN_FOLDERS)]
    inner = [path for name in RUN_FOLDERS for path in (folder / name).rglob("*")]
    return [path for path in named + inner if path.is_file()]


def claim_run_folder(folder: Path) -> None:
    """Refuse a folder in which a run would replace someone's files; else mark it as a run's."""
    try:
        # Listed before the signs are read, since a run that starts meanwhile leaves its sign first.
        found = run_files(folder)
        if found and not _is_run(folder, found):
            names = dict.fromkeys(path.relative_to(folder).parts[0] for path in found)
            raise CsoptError(
                f"{folder} is not the folder of a run, and a run would write over its "
                f"{listing(names)}. Name a new folder as the output."
            )
        if not (folder / _CLAIM).exists():
            (folder / _CLAIM).parent.mkdir(exist_ok=True)
            (folder / _CLAIM).touch()
    except OSError as error:
        raise cannot_write(folder, error) from error


def is_free(path: Path, sign: str) -> bool:
    """Whether nothing stands there but a file of csopt's, which is known by its `sign`."""
    return not path.exists() or _has(path, sign.encode())


def check_page(page: Path) -> Path:
    """A page whose name csopt chose may replace only a page of csopt's."""
    if not is_free(page, _TITLE):
        raise CsoptError(
            f"{page} was not written by csopt, which would write its own page there. "
            "Move it, or name another output."
        )
    return page


def check_output(output: Path, *inputs: Path) -> None:
    """Refuse an output that is one of the inputs, or a file of a run among them."""
    folders = [path for path in inputs if path.is_dir()]
    inside = [path for folder in folders for path in run_files(folder)]
    inside += [path for folder in folders for path in folder.glob("model.csopt")]
    if output.exists() and any(x.exists() and output.samefile(x) for x in (*inputs, *inside)):
        raise CsoptError(f"-o {output} would overwrite the input. Choose another name.")


def _is_run(folder: Path, found: list[Path]) -> bool:
    if any(_has(folder / name, sign) for name, sign in _SIGNS.items()):
        return True
    # With its study in a database, an unfinished run of 0.1 or 0.2 left little but its settings.
    others = {path.relative_to(folder).parts[0] for path in found} - {"trials", "study"}
    storages = (b"\n  storage: postgres", b"\n  storage: sqlite")
    return others == {"config.yaml"} and any(_has(folder / "config.yaml", x) for x in storages)


def _has(path: Path, sign: bytes) -> bool:
    try:
        with path.open("rb") as file:
            return sign in file.read(2**14)
    except OSError:
        return False
