"""Fit the study's classifier on some subjects, and predict the class of the others."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.model_selection import StratifiedKFold

from cephalo.classification import fitting
from cephalo.classification.classifier import Classifier, load_classifier
from cephalo.classification.normalise import align, anatomical, without
from cephalo.core.shapes import Array
from cephalo.workflows.study.cohort import Pipeline


def mean_face(shapes: Array) -> Array:
    """Give the Procrustes mean of the faces, on which each of them is then laid."""
    return fitting.representative_shape(shapes, load_classifier().reference)


def normalised(pipeline: Pipeline, reference: Array) -> Array:
    """Free a pipeline's faces of position, tilt and size, in the way that the pipeline asks."""
    if not pipeline.anatomical:
        return np.array([align(shape, reference) for shape in pipeline.shapes])
    # A missing point would move the frame, so the reference lends its own for that alone.
    whole = [np.where(np.isnan(s), align(reference, s), s) for s in pipeline.shapes]
    return np.where(np.isnan(pipeline.shapes), np.nan, [anatomical(shape) for shape in whole])


def fit(pipeline: Pipeline, labels: Sequence[str]) -> Classifier:
    """Fit a classifier, with its own mean shape, to all of the given faces."""
    reference, unused = mean_face(pipeline.shapes), fitting.rare_landmarks(pipeline.shapes)
    aligned = normalised(_without(pipeline, unused), reference)
    return fitting.fit_aligned(aligned, labels, reference, unused)


def assign_folds(subjects: Sequence[str], labels: Sequence[str], folds: int, seed: int) -> Array:
    """Give each subject a fold, counted from 1, whatever the order of the manifest's rows."""
    order = np.argsort(subjects, kind="stable")
    assigned = np.zeros(len(order), dtype=int)
    splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore"):  # A scarce class gets a notice of ours.
        for fold, (_, test) in enumerate(splitter.split(order, np.array(labels)[order]), start=1):
            assigned[order[test]] = fold
    return assigned


def out_of_fold(pipeline: Pipeline, labels: Sequence[str], folds: Array) -> list[str]:
    """Predict each subject's class with a model that was fitted on the other folds alone."""
    predicted = {}
    for fold in np.unique(folds):
        train = np.flatnonzero(folds != fold).tolist()
        test = np.flatnonzero(folds == fold).tolist()
        fitted = fit(replace(pipeline, shapes=pipeline.shapes[train]), [labels[i] for i in train])
        held_out = _without(replace(pipeline, shapes=pipeline.shapes[test]), fitted.unused)
        for index, aligned in zip(test, normalised(held_out, fitted.reference), strict=True):
            shares = fitted.shares(aligned)
            predicted[index] = max(shares, key=shares.__getitem__)
    return [predicted[index] for index in sorted(predicted)]


def _without(pipeline: Pipeline, unused: tuple[str, ...]) -> Pipeline:
    return replace(pipeline, shapes=without(pipeline.shapes, unused))
