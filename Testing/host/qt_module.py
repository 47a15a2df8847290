"""This module stands in for the ``qt`` module of Slicer's Python."""

from functools import cache

from PySide6 import QtCore, QtGui, QtWidgets

from host import forms
from host.python_qt import WrappedClass


@cache
def __getattr__(name):
    for home in (forms, QtCore, QtGui, QtWidgets):
        if name.startswith("Q") and hasattr(home, name):
            return WrappedClass(getattr(home, name))
    raise AttributeError(name)
