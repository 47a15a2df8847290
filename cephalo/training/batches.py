"""Draw the images of each step.

They depend on the seed and the step alone, so that a resumed run, or one shared among processes,
sees the same ones.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from cephalo.core.shapes import Array
from cephalo.detection.card import Card
from cephalo.training.augment import decoy, random_view
from cephalo.training.augment_paper import paper_view
from cephalo.training.films import Film
from cephalo.training.jaws import overjet
from cephalo.training.recipe import Recipe

_REVERSE_BITE_TURNS = 3
"""Films with a reverse overjet are rare, so each is shown this often in an epoch."""


@dataclass(frozen=True, eq=False)
class Batches(Dataset[tuple[Tensor, ...]]):
    """Gives torch's loader the batch of any step."""

    films: list[Film]
    recipe: Recipe
    card: Card
    template: Array
    rank: int = 0
    processes: int = 1

    def __getitem__(self, step: int) -> tuple[Tensor, ...]:
        """Give this process's share of the images, their points, and which landmarks are known."""
        draws = range(step * self.recipe.batch, (step + 1) * self.recipe.batch)
        views = [self._view(step, draw) for draw in draws[self.rank :: self.processes]]
        return tuple(torch.tensor(np.array(part)).float() for part in zip(*views, strict=True))

    @cached_property
    def _epoch(self) -> list[Film]:
        """List the films of one epoch."""
        if self.recipe.paper:
            return self.films
        rare = [film for film in self.films if film.known.all() and overjet(film.points) < 0]
        return self.films + rare * (_REVERSE_BITE_TURNS - 1)

    def _view(self, step: int, draw: int) -> tuple[Array, Array, Array]:
        recipe, (size, wide, late) = self.recipe, self.recipe.view(step)
        epoch, place = divmod(draw, len(self._epoch))
        order = np.random.default_rng([recipe.seed, 0, epoch]).permutation(len(self._epoch))
        film, rng = self._epoch[order[place]], np.random.default_rng([recipe.seed, 1, draw])
        if recipe.paper:
            patch, points = paper_view(film.pixels, film.points, size, rng)
            return self.card.normalise(patch), points, film.known
        patch, points = random_view(
            film.pixels, film.points, self.template, size, wide, rng, halve=late
        )
        if late and wide and draw % 4 == 3:
            patch, points = decoy(patch, points, rng)
            return patch[None], points, np.ones_like(film.known)
        return patch[None], points, film.known
