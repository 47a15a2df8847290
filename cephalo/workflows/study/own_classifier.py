"""A classifier from a clinic's own labels and class names."""

from dataclasses import replace

from cephalo.classification.classifier import OWN_LABELS, Classifier
from cephalo.core.errors import CephaloError, Notice
from cephalo.workflows.study import model
from cephalo.workflows.study.cohort import Cohort, require_classes

_FEW = 5


def fit_own(cohort: Cohort, label_source: str) -> tuple[Classifier, list[Notice]]:
    """It is fitted in the frame in which every face will later be classified."""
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
        Notice("small-class", f"Class {name} has only {n} subjects; add more before you trust it.")
        for name, n in cohort.counts.items()
        if n < _FEW
    ]
    return replace(fitted, label_source=label_source, training=training), scarce + cohort.notices
