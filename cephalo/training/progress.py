"""Tell the user how far a run is, and how long it has left."""

import logging
import time

import numpy as np

from cephalo.training.checkpoint import Checkpoint
from cephalo.training.recipe import Recipe

_SECONDS = 30
_log = logging.getLogger(__name__)


class Progress:
    """Logs a run's steps, with an estimate of the time that is left."""

    def __init__(self, recipe: Recipe, first: int) -> None:
        # A step's time goes with its pixels, and the early steps of a run are the small ones.
        self._work = np.cumsum([0.0] + [recipe.view(step)[0] ** 2 for step in range(recipe.steps)])
        self._first = self._told = first
        self._started = self._told_at = time.monotonic()

    def report(self, state: Checkpoint, saved: bool) -> None:
        """Log a line after the first step, at each checkpoint, and every half minute."""
        now, step, work = time.monotonic(), state.step, self._work
        if not saved and step > self._first + 1 and now - self._told_at < _SECONDS:
            return
        left = (now - self._started) * (work[-1] - work[step]) / (work[step] - work[self._first])
        loss = np.mean([state.losses[done + 1] for done in range(self._told, step)])
        parts = [f"step {step} of {state.recipe.steps}", f"loss {loss:.4g}"]
        if step in state.errors:
            best = " (best)" if step == state.best_step else ""
            parts.append(f"error {state.errors[step]:.2f} mm{best}")
        _log.info("%s, %s left%s", ", ".join(parts), duration(left), ", saved" if saved else "")
        self._told, self._told_at = step, now


def duration(seconds: float) -> str:
    """Word a length of time for a person."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
