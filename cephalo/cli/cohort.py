"""The commands that work on many subjects."""

import re
from argparse import ArgumentTypeError, Namespace
from functools import partial
from pathlib import Path

from cephalo.cli.arguments import AddParser, add_model, add_output, command, count, millimetres
from cephalo.errors import CephaloError


def add_commands(add_parser: AddParser) -> None:
    batch = command(add_parser, "batch", _batch, "many scans to case folders and a summary")
    batch.add_argument("source", type=Path, metavar="FOLDER_OR_MANIFEST")
    add_output(batch, "DIR", "the folder for the cases; the same command resumes there")
    batch.add_argument("--workers", type=count, metavar="N", help="default: as the machine allows")
    batch.add_argument("--scheduler", metavar="ADDRESS", help="a Dask cluster to run on")
    batch.add_argument(
        "--shard", type=_shard, default=(1, 1), metavar="I/N", help="do part I of N, from 1"
    )
    batch.add_argument("--spacing", type=millimetres, metavar="MM", help="radiographs' pixel size")
    batch.add_argument("--preset", choices=("default", "paper"), default="default")
    add_model(batch)
    batch.add_argument("--classifier", type=Path, metavar="C", help="a file from 'cephalo fit'")
    batch.add_argument(
        "--overwrite", action="store_true", help="redo a changed case even if it has corrections"
    )

    fit = command(add_parser, "fit", _fit, "fit the classifier on rule-derived labels")
    fit.add_argument("data", type=Path, help="a folder in the layout of the Aariz data set")
    add_output(fit, "FILE", "the JSON file for --classifier")


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if found is None or not 1 <= int(found[1]) <= int(found[2]):
        raise ArgumentTypeError("it must be I/N with I from 1 to N, such as 1/4")
    return int(found[1]), int(found[2])


def _batch(o: Namespace) -> None:
    from cephalo.batch.contact_sheet import tally
    from cephalo.batch.job import Options
    from cephalo.batch.run import run_batch
    from cephalo.batch.summary import PAGE, TABLE

    model, classifier = (path and path.absolute() for path in (o.model, o.classifier))
    options = Options(o.preset, o.spacing, model, classifier, o.overwrite)
    where = {name: getattr(o, name) for name in ("workers", "shard", "scheduler")}
    rows = run_batch(o.source, o.output, options, **where, say=partial(print, flush=True))
    print(f"{tally(rows)}. Wrote {o.output / TABLE}; see {PAGE} there.")
    if failed := sum(not row.has_result for row in rows):
        raise CephaloError(
            "cases-failed",
            f"{failed} of {len(rows)} subjects got no result; {TABLE} gives each cause and remedy.",
        )


def _fit(o: Namespace) -> None:
    from cephalo.classification.classifier import save_classifier
    from cephalo.training.fit_classifier import fit_classifier

    classifier = fit_classifier(o.data)
    save_classifier(classifier, o.output)
    print(classifier.label_source, f"Wrote {o.output}.", sep="\n")
