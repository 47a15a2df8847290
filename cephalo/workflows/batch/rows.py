"""One subject's line of the summary, read from its case folder."""

from dataclasses import dataclass, field
from pathlib import Path

from cephalo.checks import of_jobs
from cephalo.core.errors import CephaloError, Notice
from cephalo.workflows.batch import records
from cephalo.workflows.batch.inspection import inspect


@dataclass(frozen=True)
class Row:
    subject: str
    folder: str
    status: str
    """``ok``, ``review``, ``refused``, or ``failed`` for a crash."""
    notices: tuple[Notice, ...]
    label: str | None = None
    label_source: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    measurements: dict[str, float | None] = field(default_factory=dict)
    corrected: bool = False
    wits_note: str | None = None
    """Why Wits is doubtful or withheld, which is no warning of the whole case."""

    @property
    def has_result(self) -> bool:
        return self.status in ("ok", "review")

    @property
    def doubt(self) -> tuple[bool, bool, bool, int, float]:
        """Sorts the most doubtful first: no result, no class, warnings, then a close call."""
        sure = max(self.probabilities.values(), default=0.0)
        return self.has_result, self.status == "ok", bool(self.label), -len(self.notices), sure

    def __str__(self) -> str:
        if not self.has_result:
            return f"{self.subject}: {self.status}. {self.notices[0].message}"
        codes = "".join(f" [{notice.code}]" for notice in self.notices)
        return f"{self.subject}: {self.status}, class {self.label or 'withheld'}{codes}"


def read_row(subject: str, folder: Path, settings: str, failure: Notice | None) -> Row | None:
    """None for a subject that has not been run to its end."""
    record = records.read_record(folder)
    if failure := failure or (record.failure if record else None):
        status = "failed" if failure.code in records.FAILURES else "refused"
        return Row(subject, folder.name, status, (failure,))
    if record is None or not record.stamp:
        return None
    try:
        found = inspect(folder)
    except CephaloError as error:
        return Row(subject, folder.name, "failed", (Notice(error.code, error.message),))
    result, classification = found.result, found.result["classification"] or {}
    notices = (
        *of_jobs.outdated_case(record.outdated or record.settings != settings),
        *of_jobs.corrections_pending(found.behind),
        *(Notice(warning["code"], warning["message"]) for warning in result["warnings"]),
    )
    return Row(
        subject,
        folder.name,
        "review" if notices else "ok",
        notices,
        classification.get("label"),
        classification.get("label_source"),
        classification.get("probabilities", {}),
        {name: entry["value"] for name, entry in result["measurements"].items()},
        found.corrected,
        result["measurements"].get("Wits", {}).get("note"),
    )
