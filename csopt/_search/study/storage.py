"""Where a study is kept: in memory, in a journal or in a database, and its locks."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout
from optuna.storages import BaseStorage, InMemoryStorage, JournalStorage
from optuna.storages.journal import JournalFileBackend

from csopt._base.errors import CsoptError
from csopt._base.files import cannot_write

JOURNAL = "journal.log"


class Locks:
    """Named locks that end with their process, so that a free lock proves its holder dead.

    These hold nothing, which is enough for a study that no other process can reach.
    """

    @property
    def trusted(self) -> bool:
        """False just after an outage, while live holders may not have their locks back yet."""
        return True

    def acquire(self, name: str, *, wait: bool = False) -> bool:
        return True

    def release(self, name: str, *, for_good: bool = False) -> None:
        """With `for_good`, nothing is left for the lock to guard."""

    def close(self) -> None:
        """Release every lock. The object can be used again."""


class FileLocks(Locks):
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: dict[str, BaseFileLock] = {}

    def acquire(self, name: str, *, wait: bool = False) -> bool:
        if name not in self._held:
            lock = FileLock(self._folder / f"{name}.lock", thread_local=False)
            try:
                lock.acquire(blocking=wait, poll_interval=0.005)
            except Timeout:
                return False
            self._held[name] = lock
        return True

    def release(self, name: str, *, for_good: bool = False) -> None:
        if lock := self._held.pop(name, None):
            lock.release()
            if for_good:
                with suppress(OSError):
                    Path(lock.lock_file).unlink()

    def close(self) -> None:
        for name in list(self._held):
            self.release(name)


@dataclass
class StudyStore:
    storage: BaseStorage
    locks: Locks
    place: str
    """For messages, so without any password."""

    def attempt(self, action: Callable[[], Any], give_up: Callable[[], bool]) -> Any:
        """Do something with the storage. `action` must be safe to repeat."""
        try:
            return action()
        except OSError as error:
            raise cannot_write(Path(self.place), error) from error

    def close(self) -> None:
        self.locks.close()


def open_journal(folder: Path | None) -> StudyStore:
    if folder is None:
        return StudyStore(InMemoryStorage(), Locks(), "memory")
    path = folder / "study" / JOURNAL
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("ab").close()
        storage = JournalStorage(JournalFileBackend(str(path), _AppendLock(path)))  # type: ignore[arg-type]
    except OSError as error:
        raise cannot_write(path, error) from error
    except (ValueError, KeyError, TypeError, AssertionError) as error:
        raise CsoptError(
            f"The study in {path} is damaged ({error!r}). Restore the file, or choose another "
            "output to start afresh."
        ) from error
    return StudyStore(storage, FileLocks(path.parent), str(path))


class _AppendLock:
    """Optuna's own lock outlives a killed holder by 30 s, and its appends follow a torn line."""

    def __init__(self, journal: Path) -> None:
        self._journal = journal
        self._locks = FileLocks(journal.parent)

    def acquire(self) -> bool:
        self._locks.acquire("journal", wait=True)
        try:
            self._drop_torn_line()
        except BaseException:
            self.release()
            raise
        return True

    def release(self) -> None:
        self._locks.release("journal")

    def _drop_torn_line(self) -> None:
        with self._journal.open("rb+") as journal:
            journal.seek(max(journal.seek(0, os.SEEK_END) - 1, 0))
            if journal.read(1) not in (b"", b"\n"):
                journal.seek(0)
                journal.truncate(journal.read().rfind(b"\n") + 1)
