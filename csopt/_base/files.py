"""Files: their encoding, and writes that leave either the old file or the whole new one."""

import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from csopt._base.errors import CsoptError

# These name an open stream, even if that leads to a file.
_STREAMS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))
_PREFIX = ".csopt-"
_LOCKS = _PREFIX + "[0-9a-f]" * 12 + ".lock"
_ENCODINGS = (
    *("ascii", "utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "latin-1"),
    *("cp1251", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030", "big5"),
)
_WORD = re.compile(rb"[^\t-?]+")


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


def guess_encoding(blocks: Iterable[bytes]) -> str | None:
    """The codec that reads these blocks of whole lines, or None if they are not text."""
    import chardet

    sample = b""
    for block in blocks:
        if not sample or (sample.isascii() and b"\0" not in sample and not block.isascii()):
            sample = _words(block)
    return chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]


def _words(block: bytes) -> bytes:
    """chardet knows prose, so it is shown a table's words, without the figures between them."""
    if b"\0" in block[:64]:
        return block[:1024]  # UTF-16 and UTF-32 cannot be parted at single bytes.
    words = list(dict.fromkeys(_WORD.findall(block)))
    # In lower case, the first is no file type's signature.
    first = [word.lower() for word in words[:8] if word.isascii()]
    return b" ".join([*first, *(word for word in words if not word.isascii()), b""])
