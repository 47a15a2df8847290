"""This module runs long work in steps, so that Slicer's window stays alive meanwhile.

The steps are a generator that reads and writes the scene. For anything heavy it yields a ``Job``,
which the worker process computes, and is then sent the outcome. One task runs at a time.
"""

import time
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, nullcontext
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
    """A job is one call for the worker process, with the words that the panel shows meanwhile."""

    label: str
    call: Callable[[], Any]


Steps = Generator[Job, Any, T]
listeners: list[Callable[[], None]] = []
"""These are called whenever a task starts a job, or ends."""
current: "Task[Any] | None" = None
stepping = False
"""Whether the scene's events may be passed over, because the listeners are about to be called."""


class Task(Generic[T]):
    """A task takes steps to their end, starting at once.

    An input that is plainly wrong raises here, and any later failure in ``wait``. ``jobs`` is how
    many jobs the steps will yield, and ``started`` how many they have.
    """

    def __init__(self, steps: Steps[T], jobs: int = 1) -> None:
        global current
        if current is not None:
            raise CephaloError("busy", _("Cephalo is still computing; wait for it, or cancel it."))
        self.jobs = jobs
        self.started = 0
        self.label = ""
        self.begun_at = time.monotonic()
        self.done = False
        self.error: Exception | None = None
        self.on_done: Callable[[], None] = lambda: None
        self._steps = steps
        current = self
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
        """Stop the worker, and end the task with the error ``cancelled``."""
        if not self.done:
            worker().stop()
            self._advance(CephaloError("cancelled", _("Cancelled.")))

    def _advance(self, outcome: Any) -> None:
        """Take the next step, and let the views show it once it is complete."""
        with _rendering_paused():
            self._step(outcome)
            for listener in list(listeners):
                listener()
        if self.done:
            self.on_done()

    def _step(self, outcome: Any) -> None:
        """Hand the last job's outcome to the steps, and submit the job that they yield next."""
        global current, stepping
        stepping = True
        try:
            if isinstance(outcome, CephaloError):
                job = self._steps.throw(outcome)
            else:
                job = self._steps.send(outcome)
            self.started += 1
            self.label = job.label
            worker().submit(job.call, self._advance)
        except StopIteration as end:
            self._result: T = end.value
            self.done = True
        except Exception as error:
            self.error = error
            self.done = True
        finally:
            stepping = False
        if self.done and current is self:
            current = None


def _rendering_paused() -> AbstractContextManager[object]:
    """Keep the views from rendering anew after each node that a step adds or changes."""
    return nullcontext() if slicer.app.layoutManager() is None else slicer.util.RenderBlocker()


def cancel() -> None:
    """Cancel the task under way, if there is one."""
    if current is not None:
        current.cancel()


@cache
def worker() -> Worker:
    """Give the one worker, which stops when Slicer quits and drops its task with the scene."""
    shared = Worker()
    slicer.app.connect("aboutToQuit()", shared.stop)
    slicer.mrmlScene.AddObserver(slicer.vtkMRMLScene.StartCloseEvent, lambda *event: cancel())
    return shared
