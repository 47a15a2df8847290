"""demo, analyze, drr, detect and classify. Each imports what it needs when it runs."""

import csv
import math
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import Any

import cephalo
from cephalo.cli.arguments import AddParser, add_model, add_output, command, millimetres, number
from cephalo.core.anatomy import SYMBOLS
from cephalo.core.errors import CephaloError
from cephalo.io.files import staged
from cephalo.reporting.summary import headline, remarks

_PLACED = (".nrrd", ".mha", ".nii", ".nii.gz")
_PICTURES = (".png", ".tif", ".tiff", ".bmp", ".jpg", ".jpeg")
_ADJUSTMENTS = {
    "pitch": ("DEG", "then raise the chin in the radiograph"),
    "roll": ("DEG", "lean the top of the midsagittal plane to the patient's left"),
    "yaw": ("DEG", "turn its front to the patient's left"),
    "shift": ("MM", "move it to the patient's left"),
}


def add_commands(add_parser: AddParser) -> None:
    demo = command(add_parser, "demo", _demo, "analyse a synthetic head, offline")
    _add_case_folder(demo)
    demo.add_argument(
        "--skeletal-class",
        choices=("I", "II", "IIIA", "IIIB"),
        default="II",
        help="the class to build the head as (default: II)",
    )

    analyze = command(add_parser, "analyze", _analyze, "a scan or radiograph to a case folder")
    analyze.add_argument(
        "input", type=Path, help="a volume, a DICOM folder or zip, or a lateral radiograph"
    )
    _add_case_folder(analyze)
    analyze.add_argument(
        "--spacing", type=millimetres, metavar="MM", help="a radiograph's pixel size"
    )
    _add_scan_options(analyze)
    add_model(analyze)

    drr = command(add_parser, "drr", _drr, "project a scan to a lateral radiograph")
    drr.add_argument("volume", type=Path, help="a volume, or a DICOM folder or zip")
    about = (
        f"{', '.join(_PLACED)} for unwindowed values, .dcm at true size, or a picture such as .png"
    )
    add_output(drr, "FILE", about, (*_PLACED, ".dcm", *_PICTURES))
    _add_scan_options(drr)
    drr.add_argument("--engine", choices=("siddon", "itk"), default="siddon", help="the ray tracer")

    detect = command(add_parser, "detect", _detect, "landmarks on radiographs, as a table")
    detect.add_argument("images", type=Path, nargs="+", metavar="IMAGE")
    add_output(detect, "FILE.csv", "rows of image,landmark,x,y,sigma, in pixels", (".csv", ".CSV"))
    add_model(detect)

    classify = command(add_parser, "classify", _classify, "landmark files to a case folder")
    classify.add_argument(
        "files", type=Path, nargs="+", metavar="FILE", help="one subject's .mrk.json or .csv files"
    )
    _add_case_folder(classify)
    for parser in (analyze, classify):
        parser.add_argument(
            "--classifier", type=Path, metavar="C", help="a file from 'cephalo fit'"
        )


def _add_case_folder(parser: ArgumentParser) -> None:
    add_output(parser, "DIR", "the case folder to write")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace what DIR holds, corrections too"
    )


def _add_scan_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--preset",
        choices=("default", "paper"),
        default="default",
        help="'paper' projects as the published method does, with no pose correction",
    )
    parser.add_argument("--series", type=int, metavar="N", help="the DICOM series number to use")
    pose = parser.add_argument_group("a scan's pose")
    pose.add_argument(
        "--pose",
        choices=("automatic", "scanned", "unlevelled"),
        help="level the head, keep the scan's own axes, or undo roll and yaw alone "
        "(default: as the preset does)",
    )
    for name, (unit, about) in _ADJUSTMENTS.items():
        pose.add_argument(f"--{name}", type=number, default=0.0, metavar=unit, help=about)


def _show(result: dict[str, Any], folder: Path) -> None:
    lines = [*headline(result), *remarks(result), f"Wrote {folder}; see overlay.png there."]
    sys.stdout.write("\n".join(lines) + "\n")


def _demo(o: Namespace) -> None:
    _show(cephalo.demo(o.output, skeletal_class=o.skeletal_class, overwrite=o.overwrite), o.output)


def _analyze(o: Namespace) -> None:
    names = (
        "spacing",
        "preset",
        "model",
        "classifier",
        "series",
        "overwrite",
        "pose",
        *_ADJUSTMENTS,
    )
    _show(cephalo.analyze(o.input, o.output, **{n: getattr(o, n) for n in names}), o.output)


def _classify(o: Namespace) -> None:
    result = cephalo.classify(o.files, o.output, classifier=o.classifier, overwrite=o.overwrite)
    _show(result, o.output)


def _drr(o: Namespace) -> None:
    from cephalo.checks import input_warnings
    from cephalo.core.case import Picture, Projection
    from cephalo.core.images import Volume
    from cephalo.core.view import View
    from cephalo.io.image_files import to_picture, write_dicom, write_placed
    from cephalo.io.scans import read_image
    from cephalo.pipeline.projection import radiograph

    if o.output.exists() and o.volume.exists() and o.volume.samefile(o.output):
        raise CephaloError("would-overwrite", f"{o.output} is also the input; choose another name.")
    volume = read_image(o.volume, o.series)
    if not isinstance(volume, Volume):
        raise CephaloError("unsupported", f"{o.volume.name} is a radiograph already; give a scan.")
    drr = radiograph(
        volume, View.posed(o.preset, o.pose, o.pitch, o.roll, o.yaw, o.shift), o.engine
    )
    with staged(o.output.parent) as scratch:
        if o.output.name.endswith(_PLACED):
            write_placed(scratch / o.output.name, drr.sums, drr.geometry)
        elif o.output.suffix == ".dcm":
            write_dicom(scratch / o.output.name, drr.radiograph.pixels, drr.geometry.spacing)
        else:
            to_picture(drr.radiograph.pixels).save(scratch / o.output.name, quality=95)
    shown = Projection(Picture(drr.radiograph.pixels, drr.geometry), drr.record, volume.notes)
    for notice in input_warnings(shown.as_tracing()):
        print(f"Review [{notice.code}]: {notice.message}")
    if volume.series is not None:
        print(f"Read from DICOM series {volume.series}.")
    columns, rows = drr.geometry.size
    print(f"Wrote {o.output}: {columns} x {rows} pixels of {drr.geometry.spacing} mm.")


def _detect(o: Namespace) -> None:
    """One bad image costs its own rows and the exit status, not the other images' rows."""
    from cephalo.core.images import Volume
    from cephalo.detection.detector import detect
    from cephalo.io.scans import read_image
    from cephalo.training.loading import load_model

    stem, times = Counter(map(_stem, o.images)).most_common(1)[0]
    if times > 1:
        raise CephaloError(
            "same-name", f"{times} images are called '{stem}'; rename them or detect them apart."
        )
    model, table, refused = load_model(o.model), [], []
    for path in o.images:
        try:
            image = read_image(path)
            if isinstance(image, Volume):
                raise CephaloError("unsupported", "This is a scan; give it to 'cephalo analyze'.")
            found = detect(image.pixels, model)
        except CephaloError as error:
            named = error.message if path.name in error.message else f"{path.name}: {error}"
            refused.append(CephaloError(error.code, named))
            continue
        for symbol, point, sigma in zip(SYMBOLS, found.points, found.sigma, strict=True):
            numbers = ["" if math.isnan(value) else f"{value:.3f}" for value in (*point, sigma)]
            table.append([_stem(path), symbol, *numbers])
    if table:
        output = o.output.with_suffix(".partial.csv") if refused and o.output.exists() else o.output
        with (
            staged(output.parent) as scratch,
            (scratch / output.name).open("w", encoding="utf-8", errors="replace", newline="") as to,
        ):
            csv.writer(to).writerows([["image", "landmark", "x", "y", "sigma"], *table])
        print(f"Wrote {output}: {len(o.images) - len(refused)} of {len(o.images)} images.")
    for refusal in refused[:-1]:
        print(f"cephalo: {refusal}", file=sys.stderr)
    if refused:
        raise refused[-1]


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem
