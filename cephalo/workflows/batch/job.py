"""Do one subject's work: analyse it, bring it up to date, or leave it as it is."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from cephalo import pipeline
from cephalo.classification.classifier import load_classifier
from cephalo.core.case import Case
from cephalo.core.errors import CephaloError, Notice
from cephalo.core.records import Origin
from cephalo.core.version import __version__
from cephalo.core.view import View
from cephalo.io.grids import VoxelSize
from cephalo.io.scans import read_image
from cephalo.storage import folder as cases
from cephalo.training.loading import load_model
from cephalo.workflows.batch import fingerprints, records
from cephalo.workflows.batch.inspection import Found, inspect, result_is_lost
from cephalo.workflows.batch.records import Record
from cephalo.workflows.batch.subjects import Subject
from cephalo.workflows.one_case import make_and_write

_load_model = lru_cache(maxsize=1)(load_model)


@dataclass(frozen=True)
class Options:
    """What the user chose for a whole batch."""

    preset: str = "default"
    spacing: float | None = None
    model: Path | None = None
    classifier: Path | None = None
    overwrite: bool = False
    voxel_size: VoxelSize = field(default_factory=VoxelSize)


@dataclass(frozen=True)
class Job:
    """One subject, with all that a worker on any machine needs to know of the batch."""

    subject: Subject
    folder: Path
    options: Options
    model_digest: str
    classifier_digest: str
    classifier_training: dict[str, Any]

    @property
    def spacing(self) -> float | None:
        return self.subject.spacing or self.options.spacing

    @property
    def voxel_size(self) -> VoxelSize:
        own, common = self.subject, self.options.voxel_size
        return VoxelSize(own.voxel_width or common.voxel_width, own.slice_step or common.slice_step)

    @property
    def settings(self) -> str:
        """This is a digest of all that moves the landmarks, but for the input."""
        chosen = (self.options.preset, self.spacing, self.subject.series, self.subject.fault)
        stated = [] if self.voxel_size == VoxelSize() else [self.voxel_size]
        return fingerprints.digest(*chosen, *stated, self.model_digest, __version__)


def is_finished(job: Job) -> bool:
    """Tell quickly, reading no image, whether a job is done. ``run`` may yet find that it is."""
    record, found = records.read_record(job.folder), _found(job.folder)
    if record is None or record.failure or record.outdated or found is None:
        return False
    same = (record.stamp, record.settings) == (fingerprints.stamp(job.subject.path), job.settings)
    return same and _is_classified(job, record, found)


def run(job: Job) -> None:
    """Analyse a subject unless its case is current or corrected, and classify it if need be."""
    if job.subject.fault:
        raise CephaloError("bad-manifest", job.subject.fault)
    record, found = records.read_record(job.folder) or Record(), _found(job.folder)
    stamp, content = fingerprints.stamp(job.subject.path), fingerprints.content(job.subject.path)
    same = (record.content, record.settings) == (content, job.settings)
    kept = found is not None and found.corrected and (same or not job.options.overwrite)
    if found is None or not (kept or (same and _whole(job.folder))):
        _analyse(job, record)
        markups = " ".join(filter(None, cases.snapshot(job.folder).values()))
        record = Record(stamp, content, job.settings, markups=markups)
    elif not _is_classified(job, record, found):
        fitted, seen = load_classifier(job.options.classifier), cases.snapshot(job.folder)
        case = pipeline.case_from_corrections(cases.read_case(job.folder), fitted)
        records.write(replace(record, classifier=""), job.folder)
        cases.write_case(case, job.folder, keep_inputs=True, seen=seen)
    if cases.has_later_refusal(job.folder):
        (job.folder / cases.REFUSED).unlink(missing_ok=True)
    outdated = record.content != content
    record = replace(record, stamp=stamp, classifier=job.classifier_digest)
    records.write(replace(record, outdated=outdated, failure=None), job.folder)


def note_failure(job: Job, failure: Notice) -> None:
    """Record in a case's folder why its job failed."""
    record = records.read_record(job.folder) or Record()
    records.write(replace(record, failure=failure), job.folder)
    bare = not cases.is_case(job.folder) and failure.code != "would-overwrite"
    if bare or failure.code in records.FAILURES:  # Any other refusal has recorded itself.
        error = CephaloError(failure.code, failure.message)
        cases.write_refusal(error, job.folder, Origin(files=(job.subject.path.name,)))


def _analyse(job: Job, record: Record) -> None:
    options, seen = job.options, cases.snapshot(job.folder)
    ours = {*seen.values()} <= {None, *(record.markups or "").split()}
    lost = result_is_lost(job.folder)
    if not (ours or lost or options.overwrite):
        inspect(job.folder)  # Markups that were corrected and cannot be read say why.
    # A case that has lost its result would otherwise be protected as someone else's files.
    overwrite = options.overwrite or (ours and lost and record.markups is not None)

    def make() -> Case:
        image = read_image(job.subject.path, job.subject.series, job.voxel_size)
        model, fitted = _load_model(options.model), load_classifier(options.classifier)
        case = pipeline.case_from_image(image, job.spacing, View.of(options.preset), model, fitted)
        records.write(Record(markups=record.markups if ours else None), job.folder)
        return case

    path, series = job.subject.path, job.subject.series
    make_and_write(make, [path], job.folder, Origin(), overwrite, series, seen)


def _is_classified(job: Job, record: Record, found: Found) -> bool:
    """Tell whether the result follows from the present markups by the batch's classifier."""
    used = record.classifier, found.stored.classifier
    wanted = job.classifier_digest, job.classifier_training
    return used == wanted and not found.behind and _whole(job.folder)


def _found(folder: Path) -> Found | None:
    with suppress(CephaloError):
        return inspect(folder)
    return None


def _whole(folder: Path) -> bool:
    return all((folder / name).is_file() for name in (cases.RADIOGRAPH, cases.OVERLAY))
