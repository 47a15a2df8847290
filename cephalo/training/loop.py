"""Run the training loop. A run that is stopped goes on from its last checkpoint."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import DataLoader

from cephalo.core.errors import CephaloError
from cephalo.detection.card import parse_card
from cephalo.io.files import staged
from cephalo.training.batches import Batches
from cephalo.training.checkpoint import Checkpoint, write_checkpoint
from cephalo.training.curve import write_curve
from cephalo.training.direct import forward
from cephalo.training.extra import BEST, LAST
from cephalo.training.glance import mean_error
from cephalo.training.hardware import find_hardware
from cephalo.training.learner import Learner
from cephalo.training.outputs import make_room_for_run
from cephalo.training.progress import Progress
from cephalo.training.start import begin

_log = logging.getLogger(__name__)


def train(
    data: Sequence[Path],
    run: Path,
    options: dict[str, Any],
    start: Path | None = None,
    overwrite: bool = False,
) -> Checkpoint | None:
    """Fit a network to the ``train`` split. Of several processes, the first returns the state."""
    with find_hardware() as hardware:
        leader = hardware.rank == 0
        if leader:
            make_room_for_run(run, overwrite)
        else:
            logging.getLogger("cephalo").setLevel(logging.ERROR)
        state, films, scored = begin(data, run, options, start)
        recipe, card = state.recipe, parse_card(state.card())
        if recipe.batch % hardware.processes:
            raise CephaloError(
                "bad-setting",
                f"{hardware.processes} processes cannot share a batch of {recipe.batch}; "
                "give a --batch that is a multiple of their number.",
            )
        learner = Learner(state, hardware)
        score = partial(mean_error, partial(forward, state.network), card, scored)
        _log.info("Training on %s, from step %d of %d.", hardware, state.step, recipe.steps)
        if leader:
            with staged(run):  # Fail now, and not at the first checkpoint.
                if recipe.start and not state.step:
                    state.errors[0] = score()
            _publish(state, run)  # A kill may have come between the files.
        batches = Batches(
            films, recipe, card, np.array(state.template), hardware.rank, hardware.processes
        )
        steps = range(state.step, recipe.steps)
        save_every = min(100, math.ceil(recipe.steps / 10))
        # Scoring takes a tenth of the time at most.
        score_every = save_every * math.ceil(4 * len(scored) / (save_every * recipe.batch))
        progress = Progress(recipe, state.step)
        for batch in DataLoader(batches, None, sampler=steps, num_workers=hardware.loaders):
            state.losses[state.step + 1] = learner.learn(*batch)
            state.step += 1
            saving, scoring = (
                leader and (state.step % every == 0 or state.step == recipe.steps)
                for every in (save_every, score_every)
            )
            if scoring:
                state.errors[state.step] = score()
            if saving:
                state.optimiser = learner.optimiser.state_dict()
                state.scaler = learner.scaler.state_dict()
                write_checkpoint(state, run / LAST)
                _publish(state, run)
            progress.report(state, saving)
        return state if leader else None


def _publish(state: Checkpoint, run: Path) -> None:
    if state.step == state.best_step:
        write_checkpoint(replace(state, optimiser={}), run / BEST)
    if state.losses:
        write_curve(state, run)
