"""Write the report with its table and its radiograph, all or none."""

from collections.abc import Sequence
from pathlib import Path

from PIL.PngImagePlugin import PngInfo

from cephalo.core.case import Case
from cephalo.core.errors import CephaloError
from cephalo.core.results import Measurement
from cephalo.core.uncertainty import Z_95
from cephalo.io.files import staged
from cephalo.io.image_files import to_picture, write_dicom
from cephalo.io.text_files import table_text
from cephalo.measurements import measure
from cephalo.measurements.norms import Norms, load_norms
from cephalo.measurements.table import rows_of
from cephalo.storage.overwriting import check_files
from cephalo.storage.own_files import own_files
from cephalo.storage.report_files import DICOM, MARKS, PDF, PNG, TABLE, stamp
from cephalo.storage.result import rounded, to_result

_HEADER = (
    "analysis,measurement,name,value,unit,sd,uncertainty,note,"
    "norm_sex,norm_mean,norm_sd,norm_low,norm_high,z,norm_scale,norm_source"
)


def write_report(
    case: Case, folder: Path, name: str, sex: str | None, norm_file: Path | None, overwrite: bool
) -> Path:
    from cephalo.reporting.fonts import unprintable
    from cephalo.reporting.pdf import write_pdf

    if letters := unprintable(name):
        raise CephaloError(
            "cannot-print",
            f"No font here has U+{ord(min(letters)):04X} of the case's name; type another name.",
        )
    norms, found = load_norms(norm_file), case.assessment
    measured = measure(case.sagittal, found.to_scale, found.sigma, norms.definitions)
    check_files(folder, MARKS, overwrite)
    with staged(folder, remove=own_files(folder, MARKS)) as scratch:
        write_pdf(scratch / PDF, case, measured, norms, name, sex, stamp(to_result(case)))
        (scratch / TABLE).write_bytes(table_text(_rows(measured, norms, sex)).encode("utf-8-sig"))
        if case.picture is not None:
            spacing = case.picture.geometry.spacing if found.to_scale else None
            write_dicom(scratch / DICOM, case.picture.pixels, spacing)
            tags = PngInfo()
            tags.add_text("Software", "Cephalo")
            dpi = spacing and (25.4 / spacing,) * 2
            to_picture(case.picture.pixels).save(scratch / PNG, dpi=dpi, pnginfo=tags)
    return folder / PDF


def _rows(
    measured: dict[str, Measurement], norms: Norms, sex: str | None
) -> list[Sequence[object]]:
    """A line for each norm that may apply, so two where it is by sex and none was given."""
    lines: list[Sequence[object]] = [_HEADER.split(",")]
    for analysis in norms.analyses:
        for row in rows_of(analysis, norms, measured, sex):
            one = row.measured
            own = [analysis.name, row.key, row.name, rounded(one.value), one.unit, rounded(one.sd)]
            own += [rounded(one.sd and Z_95 * one.sd), one.note]
            lines += [own + [None] * 8] * (not row.norms)
            for whose, norm in row.norms.items():
                z = row.deviation_from(norm) if norm.sd else None
                numbers = map(rounded, (norm.mean, norm.sd, *(norm.range or (None, None)), z))
                whose = whose or (None if None in analysis.norms[row.key] else sex)
                lines.append([*own, whose, *numbers, analysis.scale, analysis.source])
    return lines
