"""Lay out ``errors.csv``: a row for each reference point, and one for each subject left out."""

from collections.abc import Iterator

import numpy as np

from cephalo.core.uncertainty import CIRCLE_95
from cephalo.io.text_files import number_cell
from cephalo.workflows.validation.analysis import Validation
from cephalo.workflows.validation.views import IN_3D, LABELS

HEADER = (
    *("subject", "landmark", "space", "status", "error_mm", "left_mm", "forward_mm", "up_mm"),
    *("circle_mm", "corrected", "note"),
)


def error_rows(validation: Validation) -> Iterator[list[object]]:
    """Give the table's rows. The three directions are automatic minus reference."""
    yield list(HEADER)
    for index, each in enumerate(validation.cohort.compared):
        name = each.subject.name
        if each.not_scored:
            yield _without_points(name, "measurements-only", each.not_scored)
        for view, errors in validation.errors.items():
            numbers = np.full((len(LABELS[view]), 5), np.nan)
            numbers[:, 0] = errors.distances[index]
            if view == IN_3D:
                numbers[:, 1:4] = errors.offsets[index]
            else:
                numbers[:, 2:4] = errors.offsets[index]
                numbers[:, 4] = CIRCLE_95 * each.sigma
            for row in np.flatnonzero(errors.scored[index] | errors.missing[index]):
                label = LABELS[view][row]
                status = "scored" if errors.scored[index, row] else "missing"
                cells = map(number_cell, numbers[row].tolist())
                corrected = "yes" if label in each.corrected else "no"
                yield [name, label, view, status, *cells, corrected, None]
    for name, cause in validation.cohort.left_out.items():
        yield _without_points(name, cause.code, cause.message)


def _without_points(subject: str, status: str, note: str) -> list[object]:
    cells = {"subject": subject, "status": status, "note": note}
    return [cells.get(column) for column in HEADER]
