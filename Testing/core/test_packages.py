"""A missing package is refused with the command that installs it into this very Python."""

import sys
from importlib import import_module

import pytest
from helpers import refusal

from cephalo.core.packages import advising_on_packages


def refusal_of_import(module, extra=None):
    return refusal(advising_on_packages(extra)(import_module), module)


def test_the_advice_names_the_package_or_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    assert refusal_of_import("sklearn").message.endswith("run: pip install scikit-learn")
    assert refusal_of_import("no_such", "dask").message.endswith('pip install ".[dask]"')


@pytest.mark.parametrize("extra", [None, "dask"])
def test_in_slicer_the_advice_names_slicers_python(extra, monkeypatch, tmp_path):
    (tmp_path / ("PythonSlicer.exe" if sys.platform == "win32" else "PythonSlicer")).touch(0o755)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python-real"))
    message = refusal_of_import("no_such", extra).message
    assert f'"{tmp_path / "PythonSlicer"}' in message and "-m pip install no_such" in message


def test_a_fault_of_cephalos_own_is_not_blamed_on_a_package():
    with pytest.raises(ModuleNotFoundError), advising_on_packages():
        import_module("cephalo.no_such")
