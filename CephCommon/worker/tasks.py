"""Work in steps: the scene is read and written here, and what is heavy goes to the worker.

A task is a generator that yields a ``Job`` and is sent its outcome. One runs at a time.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

import slicer
from slicer.i18n import tr as _

from cephalo.core.errors import CephaloError
from CephCommon.worker.process import Worker

T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    label: str
    call: Callable[[], Any]


Steps = Generator[Job, Any, T]
listeners: list[Callable[[], None]] = []
"""Called when a task starts a job, or ends."""
current: "Task[Any] | None" = None


class Task(Generic[T]):
    """Starts at once. An input that is plainly wrong raises here, anything later in ``wait``."""

    def __init__(self, steps: Steps[T], jobs: int = 1) -> None:
        global current
        if current is not None:
            raise CephaloError("busy", _("Cephalo is still computing; wait for it, or cancel it."))
        self.jobs, self.started, self.label = jobs, 0, ""
        self.done = False
        self.error: Exception | None = None
        self.on_done: Callable[[], None] = lambda: None
        self._steps, current = steps, self
        self._advance(None)
        if self.error is not None:
            raise self.error

    def wait(self) -> T:
        """Block until the end, and return the result or raise the error."""
        while not self.done:
            worker().wait(100)
        if self.error is not None:
            raise self.error
        return self._result

    def cancel(self) -> None:
        if not self.done:
            worker().stop()
            self._advance(CephaloError("cancelled", _("Cancelled.")))

    def _advance(self, outcome: Any) -> None:
        global current
        try:
            failed = isinstance(outcome, CephaloError)
            job = self._steps.throw(outcome) if failed else self._steps.send(outcome)
            self.started, self.label = self.started + 1, job.label
            worker().submit(job.call, self._advance)
        except StopIteration as end:
            self._result: T = end.value
            self.done = True
        except Exception as error:
            self.error, self.done = error, True
        if self.done and current is self:
            current = None
        for listener in list(listeners):
            listener()
        if self.done:
            self.on_done()


def cancel() -> None:
    if current is not None:
        current.cancel()


@cache
def worker() -> Worker:
    shared = Worker()
    slicer.app.connect("aboutToQuit()", shared.stop)
    slicer.mrmlScene.AddObserver(slicer.vtkMRMLScene.StartCloseEvent, lambda *event: cancel())
    return shared
