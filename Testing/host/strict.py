"""Qt objects as PythonQt shows them: properties as values, no keywords, no new attributes."""

import enum
import inspect
from functools import cache

from PySide6 import QtCore

from host.members import MEMBERS, SIGNALS


class Strict:
    def __init__(self, real):
        vars(self)["_real"] = real

    def __getattr__(self, name):
        real = self._real
        if is_property(real, name):
            name = "objectName" if name == "name" else name
            return wrap(real.property(name) if _in_qt(type(real), name) else getattr(real, name))
        if f"{name}()" in _members(type(real)) and not _in_qt(type(real), name):
            return positional(getattr(real, name))
        raise AttributeError(f"{type(real).__name__} has no confirmed member '{name}'")

    def __setattr__(self, name, value):
        real = self._real
        if not is_property(real, name):
            raise AttributeError(f"{type(real).__name__} has no confirmed property '{name}'")
        if type(value).__module__ == "numpy":
            raise ValueError(f"Property '{name}' does not accept a {type(value)}")
        if not _in_qt(type(real), name):
            setattr(real, name, unwrap(value))
        elif not real.setProperty(name, unwrap(value)):
            raise ValueError(f"Property '{name}' does not accept {value!r}")

    def connect(self, signature, slot):
        """The slot gets as many arguments as it declares. A misspelt signal raises."""
        if not any(signature in SIGNALS.get(name, ()) for name in _lineage(type(self._real))):
            raise AttributeError(f"{type(self._real).__name__} has no confirmed signal {signature}")
        given = 0 if signature.endswith("()") else signature.count(",") + 1
        declared = inspect.signature(slot).parameters.values()
        count = given if any(p.kind == p.VAR_POSITIONAL for p in declared) else len(declared)
        signal = getattr(self._real, signature.partition("(")[0])
        signal.connect(lambda *values: slot(*map(wrap, values[: min(given, count)])))
        return True


def is_property(real, name):
    return name in _members(type(real))


def positional(function):
    def call(*arguments):
        return wrap(function(*map(unwrap, arguments)))

    return call


def wrap(value):
    if isinstance(value, list):
        return [wrap(each) for each in value]
    return Strict(value) if _is_qt(type(value)) else value


def unwrap(value):
    return value._real if isinstance(value, Strict) else value


@cache
def _is_qt(kind):
    return not issubclass(kind, enum.Enum) and any("PySide6" in c.__module__ for c in kind.__mro__)


def _lineage(kind):
    return [cls.__name__ for cls in kind.__mro__]


@cache
def _members(kind):
    return {member for name in _lineage(kind) for member in MEMBERS.get(name, "").split()}


@cache
def _in_qt(kind, name):
    """Whether Qt knows a property of this name, which in PythonQt hides the getter."""
    return issubclass(kind, QtCore.QObject) and kind.staticMetaObject.indexOfProperty(name) >= 0
