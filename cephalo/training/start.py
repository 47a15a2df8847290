"""Find where a run starts: at its own last checkpoint, at a model to fine-tune, or afresh."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from cephalo.core.errors import CephaloError
from cephalo.core.shapes import mean_shape
from cephalo.detection.card import as_template
from cephalo.detection.model import sha256
from cephalo.training.checkpoint import Checkpoint, read_checkpoint
from cephalo.training.examples import Example
from cephalo.training.extra import BEST, LAST
from cephalo.training.films import Film, for_recipe
from cephalo.training.network import build_network
from cephalo.training.pretrained import load_backbone
from cephalo.training.recipe import ARCHITECTURE, BACKBONES, PRESETS, Recipe
from cephalo.training.reopen import reopen
from cephalo.training.sources import read_examples

_log = logging.getLogger(__name__)


def begin(
    data: Sequence[Path], run: Path, options: dict[str, Any], start: Path | None
) -> tuple[Checkpoint, list[Film], list[Film]]:
    """Give the state to go on from, the films to train on, and those to score on.

    ``options`` change the preset's recipe. A run that is resumed keeps its own, and they may
    only repeat it.
    """
    resumed = read_checkpoint(run / LAST) if (run / LAST).exists() else None
    if resumed is None and (run / BEST).exists():
        raise _other_run(run, f"a {BEST} but no {LAST} to go on from")
    parent = reopen(start) if start else None
    recipe = _recipe(run, options, resumed, parent)
    examples = read_examples(data, "train")[: recipe.most_films or None]
    if not examples:
        raise CephaloError(
            "no-training-data",
            f"{', '.join(map(str, data))} holds no annotated radiograph to train on; add them.",
        )
    held = [] if recipe.most_films else read_examples(data, "valid")
    fingerprint = sha256(np.nan_to_num([e.points for e in examples]).round(2).tobytes())
    if resumed and (resumed.films != len(examples) or resumed.fingerprint not in ("", fingerprint)):
        raise _other_run(run, "a run on other films or points")
    _describe(examples, held)
    films, scored = ([for_recipe(e, recipe) for e in part] for part in (examples, held))
    state = resumed or _first_state(recipe.for_films(len(films)), films, parent)
    state.sources = list(dict.fromkeys([*state.sources, *(e.source for e in examples)]))
    state.folders = [str(folder.resolve()) for folder in data]
    state.fingerprint, state.held_out = fingerprint, bool(held)
    return state, films, scored or films[:32]


def _recipe(
    run: Path, options: dict[str, Any], resumed: Checkpoint | None, parent: Checkpoint | None
) -> Recipe:
    if resumed:
        own = asdict(resumed.recipe) | {"rate": resumed.recipe.backbone_rate}
        asked = options | ({"start": parent.recipe.start} if parent else {})
        for name, value in asked.items():
            if own[name] != value:
                raise _other_run(run, f"a run whose {name} is {own[name]!r}, not {value!r}")
        return resumed.recipe
    if parent is None:
        return PRESETS[options.get("preset", "default")].with_options(options)
    for name in ARCHITECTURE:
        own_value = getattr(parent.recipe, name)
        if options.get(name, own_value) != own_value:
            raise CephaloError(
                "bad-setting", f"The model to fine-tune has {name} {own_value}; leave out --{name}."
            )
    return parent.recipe.fine_tuning().with_options(options)


def _first_state(recipe: Recipe, films: list[Film], parent: Checkpoint | None) -> Checkpoint:
    torch.manual_seed(recipe.seed)
    if parent:
        return replace(parent, recipe=recipe, films=len(films))
    network = build_network(recipe)
    if recipe.pretrained:
        load_backbone(network, BACKBONES[recipe.backbone].source)
    template = as_template(mean_shape(np.array([film.points for film in films])))
    return Checkpoint(recipe, 0, len(films), template.tolist(), network, {}, sources=[])


def _describe(examples: list[Example], held: list[Example]) -> None:
    _log.info("Reading %d radiographs to train on and %d to score on.", len(examples), len(held))
    if not held:
        _log.warning("None is held out, so the errors below are on films that are trained on.")
    if automatic := sum(example.automatic for example in examples):
        _log.warning("%d points are still a model's own; they are taken as right.", automatic)


def _other_run(run: Path, content: str) -> CephaloError:
    return CephaloError("other-run", f"{run} holds {content}; use a new folder.")
