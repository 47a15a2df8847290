"""The ``qt`` module that Slicer's Python has."""

import types

from PySide6 import QtCore, QtGui, QtWidgets

from host import forms
from host.members import MEMBERS, STATICS, VALUES
from host.strict import positional


def build():
    module = types.ModuleType("qt")
    for name in {*MEMBERS, *STATICS, *VALUES.split()}:
        homes = (forms, QtCore, QtGui, QtWidgets)
        if real := next((getattr(home, name) for home in homes if hasattr(home, name)), None):
            setattr(module, name, _exposed(name, real))
    return module


def _exposed(name, real):
    exposed = positional(real)
    for member in STATICS.get(name, "").split():
        value = getattr(real, member)
        setattr(exposed, member, positional(value) if callable(value) else value)
    return exposed
