"""Named locks that end with the process that holds them, so a free lock proves its holder dead."""

from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


class Locks:
    """These hold nothing, which is enough for a study that no other process can reach."""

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
