"""train, export and evaluate: the commands that make and score a landmark model."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cephalo.cli.arguments import AddParser, add_model, add_output, command, count
from cephalo.errors import CephaloError
from cephalo.training.recipe import Recipe

_CHECKPOINT = "last.pt"


def add_commands(add_parser: AddParser) -> None:
    train = command(add_parser, "train", _train, "train the landmark model, or go on training it")
    _add_data(train)
    add_output(train, "RUN", "the folder for the checkpoint")
    train.add_argument("--steps", type=count, default=Recipe.steps, help="default: %(default)s")

    export = command(add_parser, "export", _export, "a training run to a model for --model")
    export.add_argument("checkpoint", type=Path, metavar="RUN", help="a run, or its checkpoint")
    add_output(export, "DIR", "the folder for model.onnx and model.json")

    evaluate = command(add_parser, "evaluate", _evaluate, "score a model on the 'valid' films")
    _add_data(evaluate)
    add_model(evaluate)


def _add_data(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="a folder in the layout of the Aariz data set")


@contextmanager
def _training_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise CephaloError(
            "missing-extra",
            f'This command needs {error.name}; in Cephalo\'s folder run: pip install ".[train]"',
        ) from error


def _train(o: Namespace) -> None:
    with _training_extra():
        from cephalo.training.loop import train

    train(o.data, o.output / _CHECKPOINT, Recipe(steps=o.steps))
    print(f"Wrote {o.output / _CHECKPOINT}; 'cephalo export' makes a model of it.")


def _export(o: Namespace) -> None:
    with _training_extra():
        from cephalo.training.export import export

        export(o.checkpoint / _CHECKPOINT if o.checkpoint.is_dir() else o.checkpoint, o.output)
    print(f"Wrote {o.output}.")


def _evaluate(o: Namespace) -> None:
    from cephalo.detection.model import Model
    from cephalo.training.evaluate import evaluate

    print(json.dumps(evaluate(o.data, Model(o.model)), indent=2))
