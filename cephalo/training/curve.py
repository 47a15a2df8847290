"""Write a run's history, as a picture and as a table."""

import csv
import logging
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from scipy import ndimage

from cephalo.core.errors import CephaloError
from cephalo.io.files import staged
from cephalo.training.checkpoint import Checkpoint

CURVE, HISTORY = "curve.png", "history.csv"
_log = logging.getLogger(__name__)


def write_curve(state: Checkpoint, run: Path) -> None:
    """Bring both files up to date, or only warn if that cannot be done."""
    try:
        with staged(run) as scratch:
            _draw(state).savefig(scratch / CURVE)
            with (scratch / HISTORY).open("w", encoding="utf-8", newline="") as stream:
                csv.writer(stream).writerows(
                    [("step", "loss", "error_mm")]
                    + [
                        (step, state.losses.get(step), state.errors.get(step))
                        for step in sorted({*state.losses, *state.errors})
                    ]
                )
    except CephaloError as error:  # On Windows, a viewer that has either open locks it.
        _log.warning("The curve is not up to date: %s", error)


def _draw(state: Checkpoint) -> Figure:
    figure = Figure((8, 6))
    figure.subplots_adjust(left=0.14, right=0.97, top=0.93, bottom=0.09, hspace=0.08)
    above, below = figure.subplots(2, sharex=True)
    steps, losses = list(state.losses), np.array(list(state.losses.values()))
    above.plot(steps, losses, color="lightsteelblue", linewidth=0.8)
    above.plot(steps, ndimage.uniform_filter1d(losses, 1 + len(losses) // 25))
    above.set(ylabel="Training loss", title=f"{state.card()['name']} on {state.films} radiographs")
    below.plot(list(state.errors), list(state.errors.values()), ".-", color="darkorange")
    if (best := state.best_step) is not None:
        label = f"best: {state.errors[best]:.2f} mm at step {best}"
        below.plot(best, state.errors[best], "k*", markersize=11, label=label)
        below.legend()
    films = "held-out" if state.held_out else "training"
    below.set(xlabel="Step", ylabel=f"Error on {films} films,\nanatomical mm")
    below.set_xlim(0, 1.02 * state.recipe.steps)
    below.xaxis.set_major_locator(MaxNLocator(integer=True))
    for axes, values in ((above, losses), (below, list(state.errors.values()))):
        if max(values, default=0) > 10 * min(values, default=0) > 0:
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.3, which="both")
    return figure
