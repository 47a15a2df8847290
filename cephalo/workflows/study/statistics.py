"""Score predicted classes, and test two sets of them against each other. Classes count from 0."""

from collections.abc import Callable

import numpy as np
from scipy import stats

from cephalo.core.shapes import Array

METRICS = ("accuracy", "macro_f1", "weighted_f1")
PERMUTATIONS = 100_000
BOOTSTRAPS = 10_000
_AT_ONCE = 2_000


def confusion(truth: Array, predicted: Array, classes: int) -> Array:
    """Count the subjects by their label (the rows) and their prediction (the columns)."""
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)


def scores(truth: Array, predicted: Array, classes: int, weights: Array | None = None) -> Array:
    """Compute the three METRICS, followed by each class's F1.

    Each row of ``weights`` says how often every subject counts, and gives one row of scores.
    A class that is neither present nor predicted has an F1 of 0.
    """
    weights = np.ones(len(truth)) if weights is None else weights
    actual, called = np.eye(classes)[truth], np.eye(classes)[predicted]
    support, hits = weights @ actual, weights @ (actual * called)
    f1 = 2 * hits / (support + weights @ called).clip(1)
    total = support.sum(axis=-1)
    overall = [hits.sum(axis=-1) / total, f1.mean(axis=-1), (f1 * support).sum(axis=-1) / total]
    return np.concatenate([np.stack(overall, axis=-1), f1], axis=-1)


def mcnemar(only_first: int, only_second: int) -> float:
    """Give McNemar's exact two-sided p, from how many subjects each pipeline alone has right."""
    fewer, discordant = min(only_first, only_second), only_first + only_second
    return min(1.0, 2 * float(stats.binom.cdf(fewer, discordant, 0.5)))


class Paired:
    """This compares two pipelines' predictions for the same subjects, as first minus second.

    Subjects with the same label and predictions are interchangeable, so a resample only has
    to draw how many of each kind it takes or swaps.
    """

    def __init__(self, truth: Array, first: Array, second: Array, classes: int) -> None:
        kinds, self._counts = np.unique([truth, first, second], axis=1, return_counts=True)
        # Each kind of subject stands twice: with the first prediction, and with the second.
        self._truth = np.tile(kinds[0], 2)
        self._calls = kinds[1:].ravel()
        self._classes = classes
        self.delta = self._difference(self._counts, np.zeros_like(self._counts))

    def permutation_p(self, rng: np.random.Generator) -> Array:
        """Give each difference's two-sided p, by swapping subjects' two predictions at random."""

        def draw() -> Array:
            swapped = rng.binomial(self._counts, 0.5, (_AT_ONCE, len(self._counts)))
            return self._difference(self._counts - swapped, swapped)

        extreme = np.abs(_repeat(draw, PERMUTATIONS)) >= np.abs(self.delta) - 1e-12
        return np.asarray((extreme.sum(axis=0) + 1) / (PERMUTATIONS + 1))

    def bootstrap_interval(self, rng: np.random.Generator) -> Array:
        """Give each difference's 95% percentile interval over resampled subjects."""
        subjects = self._counts.sum()

        def draw() -> Array:
            taken = rng.multinomial(subjects, self._counts / subjects, _AT_ONCE)
            return self._difference(taken, np.zeros_like(taken))

        return np.percentile(_repeat(draw, BOOTSTRAPS), [2.5, 97.5], axis=0).T

    def _difference(self, straight: Array, swapped: Array) -> Array:
        """Give the first pipeline's scores minus the second's, for one resample or many.

        ``straight`` counts the subjects of each kind that keep their two predictions, and
        ``swapped`` those whose predictions are exchanged.
        """
        first, second = (
            scores(self._truth, self._calls, self._classes, np.concatenate(weights, axis=-1))
            for weights in ((straight, swapped), (swapped, straight))
        )
        return np.asarray(first - second)


def _repeat(draw: Callable[[], Array], times: int) -> Array:
    return np.concatenate([draw() for _ in range(times // _AT_ONCE)])
