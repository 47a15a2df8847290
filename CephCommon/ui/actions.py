"""Turn what a button does into a slot that tells the user why it could not be done."""

from collections.abc import Callable

import slicer

from cephalo.core.errors import CephaloError
from CephCommon.worker import dependencies


def slot(action: Callable[[], object]) -> Callable[[], None]:
    def run() -> None:
        try:
            try:
                action()
            except CephaloError as error:
                if error.code != "missing-packages":
                    raise
                if dependencies.ask_and_install():
                    action()
        except CephaloError as error:
            report(error)

    return run


def report(error: Exception) -> None:
    if not isinstance(error, CephaloError):
        slicer.util.errorDisplay(repr(error))
        raise error
    if error.code != "cancelled":
        slicer.util.errorDisplay(error.message)
