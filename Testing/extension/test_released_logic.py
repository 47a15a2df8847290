"""Every logic method that was released still takes the arguments that it took."""

from importlib import import_module
from pathlib import Path

import interface
import pytest
from helpers import read_json

RELEASES = sorted((Path(__file__).parents[1] / "stored").glob("interface-*.json"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_logic_methods_and_arguments(app, release):
    for module, methods in read_json(release)["logic"].items():
        logic = getattr(import_module(module), f"{module}Logic")()
        for name, parameters in methods.items():
            interface.assert_still_callable(parameters, getattr(logic, name))
