"""This module holds what the three logic classes have in common."""

import os
from pathlib import Path

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from CephCommon.scene import patients

PathLike = str | os.PathLike[str]


class Logic(ScriptedLoadableModuleLogic):
    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        patients.watch_scene()


def optional_path(path: PathLike | None) -> Path | None:
    return Path(path) if path else None
