"""How many threads this process may use. ``OMP_NUM_THREADS`` limits all of Cephalo."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

Answer = TypeVar("Answer")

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


def side_by_side(jobs: Iterable[Callable[[], Answer]]) -> Iterator[Answer]:
    """Run jobs on all cores, and yield their answers in order. Few are held at any one time."""
    waiting: deque[Future[Answer]] = deque()
    with ThreadPoolExecutor(cores()) as pool:
        for job in jobs:
            waiting.append(pool.submit(job))
            if len(waiting) >= 2 * cores():
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def without_algebra_threads() -> AbstractContextManager[object]:
    """Keep NumPy's linear algebra to one thread for a block.

    Its threads spin after each small product, on the cores that an analysis needs.
    """
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
