"""Run a study, or fit a classifier, from a manifest to the files that they write."""

import os
from pathlib import Path

from cephalo.classification.classifier import Classifier, save_classifier
from cephalo.core.errors import Notice
from cephalo.storage.overwriting import check_files
from cephalo.storage.own_files import json_with
from cephalo.training.fit_classifier import fit_classifier
from cephalo.workflows.batch.records import ROSTER
from cephalo.workflows.study.analysis import Study, run_study
from cephalo.workflows.study.cohort import read_cohort
from cephalo.workflows.study.output import MARKS, write_study
from cephalo.workflows.study.own_classifier import fit_own

_CLASSIFIER = json_with("format_version", "classes", "coefficients", "intercepts")


def study_to_folder(
    manifest: Path,
    output: Path,
    *,
    batch: Path | None,
    label_source: str | None,
    folds: int,
    seed: int,
    overwrite: bool,
) -> Study:
    """Study a manifest's subjects. A batch in ``output`` supplies landmarks if none is named."""
    check_files(output, MARKS, overwrite, [manifest])
    if batch is None and os.path.exists(output / ROSTER):
        batch = output
    source = label_source or f"The scores are agreement with the labels in {manifest.name}."
    study = run_study(read_cohort(manifest, batch), folds, seed, source)
    write_study(study, output)
    return study


def fit_to_file(
    data: Path, output: Path, *, batch: Path | None, label_source: str | None, overwrite: bool
) -> tuple[Classifier, list[Notice]]:
    """Fit a classifier to a manifest's labels, or by the rule to a folder of annotated films."""
    check_files(output.parent, {output.name: _CLASSIFIER}, overwrite, [data])
    if os.path.isdir(data):
        classifier, notices = fit_classifier(data), list[Notice]()
    else:
        cohort = read_cohort(data, batch, pipelines=1)
        counts = ", ".join(f"{subjects} of {name}" for name, subjects in cohort.counts.items())
        source = label_source or f"The labels in {data.name}"
        classifier, notices = fit_own(cohort, f"{source.rstrip('.')} ({counts}).")
    save_classifier(classifier, output)
    return classifier, notices
