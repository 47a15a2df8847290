"""How many threads this process may use. ``OMP_NUM_THREADS`` limits all of Cephalo."""

import os

_LIBRARIES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)


def thread_limit() -> int | None:
    """Give the limit that the user or a batch has set, if there is one."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdecimal() and int(limit) > 0 else None


def all_cores() -> int:
    """Count the cores that this process is allowed to run on."""
    found = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return found or 1


def cores() -> int:
    """Count the threads that a computation should use."""
    return min(thread_limit() or all_cores(), all_cores())


def limited_to(threads: int) -> dict[str, str]:
    """Give the environment variables that hold a new process to so many threads."""
    return dict.fromkeys(_LIBRARIES, str(threads))
