"""The public functions. Each writes a case folder and returns its ``result.json`` as a dict."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from cephalo import __version__, pipeline
from cephalo.classification.classifier import Classifier, load_classifier
from cephalo.core.case import Case
from cephalo.core.errors import CephaloError, within_memory
from cephalo.core.images import Radiograph, Volume
from cephalo.core.view import View
from cephalo.detection.model import Model, load_model, shipped_model
from cephalo.io.scans import read_image
from cephalo.storage import folder, whereabouts
from cephalo.storage.as_input import case_named_by, read_subject

PathLike = str | os.PathLike[str]


def analyze(
    image: PathLike,
    output: PathLike,
    *,
    spacing: float | None = None,
    preset: str = "default",
    model: PathLike | None = None,
    classifier: PathLike | None = None,
    series: int | None = None,
    overwrite: bool = False,
    pose: str | None = None,
    pitch: float = 0.0,
    roll: float = 0.0,
    yaw: float = 0.0,
    shift: float = 0.0,
) -> dict[str, Any]:
    """Analyse a volume, a DICOM folder or zip, or a lateral radiograph.

    ``spacing`` is a radiograph's pixel size in mm, and ``series`` a DICOM series number.
    ``pose`` is "automatic", "scanned" or "unlevelled", in place of the preset's; ``pitch``,
    ``roll`` and ``yaw`` (degrees) and ``shift`` (mm) adjust it.
    Raises CephaloError for a refused input, after recording the refusal in ``output``.
    """
    if spacing is not None and not 0 < spacing < math.inf:
        raise ValueError(f"spacing must be a positive number of mm, not {spacing}")
    view = View.posed(preset, pose, pitch, roll, yaw, shift)

    def make() -> Case:
        fitted, network = (
            load_classifier(optional_path(classifier)),
            load_model(optional_path(model)),
        )
        read = read_image(Path(image), series)
        if isinstance(read, Volume) and spacing is not None:
            raise CephaloError(
                "unsupported", "A scan has its own voxel size; --spacing is for radiographs only."
            )
        if isinstance(read, Radiograph) and view != View.of(preset):
            raise CephaloError(
                "unsupported", "A radiograph has no pose to set; leave out the pose options."
            )
        return case_from_image(read, spacing, view, network, fitted)

    source = {"kind": "image"}
    return make_and_write(make, [Path(image)], Path(output), source, overwrite, series=series)


def classify(
    files: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    classifier: PathLike | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Classify one subject's landmark files, or a folder of them, or a case folder.

    Given the case in ``output`` or its markups file, this brings that case up to date with
    its corrections. Raises CephaloError as ``analyze`` does.
    """
    paths = [Path(f) for f in ([files] if isinstance(files, str | os.PathLike) else files)]
    markups = [case / folder.MARKUPS if (case := case_named_by(p)) else p for p in paths]
    in_place = len(paths) == 1 and folder.holds_case_of(Path(output), markups[0])

    def make() -> Case:
        if in_place:
            return corrected_case(Path(output), optional_path(classifier))
        fitted = load_classifier(optional_path(classifier))
        return pipeline.case_from_landmarks(read_subject(paths), fitted)

    return make_and_write(make, paths, Path(output), {"kind": "landmarks"}, overwrite, in_place)


def demo(
    output: PathLike, *, skeletal_class: str = "II", overwrite: bool = False
) -> dict[str, Any]:
    """Build a synthetic head of a class (I, II, IIIA or IIIB) and analyse it as any scan."""
    from cephalo.synthetic.head import build_head

    def make() -> Case:
        volume = build_head(skeletal_class).volume
        return pipeline.case_from_scan(volume, View(), shipped_model(), load_classifier())

    source = {"kind": "image", "synthetic": True, "built_as": skeletal_class}
    return make_and_write(make, [], Path(output), source, overwrite)


def corrected_case(case: Path, classifier: Path | None) -> Case:
    """A folder's case as its markups are now."""
    fitted, stored = load_classifier(classifier), folder.read_case(case)
    if classifier is None and (own := stored.provenance["classifier"].get("file")):
        raise CephaloError(
            "other-classifier", f"This case was classified with {own}; give --classifier again."
        )
    return pipeline.case_from_corrections(stored, fitted)


def case_from_image(
    image: Volume | Radiograph, spacing: float | None, view: View, model: Model, fitted: Classifier
) -> Case:
    """``spacing`` counts for a radiograph only, and ``view`` for a scan."""
    if isinstance(image, Volume):
        case = pipeline.case_from_scan(image, view, model, fitted)
        series = {} if image.series is None else {"series": image.series}
        return replace(case, provenance=case.provenance | series)
    return pipeline.case_from_film(replace(image, spacing=spacing or image.spacing), model, fitted)


def make_and_write(
    make: Callable[[], Case],
    inputs: list[Path],
    output: Path,
    source: dict[str, Any],
    overwrite: bool,
    in_place: bool = False,
    series: int | None = None,
) -> dict[str, Any]:
    names = [Path(os.path.abspath(path)).name for path in inputs]
    provenance = {"input": source | {"files": names}, "cephalo": __version__}
    try:
        with within_memory():
            case = make()
    except CephaloError as error:
        earlier = False
        with suppress(CephaloError):  # The input's fault is the one to report.
            earlier = folder.write_refusal(error, output, provenance)
        if earlier:
            kept = f"{error.message.removesuffix('.')} (the earlier result in {output} is kept)."
            raise CephaloError(error.code, kept) from error
        raise
    # Checked last, so that a correction saved during the run is safe too.
    if not overwrite and not in_place:
        folder.check_replaceable(output, case, inputs)
    case = replace(case, provenance=provenance | case.provenance | {"cephalo": __version__})
    if inputs and not in_place:
        whereabouts.remember(case, inputs[0], series)
    return folder.write_case(case, output, keep_inputs=in_place)


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)
