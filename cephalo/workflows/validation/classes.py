"""Compare the class that the detected points give with the reference's, and with given labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cephalo.classification.rule import ANGLES, CLASSES, rule_index
from cephalo.workflows.validation.agreement import Bootstrap, interval, kappa

Answers = Sequence[str | None]
"""One class for each subject, or None where it has none."""


def by_rule(values: Mapping[str, float]) -> str | None:
    """Give the labelling rule's class, if its three angles were measured."""
    if any(angle not in values for angle in ANGLES):
        return None
    return CLASSES[int(rule_index(*(values[angle] for angle in ANGLES)))]


def as_coarse_as(labels: Answers, answers: Answers) -> Answers:
    """Join IIIA and IIIB in the answers, if the labels know only Class III."""
    if "III" not in labels or {"IIIA", "IIIB"} & {*labels}:
        return answers
    return ["III" if answer in ("IIIA", "IIIB") else answer for answer in answers]


def class_agreement(truth: Answers, answers: Answers, bootstrap: Bootstrap) -> dict[str, Any]:
    """Tabulate answers (the columns) against the truth (the rows), with Cohen's kappa."""
    pairs = {
        row: (true, answer)
        for row, (true, answer) in enumerate(zip(truth, answers, strict=True))
        if true and answer
    }
    classes = sorted({name for pair in pairs.values() for name in pair})
    cells = np.zeros((len(truth), len(classes), len(classes)))
    for row, (true, answer) in pairs.items():
        cells[row, classes.index(true), classes.index(answer)] = 1
    confusion = cells.sum(axis=0)
    found = {
        "subjects": len(pairs),
        "without_answer": sum(map(bool, truth)) - len(pairs),
        "classes": classes,
        "confusion": confusion.astype(int).tolist(),
        "accuracy": float(np.trace(confusion) / len(pairs)) if pairs else None,
        "kappa": None,
        "kappa_ci": None,
    }
    if len(classes) > 1:
        resampled = bootstrap.totals(cells.reshape(len(truth), -1)).reshape(-1, *confusion.shape)
        found |= {"kappa": float(kappa(confusion)), "kappa_ci": interval(kappa(resampled))}
    return found
