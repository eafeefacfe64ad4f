"""A run's model, result and report change together or not at all.

They are written to a folder of their own, whose renaming is the moment of change. Whoever next
opens the run finishes moving them into place, should a kill have come in between.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from csopt._base.files import cannot_write

_WRITING, _WRITTEN = ".writing", ".written"
_RESULT = "result.json"


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a folder whose files take the place of those in `folder` if the block succeeds."""
    writing = folder / _WRITING
    shutil.rmtree(writing, ignore_errors=True)
    try:
        yield writing
        settle(folder)
        writing.rename(folder / _WRITTEN)
    except OSError as error:
        raise cannot_write(folder, error) from error
    finally:
        shutil.rmtree(writing, ignore_errors=True)
        settle(folder)


def settle(folder: Path) -> None:
    """Move what is wholly written into place. The result is absent until all the rest is there."""
    written = folder / _WRITTEN
    if not written.is_dir():
        return
    try:
        with FileLock(folder / "study" / "settle.lock"):
            if (written / _RESULT).exists():
                _move(written, folder)
            shutil.rmtree(written, ignore_errors=True)
    except OSError as error:
        raise cannot_write(folder, error) from error


def _move(written: Path, folder: Path) -> None:
    files = [path.relative_to(written) for path in written.rglob("*") if path.is_file()]
    for name in files:
        with suppress(FileNotFoundError):
            shutil.copymode(folder / name, written / name)
    (folder / _RESULT).unlink(missing_ok=True)
    for name in sorted(files, key=lambda name: name == Path(_RESULT)):
        (folder / name).parent.mkdir(exist_ok=True)
        (written / name).replace(folder / name)
