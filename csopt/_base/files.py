"""Writes that leave either the old file or the whole new one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from csopt._base.errors import CsoptError
from csopt._base.scratch import scratch_folder

# These name an open stream, even if that leads to a file.
_STREAMS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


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
