"""The table of warnings, which the other modules of this package fill.

A warning is a function that returns its sentence where it applies, and otherwise None.
Decorating it with ``warning`` enters it in the table, under its code.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, ParamSpec

from cephalo.core.errors import Notice

Given = ParamSpec("Given")


class About(Enum):
    """What a warning is about, which decides what its function is given."""

    INPUT = auto()
    """It is given each ``Tracing``."""
    FACE = auto()
    """It is given each ``Case``."""
    JOB = auto()
    """A batch, study, comparison or evaluation calls it, with whatever it asks for."""


@dataclass(frozen=True)
class Check(Generic[Given]):
    """One row of the table."""

    code: str
    about: About
    withholds_class: bool
    sentence: Callable[Given, str | None]

    def __call__(self, *arguments: Given.args, **keywords: Given.kwargs) -> list[Notice]:
        """Return the warning in a list, which is empty if it does not apply."""
        sentence = self.sentence(*arguments, **keywords)
        return [] if sentence is None else [Notice(self.code, sentence)]


TABLE: list[Check[...]] = []
"""Every warning, in the order in which they are shown."""


def warning(
    code: str, about: About, withholds_class: bool = False
) -> Callable[[Callable[Given, str | None]], Check[Given]]:
    """Enter the decorated function in the table."""

    def enter(sentence: Callable[Given, str | None]) -> Check[Given]:
        check = Check(code, about, withholds_class, sentence)
        TABLE.append(check)
        return check

    return enter
