"""The cores that a run may use, and the memory that it gives back."""

import ctypes
import multiprocessing
import os
import threading
from contextlib import suppress

_LIMITS = ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGE_BLOCK_BYTES = 2**22


def cores(n_jobs: int | None) -> int:
    """As in scikit-learn, -1 is every core and -2 all but one. None is this run's fair share."""
    # It allows for the process's affinity and for a container's quota.
    from joblib import cpu_count

    if n_jobs is not None:
        return n_jobs if n_jobs > 0 else max(cpu_count() + 1 + n_jobs, 1)
    asked = (os.environ.get(name, "").partition(",")[0].strip() for name in _LIMITS)
    limits = [int(limit) for limit in asked if limit.isdecimal() and int(limit)]
    return 1 if _is_a_worker() else min([cpu_count(), *limits])


def _is_a_worker() -> bool:
    """Of a pool of threads or processes, which has shared out the cores already."""
    return (
        threading.current_thread() is not threading.main_thread()
        or multiprocessing.parent_process() is not None
        or os.environ.get("SUBMITIT_EXECUTOR") == "local"
    )


def release_memory() -> None:
    """The GNU allocator keeps what freed columns took, while larger arrays ask for more."""
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)


def release_large_blocks_at_once() -> None:
    """Or each thread keeps up to 64 MB that it has freed. It holds for the whole process."""
    with suppress(AttributeError, OSError, TypeError):
        set_option = ctypes.CDLL(None).mallopt
        set_option(_M_MMAP_THRESHOLD, _LARGE_BLOCK_BYTES)
        set_option(_M_TRIM_THRESHOLD, 2 * _LARGE_BLOCK_BYTES)
