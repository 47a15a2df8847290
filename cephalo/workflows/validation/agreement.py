"""Compute how well two ways of measuring the same subjects agree."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from cephalo.core.shapes import Array
from cephalo.core.uncertainty import Z_95

RESAMPLES = 2000
_LEAST_VARIANCE = 1e-12
"""Values that vary less than this differ by rounding alone."""
Interval = tuple[float, float]


@dataclass(frozen=True)
class Agreement:
    """How two series of one measurement agree. What too few subjects cannot give is None."""

    subjects: int
    bias: float
    """The mean of first minus second."""
    mean_absolute: float
    dahlberg: float
    sd: float | None = None
    bias_ci: Interval | None = None
    limits: Interval | None = None
    """Bland and Altman's 95% limits of agreement."""
    icc: float | None = None
    icc_ci: Interval | None = None


def agreement(first: Array, second: Array) -> Agreement | None:
    """Compare two series on the subjects that have both values, if there are any."""
    both = np.isfinite(first) & np.isfinite(second)
    differences = (first - second)[both]
    if (count := len(differences)) == 0:
        return None
    bias, absolute = float(differences.mean()), float(np.abs(differences).mean())
    dahlberg = float(np.sqrt((differences**2).sum() / (2 * count)))
    if count == 1:
        return Agreement(count, bias, absolute, dahlberg)
    sd = float(differences.std(ddof=1))
    margin = float(stats.t.ppf(0.975, count - 1)) * sd / count**0.5
    bias_ci, limits = (bias - margin, bias + margin), (bias - Z_95 * sd, bias + Z_95 * sd)
    correlation, interval = icc(np.column_stack([first, second])[both])
    return Agreement(count, bias, absolute, dahlberg, sd, bias_ci, limits, correlation, interval)


def icc(ratings: Array) -> tuple[float | None, Interval | None]:
    """Compute ICC(2,1) of a table of subjects by raters, with McGraw and Wong's 95% interval.

    This is the two-way model, for absolute agreement of a single rating.
    """
    n, k = ratings.shape
    of_subjects, of_raters = ratings.mean(axis=1), ratings.mean(axis=0)
    residuals = ratings - of_subjects[:, None] - of_raters + ratings.mean()
    subjects = float(k * of_subjects.var(ddof=1))  # These three are mean squares.
    raters = float(n * of_raters.var(ddof=1))
    error = float((residuals**2).sum() / ((n - 1) * (k - 1)))
    total = subjects + (k - 1) * error + k * (raters - error) / n
    if total < _LEAST_VARIANCE:
        return None, None
    value = (subjects - error) / total
    if value > 1 - _LEAST_VARIANCE:
        return 1.0, (1.0, 1.0)
    odds = k * value / (n * (1 - value))
    a, b = odds * raters, (1 + odds * (n - 1)) * error
    if (spread := a**2 / (k - 1) + b**2 / ((n - 1) * (k - 1))) == 0:
        return value, None
    freedom = (a + b) ** 2 / spread
    low_f, high_f = stats.f.ppf(0.975, n - 1, freedom), stats.f.ppf(0.975, freedom, n - 1)
    rest = k * raters + (k * n - k - n) * error
    with np.errstate(all="ignore"):
        low = n * (subjects - low_f * error) / (low_f * rest + n * subjects)
        high = n * (high_f * subjects - error) / (rest + n * high_f * subjects)
    return value, (float(low), float(high)) if np.isfinite([low, high]).all() else None


def kappa(confusion: Array) -> Array:
    """Compute Cohen's unweighted kappa of a confusion table, or of each of many.

    It is NaN where everybody is in one class by both methods.
    """
    shares = confusion / confusion.sum(axis=(-2, -1), keepdims=True)
    observed = np.trace(shares, axis1=-2, axis2=-1)
    by_chance = (shares.sum(axis=-1) * shares.sum(axis=-2)).sum(axis=-1)
    with np.errstate(invalid="ignore"):
        return np.asarray((observed - by_chance) / (1 - by_chance))


class Bootstrap:
    """This resamples people, so that all the points and visits of one person stay together."""

    def __init__(self, people: list[str], seed: int) -> None:
        """``people`` names the person of each row. The order of the rows changes no result."""
        names, self._person_of_row = np.unique(people, return_inverse=True)
        self._people, self._seed = len(names), seed

    def totals(self, amounts: Array) -> Array:
        """Sum the columns of a table with one row a subject, once for each resample."""
        by_person = np.zeros((self._people, amounts.shape[1]))
        np.add.at(by_person, self._person_of_row, amounts)
        by_person = by_person[by_person.any(axis=1)]
        count, rng = len(by_person), np.random.default_rng(self._seed)
        if count < 2:
            return np.full((RESAMPLES, amounts.shape[1]), np.nan)
        totals = []
        for _ in range(RESAMPLES // 100):  # A hundred at a time bounds the memory.
            drawn = rng.integers(count, size=(100, count))
            times = np.array([np.bincount(each, minlength=count) for each in drawn], dtype=float)
            totals.append(times @ by_person)
        return np.concatenate(totals)

    def mean_intervals(self, sums: Array, counts: Array) -> list[Interval | None]:
        """Give the 95% interval of each column's mean, from each subject's sum and count."""
        resampled_sums, resampled_counts = np.hsplit(self.totals(np.hstack([sums, counts])), 2)
        with np.errstate(invalid="ignore"):
            means = resampled_sums / resampled_counts
        enough = (counts > 0).sum(axis=0) >= 2
        return [interval(each) if ok else None for each, ok in zip(means.T, enough, strict=True)]


def interval(resampled: Array) -> Interval | None:
    """Give the 95% percentile interval of those resamples that have a value."""
    if not len(values := resampled[np.isfinite(resampled)]):
        return None
    low, high = np.percentile(values, [2.5, 97.5]).tolist()
    return low, high
