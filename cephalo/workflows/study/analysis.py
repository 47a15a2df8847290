"""Score each pipeline on a cohort, compare the two, and gather the content of ``study.json``."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cephalo.checks import of_jobs
from cephalo.core.errors import Notice
from cephalo.core.shapes import Array
from cephalo.core.version import __version__
from cephalo.workflows.study import model, statistics
from cephalo.workflows.study.cohort import Cohort, require_classes
from cephalo.workflows.study.screening import Screen, screen
from cephalo.workflows.study.statistics import METRICS

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Study:
    """Everything that a study found. Predictions and screens are keyed by pipeline."""

    cohort: Cohort
    folds: Array
    predictions: dict[str, list[str]]
    screens: dict[str, Screen]
    figures: dict[str, Any]
    """The content of ``study.json``."""


def run_study(cohort: Cohort, folds: int, seed: int, label_source: str) -> Study:
    """Cross-validate each of the cohort's pipelines on the same folds."""
    require_classes(cohort, largest=folds)
    classes = list(cohort.counts)
    assigned = model.assign_folds(cohort.subjects, cohort.labels, folds, seed)
    predictions, screens, pipelines, called = {}, {}, {}, {}
    truth = np.array([classes.index(label) for label in cohort.labels])
    for name, pipeline in cohort.pipelines.items():
        predictions[name] = model.out_of_fold(pipeline, cohort.labels, assigned)
        called[name] = np.array([classes.index(label) for label in predictions[name]])
        screens[name] = screen(model.normalised(pipeline, model.mean_face(pipeline.shapes)))
        values = statistics.scores(truth, called[name], len(classes)).tolist()
        pipelines[name] = _named(values, classes) | {
            "confusion": statistics.confusion(truth, called[name], len(classes)).tolist(),
            "normalisation": "anatomical" if pipeline.anatomical else "similarity",
            **_screened(screens[name], cohort.subjects),
        }
    figures = {
        "cephalo": __version__,
        "label_source": label_source,
        "subjects": len(truth),
        "classes": cohort.counts,
        "folds": folds,
        "seed": seed,
        "warnings": [asdict(notice) for notice in (*_scarce(cohort, folds), *cohort.notices)],
        "left_out": cohort.left_out,
        "review": cohort.reviews,
        "pipelines": pipelines,
        "paired": _paired(truth, called, classes, seed) if len(called) == 2 else None,
    }
    return Study(cohort, assigned, predictions, screens, figures)


def _named(values: list[Any], classes: list[str]) -> dict[str, Any]:
    """Name a row of scores: the overall ones come first, and then each class's F1."""
    per_class = dict(zip(classes, values[len(METRICS) :], strict=True))
    return dict(zip(METRICS, values, strict=False)) | {"f1": per_class}


def _screened(found: Screen, subjects: list[str]) -> dict[str, Any]:
    worst_first = [i for i in np.argsort(-found.deviations) if found.outliers[i]]
    outliers = {subjects[i]: float(found.deviations[i]) for i in worst_first}
    return {"variability": found.variability, "tukey_fence": found.fence, "outliers": outliers}


def _paired(
    truth: Array, called: dict[str, Array], classes: list[str], seed: int
) -> dict[str, Any]:
    """Test the difference between the automatic and the reference pipeline's scores."""
    first, second = called["automatic"], called["reference"]
    pair = statistics.Paired(truth, first, second, len(classes))
    rng = np.random.default_rng(seed)
    intervals, p = pair.bootstrap_interval(rng), pair.permutation_p(rng)
    only_first = int(((first == truth) & (second != truth)).sum())
    only_second = int(((first != truth) & (second == truth)).sum())
    p[METRICS.index("accuracy")] = statistics.mcnemar(only_first, only_second)
    differences = [
        {"delta": float(delta), "ci": interval.tolist()}
        for delta, interval in zip(pair.delta, intervals, strict=True)
    ]
    for index in range(len(METRICS)):  # A single class's F1 is not tested.
        differences[index]["p"] = float(p[index])
    return _named(differences, classes) | {
        "discordant": {"automatic": only_first, "reference": only_second},
        "permutations": statistics.PERMUTATIONS,
        "bootstraps": statistics.BOOTSTRAPS,
    }


def _scarce(cohort: Cohort, folds: int) -> list[Notice]:
    return [
        notice
        for name, subjects in cohort.counts.items()
        for notice in of_jobs.fewer_than_folds(name, subjects, folds)
    ]
