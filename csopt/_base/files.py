"""Writes that leave either the old file or the whole new one, and their scratch folders."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from csopt._base.errors import CsoptError

# These name an open stream, even if that leads to a file.
_STREAMS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))
_PREFIX = ".csopt-"
_LOCKS = _PREFIX + "[0-9a-f]" * 12 + ".lock"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block succeeds.

    The file keeps its mode and owner, and a symbolic link stays one. A device or pipe is yielded
    itself, since it must be written to.
    """
    try:
        if (path.exists() and not path.is_file()) or path.parent in _STREAMS:
            yield path
            return
        real = Path(os.path.realpath(path))
        real.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(real.parent) as folder:
            scratch = folder / path.name
            if real.exists():
                scratch.touch()
                with suppress(OSError, LookupError):
                    shutil.chown(scratch, group=real.stat().st_gid)
                    shutil.chown(scratch, user=real.stat().st_uid)
                with suppress(PermissionError):  # Some file systems have no modes.
                    shutil.copymode(real, scratch)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(real)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise cannot_write(path, error) from error


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def cannot_write(path: Path | str, error: OSError) -> CsoptError:
    return CsoptError(
        f"Cannot write {path}: {error.strerror or error}. "
        "Free some space or choose a folder that you can write to, then repeat the command."
    )


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield a private folder in `parent`, or among the system's temporary files.

    It is locked while in use, so that those of killed commands can be told.
    """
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
