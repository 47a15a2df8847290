"""Wall-clock medians of calls that take turns, so that a busy spell slows them alike."""

import time
from collections.abc import Callable
from statistics import median


def timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def in_turn(repeats: int, *calls: Callable[[], object]) -> list[float]:
    rounds = [[timed(call) for call in calls] for _ in range(repeats)]
    return [median(times) for times in zip(*rounds, strict=True)]
