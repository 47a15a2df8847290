"""The packages that Slicer does not bundle. Nothing imports them until it computes."""

import importlib
import importlib.metadata
import importlib.util
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import slicer
from numpy.lib import NumpyVersion
from slicer.i18n import tr as _

from cephalo.core.errors import CephaloError

REQUIREMENTS = {
    "arabic_reshaper": "arabic-reshaper>=3.0",
    "fontTools": "fonttools>=4.50",
    "numba": "numba>=0.60",
    "onnxruntime": "onnxruntime>=1.19",
    "openpyxl": "openpyxl>=3.1",
    "reportlab": "reportlab>=4.2",
}


def python() -> str:
    return shutil.which("PythonSlicer") or sys.executable


def missing() -> list[str]:
    importlib.invalidate_caches()
    # numba's last build for Intel Macs predates numpy 2.4. The tracer does without it, slowly.
    intel_mac = (platform.system(), platform.machine()) == ("Darwin", "x86_64")
    spared = ["numba"] if intel_mac and NumpyVersion(np.__version__) >= "2.4.0" else []
    return [n for n in REQUIREMENTS if n not in spared and importlib.util.find_spec(n) is None]


def require() -> None:
    if names := missing():
        message = _("Cephalo needs {names}; a module installs it on first use.")
        raise CephaloError("missing-packages", message.format(names=", ".join(names)))


def ask_and_install() -> bool:
    """Whether the user agreed."""
    question = _(
        "Cephalo needs these Python packages: {names}.\n\nDownload them (about 100 MB) and "
        "install them into Slicer? No package that Slicer has is changed, and no data is sent."
    )
    if not slicer.util.confirmOkCancelDisplay(question.format(names=", ".join(missing()))):
        return False
    with slicer.util.WaitCursor():
        install(slicer.util.pip_install)
    return True


def install(pip_install: Callable[[list[str]], object]) -> None:
    """Add what is missing, with every package that is there held at its version."""
    held = {d.metadata["Name"]: d.version for d in reversed([*importlib.metadata.distributions()])}
    with tempfile.TemporaryDirectory() as scratch:
        constraints = Path(scratch, "constraints.txt")
        constraints.write_text("".join(f"{n}=={v}\n" for n, v in held.items() if n and v), "utf-8")
        wanted = [REQUIREMENTS[name] for name in missing()]
        try:
            pip_install([*wanted, "--only-binary=:all:", "--constraint", str(constraints)])
        except (subprocess.CalledProcessError, OSError, RuntimeError) as error:
            raise _not_installed() from error
    if missing():
        raise _not_installed()


def _not_installed() -> CephaloError:
    message = _(
        "{names} could not be installed; check the connection and that Slicer's folder is "
        "writable, and see pip's messages in the log."
    )
    return CephaloError("install-failed", message.format(names=", ".join(missing())))
