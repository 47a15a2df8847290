"""A manifest's labelled subjects, with their landmarks in the sagittal plane."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cephalo.checks import of_jobs
from cephalo.classification.classifier import load_classifier
from cephalo.core.errors import CephaloError, Notice, listing
from cephalo.core.shapes import Array
from cephalo.io.class_names import class_key, class_names
from cephalo.io.manifest import Entry, read_manifest
from cephalo.workflows.batch import summary
from cephalo.workflows.batch.rows import Row
from cephalo.workflows.study.faces import Face, face_notices, read_face

COLUMNS = {"automatic": "landmarks", "reference": "reference"}


@dataclass(frozen=True, eq=False)
class Pipeline:
    shapes: Array
    """Subjects x 29 x 2, x anterior and y superior, before any alignment."""
    anatomical: bool
    """Whether each face goes to its own anatomical frame, and not onto the mean shape."""


@dataclass(frozen=True, eq=False)
class Cohort:
    subjects: list[str]
    labels: list[str]
    pipelines: dict[str, Pipeline]
    left_out: dict[str, str]
    """Why, for each subject of the manifest that is not here."""
    notices: list[Notice]

    @property
    def counts(self) -> dict[str, int]:
        return dict(sorted(Counter(self.labels).items()))


def read_cohort(manifest: Path, batch: Path | None, pipelines: int = 2) -> Cohort:
    """``batch`` supplies the detected landmarks that the manifest does not name."""
    entries = read_manifest(manifest, "label")
    sources = {name: _sources(entries, column) for name, column in COLUMNS.items()}
    cases = {}
    if batch is not None:
        cases = _cases(batch, {entry.subject for entry in entries} - sources["automatic"].keys())
        sources["automatic"] |= {subject: [batch / row.folder] for subject, row in cases.items()}
    sources = dict([(name, given) for name, given in sources.items() if given][:pipelines])
    if not sources:
        raise CephaloError(
            "bad-manifest",
            f"{manifest.name} gives no subject landmarks; fill a column 'landmarks' or "
            "'reference', or name with --batch the folder of a batch of these subjects.",
        )
    labels = {e.subject: e.cells["label"] for e in entries if class_key(e.cells["label"])}
    left_out = {entry.subject: "no label" for entry in entries if entry.subject not in labels}
    faces = _read_faces([entry for entry in entries if entry.subject in labels], sources, left_out)
    subjects = [subject for subject in labels if subject not in left_out]
    notices = of_jobs.left_out(left_out, len(entries))
    notices += _case_notices([cases[subject] for subject in subjects if subject in cases])
    if "automatic" not in sources:
        notices += of_jobs.scans_unused(batch, any(entry.cells.get("path") for entry in entries))
    found = {}
    for name, each in faces.items():
        kept = {subject: each[subject] for subject in subjects}
        solid = {face.in_3d for face in kept.values()} if name == "reference" else {False}
        found[name] = Pipeline(np.array([f.points for f in kept.values()]), solid == {True})
        notices += face_notices(kept, COLUMNS[name])
        notices += of_jobs.mixed_dimensions(solid)
    return Cohort(subjects, class_names([labels[s] for s in subjects]), found, left_out, notices)


def require_classes(cohort: Cohort, largest: int) -> None:
    """Refuse unless two classes have two subjects, and one has ``largest``."""
    counts = sorted(cohort.counts.values(), reverse=True)
    if len(counts) < 2 or counts[1] < 2 or counts[0] < largest:
        found = listing([f"{n} of {name}" for name, n in cohort.counts.items()]) or "none"
        reasons = listing(
            [f"{n} with {why}" for why, n in Counter(cohort.left_out.values()).items()]
        )
        raise CephaloError(
            "too-few-subjects",
            f"There are too few subjects ({found}{reasons and f'; left out: {reasons}'}); give at "
            f"least {largest} of one class{' (one a fold)' * (largest > 2)} and 2 of another.",
        )


def _sources(entries: list[Entry], column: str) -> dict[str, list[Path]]:
    return {entry.subject: entry.paths(column) for entry in entries if entry.cells.get(column)}


def _cases(batch: Path, subjects: set[str]) -> dict[str, Row]:
    summary.require_batch(batch)
    rows = summary.read_rows(batch, {})
    return {row.subject: row for row in rows if row.has_result and row.subject in subjects}


def _case_notices(rows: list[Row]) -> list[Notice]:
    stale = [row.subject for row in rows if any(n.code == "outdated" for n in row.notices)]
    corrected = [row.subject for row in rows if row.corrected]
    return of_jobs.outdated_subjects(stale) + of_jobs.corrected_subjects(corrected, len(rows))


def _read_faces(
    entries: list[Entry], sources: dict[str, dict[str, list[Path]]], left_out: dict[str, str]
) -> dict[str, dict[str, Face]]:
    """Adds to ``left_out`` who has no landmarks; a file that cannot be read stops everything."""
    shipped, faults = load_classifier(), dict[str, CephaloError]()
    faces: dict[str, dict[str, Face]] = {name: {} for name in sources}
    for name, paths in sources.items():
        for entry in entries:
            if (subject := entry.subject) not in paths:
                left_out.setdefault(subject, f"no {name} landmarks")
                continue
            try:
                faces[name][subject] = read_face(paths[subject], shipped, entry.point_order())
            except CephaloError as error:
                if error.code == "no-result":
                    left_out.setdefault(subject, "a refused case")
                else:
                    faults.setdefault(subject, error)
    if faults:
        (subject, first), *others = faults.items()
        more = f" (also at fault: {listing([name for name, _ in others])})" if others else ""
        raise CephaloError(first.code, f"Subject {subject}: {first.message[:-1]}{more}.")
    return faces
