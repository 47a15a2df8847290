"""This module lets PySide6's objects be used in the syntax of Slicer's PythonQt."""

import enum
import inspect
from functools import cache

from PySide6 import QtCore


class Wrapped:
    """A Qt property is read and set as a plain value, and a signal is named by its signature."""

    def __init__(self, real):
        vars(self)["_real"] = real

    def __getattr__(self, name):
        name = "objectName" if name == "name" else name
        if _is_property(type(self._real), name):
            return wrap(self._real.property(name))
        member = getattr(self._real, name)
        return wrap_function(member) if callable(member) else wrap(member)

    def __setattr__(self, name, value):
        if _is_property(type(self._real), name):
            assert self._real.setProperty(name, unwrap(value)), f"{name} refuses {value!r}"
        else:
            setattr(self._real, name, unwrap(value))

    def connect(self, signature, slot):
        """The slot gets as many arguments as it declares."""
        given = 0 if signature.endswith("()") else signature.count(",") + 1
        declared = inspect.signature(slot).parameters.values()
        count = given if any(p.kind == p.VAR_POSITIONAL for p in declared) else len(declared)
        signal = getattr(self._real, signature.partition("(")[0])
        signal.connect(lambda *values: slot(*map(wrap, values[: min(given, count)])))


class WrappedClass:
    """A Qt class, with its constructor, static functions and enums."""

    def __init__(self, real):
        self._real = real

    def __call__(self, *arguments):
        return wrap_function(self._real)(*arguments)

    def __getattr__(self, name):
        member = getattr(self._real, name)
        return wrap_function(member) if callable(member) else member


def wrap_function(function):
    return lambda *arguments: wrap(function(*map(unwrap, arguments)))


def wrap(value):
    if isinstance(value, list):
        return [wrap(each) for each in value]
    return Wrapped(value) if _is_qt(type(value)) else value


def unwrap(value):
    return value._real if isinstance(value, Wrapped) else value


@cache
def _is_qt(kind):
    return not issubclass(kind, enum.Enum) and any("PySide6" in c.__module__ for c in kind.__mro__)


@cache
def _is_property(kind, name):
    return issubclass(kind, QtCore.QObject) and kind.staticMetaObject.indexOfProperty(name) >= 0
