"""Every command, flag, function and argument that was released is still there, as it was."""

from pathlib import Path

import interface
import pytest
from helpers import read_json

import cephalo

RELEASES = sorted((Path(__file__).parents[1] / "stored").glob("interface-*.json"))
ONE_OR_MORE = {None: "+"}
"""An argument that took one value may come to take several."""


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def released(request):
    return read_json(request.param)


def test_commands_and_flags(released):
    commands = interface.commands()
    for name, arguments in released["commands"].items():
        for flag, was in arguments.items():
            now = commands[name][flag]
            assert now["values"] in (was["values"], ONE_OR_MORE.get(was["values"], was["values"]))
            assert now["default"] == was["default"], (name, flag)
            assert now["required"] <= was["required"], (name, flag)
            assert {*was["choices"]} <= {*now["choices"]}, (name, flag)
        added = commands[name].keys() - arguments.keys()
        assert not [flag for flag in added if commands[name][flag]["required"]], name


def test_functions_and_arguments(released):
    assert {*released["names"]} <= {*cephalo.__all__}
    for name, parameters in released["functions"].items():
        interface.assert_still_callable(parameters, getattr(cephalo, name))
