"""Fit a classifier to a clinic's own labels, under the clinic's own class names."""

from dataclasses import replace

from cephalo.checks import of_jobs
from cephalo.classification.classifier import OWN_LABELS, Classifier
from cephalo.core.errors import CephaloError, Notice
from cephalo.workflows.study import model
from cephalo.workflows.study.cohort import Cohort, require_classes


def fit_own(cohort: Cohort, label_source: str) -> tuple[Classifier, list[Notice]]:
    """Fit a classifier to the whole cohort, and list the reasons to doubt it.

    The faces are aligned to their mean shape, as every face will be when it is classified.
    """
    require_classes(cohort, largest=2)
    for subject, label in zip(cohort.subjects, cohort.labels, strict=True):
        if cohort.counts[label] == 1:
            raise CephaloError(
                "too-few-subjects",
                f"Only {subject} has the class '{label}'; correct its spelling, or add subjects.",
            )
    (pipeline,) = cohort.pipelines.values()
    fitted = model.fit(replace(pipeline, anatomical=False), cohort.labels)
    training = fitted.training | OWN_LABELS | {"faces": cohort.counts}
    scarce = [
        notice
        for name, subjects in cohort.counts.items()
        for notice in of_jobs.too_few_to_fit(name, subjects)
    ]
    return replace(fitted, label_source=label_source, training=training), scarce + cohort.notices
