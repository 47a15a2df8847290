"""Define the commands that work on finished cases: report and compare."""

from argparse import ArgumentTypeError, Namespace
from pathlib import Path

import cephalo
from cephalo.cli.arguments import AddParser, add_classifier, add_model, add_output, chosen, command
from cephalo.core.patient import OLDEST_AGE

_SEXES = {"f": "female", "m": "male"}


def add_commands(add_parser: AddParser) -> None:
    """Add this module's commands to the command line."""
    report = command(add_parser, "report", _report, "a case folder to a PDF, CSV, PNG and DICOM")
    report.add_argument("case", type=Path, metavar="DIR", help="a case folder")
    add_output(report, "DIR", "where to write (default: the case folder)", required=False)
    report.add_argument("--name", help="heads the pages (default: the folder's name; '' for none)")
    report.add_argument("--sex", type=_sex, choices=_SEXES.values(), help="for norms by sex")
    report.add_argument("--age", type=_age, metavar="YEARS", help="on the day of the image")
    report.add_argument("--patient-id", "--id", default="", metavar="TEXT")
    report.add_argument("--image-date", "--date", default="", metavar="TEXT")
    report.add_argument("--clinician", default="", metavar="TEXT", help="who is to sign")
    report.add_argument(
        "--analyses",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="to follow the first page: steiner, tweed, downs, wits, mcnamara, ricketts, jarabak, "
        "kim, soft-tissue, asymmetry, or all",
    )
    report.add_argument("--true-size", action="store_true", help="add the tracing at 1:1")
    report.add_argument("--norms", type=Path, metavar="FILE", help="a JSON file of your own norms")
    add_classifier(report)

    compare = command(add_parser, "compare", _compare, "the change between two case folders")
    compare.add_argument("before", type=Path, help="the earlier case folder")
    compare.add_argument("after", type=Path, help="the later one")
    add_output(compare, "DIR", "the folder for changes.csv and overlay.png")
    how = compare.add_mutually_exclusive_group()
    how.add_argument(
        "--scans",
        type=Path,
        nargs=2,
        metavar=("BEFORE", "AFTER"),
        help="the two volumes, if they are no longer where they were analysed",
    )
    how.add_argument(
        "--sella-nasion", action="store_true", help="superimpose the tracings, and use no volume"
    )
    add_model(compare)


def _sex(text: str) -> str:
    return _SEXES.get(text.lower(), text.lower())


def _age(text: str) -> float:
    years = float(text.replace(",", "."))
    if not 0 < years <= OLDEST_AGE:
        raise ArgumentTypeError(f"it must be in years, above 0 and at most {OLDEST_AGE}")
    return years


def _report(options: Namespace) -> None:
    from cephalo.workflows.one_case import typed_name

    record = ("name", "sex", "age", "patient_id", "image_date", "clinician")
    names = (*record, "analyses", "true_size", "norms", "classifier", "overwrite")
    written = cephalo.report(options.case, options.output, **chosen(options, *names))
    print(f"Wrote {written}; measurements.csv and any radiograph, as PNG and DICOM, lie beside it.")
    if options.name is None and (name := typed_name(options.case)):
        print(f'Its pages are headed "{name}"; --name gives another heading, and --name "" none.')


def _compare(options: Namespace) -> None:
    from cephalo.workflows.comparison.changes import summary

    names = ("scans", "sella_nasion", "model", "overwrite")
    found = cephalo.compare(
        options.before, options.after, options.output, **chosen(options, *names)
    )
    print(
        *summary(found), f"Wrote {options.output}; see changes.csv and overlay.png there.", sep="\n"
    )
