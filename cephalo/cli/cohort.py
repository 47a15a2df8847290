"""The commands that work on many subjects."""

from argparse import Namespace
from pathlib import Path

from cephalo.cli.arguments import AddParser, add_output, command


def add_commands(add_parser: AddParser) -> None:
    fit = command(add_parser, "fit", _fit, "fit the classifier on rule-derived labels")
    fit.add_argument("data", type=Path, help="a folder in the layout of the Aariz data set")
    add_output(fit, "FILE", "the JSON file for --classifier")


def _fit(o: Namespace) -> None:
    from cephalo.classification.classifier import save_classifier
    from cephalo.training.fit_classifier import fit_classifier

    classifier = fit_classifier(o.data)
    save_classifier(classifier, o.output)
    print(classifier.label_source, f"Wrote {o.output}.", sep="\n")
