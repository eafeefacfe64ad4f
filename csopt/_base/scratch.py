"""Scratch folders. Each is locked while in use, so those of killed commands can be told."""

import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

_PREFIX = ".csopt-"
_LOCKS = _PREFIX + "[0-9a-f]" * 12 + ".lock"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield a private folder in `parent`, or among the system's temporary files."""
    parent = parent or Path(tempfile.gettempdir())
    remove_abandoned(parent)
    folder = parent / f"{_PREFIX}{uuid.uuid4().hex[:12]}"
    lock = folder.with_suffix(".lock")
    try:
        with ExitStack() as held:
            with suppress(NotImplementedError):  # Some file systems have no locks.
                held.enter_context(_locked(lock, wait=True))
            folder.mkdir(0o700)
            yield folder
    finally:
        _remove(lock)


def remove_abandoned(parent: Path) -> None:
    for lock in parent.glob(_LOCKS):
        # A folder that is in use, or another user's, stays.
        with suppress(OSError, NotImplementedError), _locked(lock, wait=False):
            _remove(lock)


def _locked(lock: Path, *, wait: bool) -> Any:
    from filelock import FileLock  # Late, since a served model writes nothing and may lack it.

    return FileLock(lock, blocking=wait)


def _remove(lock: Path) -> None:
    shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
    with suppress(OSError):
        lock.unlink()
