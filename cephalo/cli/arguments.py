"""Arguments that several commands share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path

AddParser = Callable[..., argparse.ArgumentParser]


def command(
    add_parser: AddParser, name: str, run: Callable[[argparse.Namespace], None], about: str
) -> argparse.ArgumentParser:
    # No abbreviations: a flag added later would break a script that relied on one.
    parser = add_parser(name, help=about, description=about, allow_abbrev=False)
    parser.set_defaults(run=run)
    return parser


def add_output(
    parser: argparse.ArgumentParser, metavar: str, about: str, suffixes: tuple[str, ...] = ("",)
) -> None:
    def output(text: str) -> Path:
        if not text.endswith(suffixes):
            raise argparse.ArgumentTypeError(f"the name must end in {', '.join(suffixes)}")
        return Path(text)

    parser.add_argument("-o", "--output", type=output, required=True, metavar=metavar, help=about)


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, metavar="M", help="a folder from 'cephalo export'")


def millimetres(text: str) -> float:
    if not 0 < (value := float(text)) < math.inf:
        raise argparse.ArgumentTypeError("it must be above zero")
    return value


def number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise argparse.ArgumentTypeError("it must be a finite number")
    return value


def count(text: str) -> int:
    if (value := int(text)) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return value
