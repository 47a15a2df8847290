"""Point lists to a measured and classified case. Quick enough to follow a drag."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from slicer.i18n import tr as _

from cephalo import __version__, pipeline
from cephalo.classification.classifier import Classifier, load_classifier
from cephalo.core.case import Case
from cephalo.core.errors import CephaloError, Notice
from CephCommon.scene import points
from CephCommon.scene.records import Node

OTHER_CLASSIFIER = "other-classifier"


def classifier_at(path: Path | None) -> Classifier:
    return _loaded(path, path.stat().st_mtime_ns if path and path.is_file() else 0)


def classify(nodes: Sequence[Node], classifier: Path | None, with_pixels: bool = False) -> Case:
    """One of Cephalo's lists, or one subject's lists from anywhere."""
    if not nodes:
        raise CephaloError(
            "too-few-landmarks", _("No landmarks yet; detect them, or choose a point list.")
        )
    fitted = classifier_at(classifier)
    if len(nodes) == 1 and points.is_tracing(nodes[0]):
        tracing = points.read_tracing(nodes[0], with_pixels)
        case = pipeline.case_from_corrections(tracing, fitted)
        if classifier is None and (own := tracing.provenance.get("classifier", {}).get("file")):
            message = _("This case was classified with {name}; choose that classifier again.")
            notices = (Notice(OTHER_CLASSIFIER, message.format(name=own)), *case.assessment.notices)
            case = replace(case, assessment=replace(case.assessment, notices=notices))
    else:
        case = pipeline.case_from_landmarks(points.read_placed(nodes), fitted)
    origin = {"input": {"kind": "landmarks", "files": []}}
    return replace(case, provenance=origin | case.provenance | {"cephalo": __version__})


@lru_cache(maxsize=1)
def _loaded(path: Path | None, changed: int) -> Classifier:
    return load_classifier(path)
