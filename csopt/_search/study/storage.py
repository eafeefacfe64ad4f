"""Where a study is kept: in memory, in a journal in the run's folder, or in a database."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from optuna.storages import BaseStorage, InMemoryStorage, JournalStorage
from optuna.storages.journal import JournalFileBackend

from csopt._base.errors import CsoptError
from csopt._base.files import cannot_write
from csopt._search.study.locks import FileLocks, Locks

JOURNAL = "journal.log"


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
