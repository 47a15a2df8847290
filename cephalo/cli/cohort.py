"""The commands that work on many subjects. Each imports what it needs when it runs."""

import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial
from pathlib import Path

from cephalo.cli.arguments import AddParser, add_model, add_output, command, count, millimetres
from cephalo.core.errors import CephaloError, Notice


def add_commands(add_parser: AddParser) -> None:
    batch = command(add_parser, "batch", _batch, "many scans to case folders and a summary")
    batch.add_argument("source", type=Path, metavar="FOLDER_OR_MANIFEST")
    add_output(batch, "DIR", "the folder for the cases; the same command resumes there")
    batch.add_argument("--workers", type=count, metavar="N", help="default: as the machine allows")
    batch.add_argument(
        "--shard", type=_shard, default=(1, 1), metavar="I/N", help="do part I of N, from 1"
    )
    batch.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    batch.add_argument("--spacing", type=millimetres, metavar="MM", help="radiographs' pixel size")
    batch.add_argument("--preset", choices=("default", "paper"), default="default")
    add_model(batch)
    batch.add_argument("--classifier", type=Path, metavar="C", help="a file from 'cephalo fit'")
    batch.add_argument(
        "--overwrite", action="store_true", help="redo a changed case even if it has corrections"
    )

    study = command(add_parser, "study", _study, "the paper's analysis of labelled subjects")
    study.add_argument("manifest", type=Path, help="subject, label, landmarks and/or reference")
    add_output(study, "DIR", "the folder for the results; a batch in it supplies the landmarks")
    study.add_argument("--folds", type=partial(_whole, 2), default=5, help="default: 5")
    study.add_argument("--seed", type=partial(_whole, 0), default=0, help="default: 0")
    _add_cohort_options(study)

    fit = command(add_parser, "fit", _fit, "a classifier from your own labels")
    fit.add_argument(
        "data", type=Path, metavar="MANIFEST", help="as for 'study'; or Aariz's folder, by rule"
    )
    add_output(fit, "FILE", "the JSON file for --classifier")
    _add_cohort_options(fit)


def _add_cohort_options(parser: ArgumentParser) -> None:
    parser.add_argument("--batch", type=Path, metavar="DIR", help="take landmarks from this batch")
    parser.add_argument("--label-source", metavar="TEXT", help="who made the labels, and how")


def _whole(least: int, text: str) -> int:
    if not (text.isdecimal() and least <= int(text) < 2**32):
        raise ArgumentTypeError(f"it must be a whole number from {least}")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if found is None or not 1 <= int(found[1]) <= int(found[2]):
        raise ArgumentTypeError("it must be I/N with I from 1 to N, such as 1/4")
    return int(found[1]), int(found[2])


def _batch(o: Namespace) -> None:
    from cephalo.workflows.batch.contact_sheet import tally
    from cephalo.workflows.batch.job import Options
    from cephalo.workflows.batch.run import run_batch
    from cephalo.workflows.batch.summary import PAGE, TABLE

    model, classifier = (path and path.absolute() for path in (o.model, o.classifier))
    options = Options(o.preset, o.spacing, model, classifier, o.overwrite)
    where = {name: getattr(o, name) for name in ("workers", "shard", "scheduler")}
    _protect(o.source, o.output / TABLE)
    rows = run_batch(o.source, o.output, options, **where, say=partial(print, flush=True))
    print(f"{tally(rows)}. Wrote {o.output / TABLE}; see {PAGE} there.", flush=True)
    if failed := sum(not row.has_result for row in rows):
        raise CephaloError(
            "cases-failed",
            f"{failed} of {len(rows)} subjects got no result; {TABLE} gives each cause and remedy.",
        )


def _study(o: Namespace) -> None:
    from cephalo.workflows.batch.records import ROSTER
    from cephalo.workflows.study import output
    from cephalo.workflows.study.analysis import run_study
    from cephalo.workflows.study.cohort import read_cohort

    _protect(o.manifest, o.output / output.PREDICTIONS)
    batch = o.batch or (o.output if os.path.exists(o.output / ROSTER) else None)
    source = o.label_source or f"The scores are agreement with the labels in {o.manifest.name}."
    study = run_study(read_cohort(o.manifest, batch), o.folds, o.seed, source)
    output.write_study(study, o.output)
    lines = output.results_table(study.figures)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print(source, output.cohort_line(study.figures), sep="\n")
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
    _warn([Notice(**warning) for warning in study.figures["warnings"]])
    print(f"Wrote {o.output}; see {output.PAGE} there.")


def _fit(o: Namespace) -> None:
    from cephalo.classification.classifier import save_classifier
    from cephalo.training.fit_classifier import fit_classifier
    from cephalo.workflows.study.cohort import read_cohort
    from cephalo.workflows.study.own_classifier import fit_own

    _protect(o.data, o.output)
    if os.path.isdir(o.data):
        classifier = fit_classifier(o.data)
    else:
        cohort = read_cohort(o.data, o.batch, pipelines=1)
        counts = ", ".join(f"{n} of {name}" for name, n in cohort.counts.items())
        source = o.label_source or f"The labels in {o.data.name}"
        classifier, notices = fit_own(cohort, f"{source.rstrip('.')} ({counts}).")
        _warn(notices)
    save_classifier(classifier, o.output)
    print(classifier.label_source, f"Wrote {o.output}.", sep="\n")


def _warn(notices: list[Notice]) -> None:
    for notice in notices:
        print(f"Review [{notice.code}]: {notice.message}")


def _protect(given: Path, written: Path) -> None:
    if os.path.isfile(given) and os.path.exists(written) and given.samefile(written):
        raise CephaloError("would-overwrite", f"This would write over {given}; rename it.")
