"""This module is Slicer's side of the worker process, whose other side is ``child.py``."""

import logging
import pickle
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from cephalo.core.errors import CephaloError
from CephCommon.worker import child
from CephCommon.worker.dependencies import python

_KEPT_OUTPUT = 4000
"""How many of the worker's last printed bytes go to the error log if it fails."""


class Worker:
    """This object runs calls in a child process, which stays alive so that the next is quick."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._reply_to: Callable[[Any], None] | None = None
        self._output = b""
        # One object for good: a QProcess must not be destroyed inside its own signal.
        self._process = qt.QProcess()
        self._process.setProcessChannelMode(qt.QProcess.MergedChannels)
        self._process.connect("readyReadStandardOutput()", self._on_output)
        self._process.connect("stateChanged(QProcess::ProcessState)", self._on_state)

    @property
    def running(self) -> bool:
        return bool(self._process.state() != qt.QProcess.NotRunning)

    def submit(self, call: Callable[[], Any], reply_to: Callable[[Any], None]) -> None:
        """Start a call. ``reply_to`` later gets what it returns, or else a ``CephaloError``."""
        try:
            if self._folder is None or not (self._folder / child.WANTED).exists():
                self.stop()
                self._folder = Path(tempfile.mkdtemp(prefix="cephalo-"))
                (self._folder / child.WANTED).touch()
            child.put(self._folder / child.REQUEST, call)
        except OSError as error:
            self.stop()
            message = _("Cannot write a temporary file ({cause}); free some disk space.")
            raise CephaloError("cannot-write", message.format(cause=error.strerror)) from error
        self._reply_to = reply_to
        self._output = b""
        if not self.running:
            self._process.start(python(), [child.__file__, str(self._folder)])

    def wait(self, milliseconds: int) -> None:
        """Let a reply arrive where no event loop runs."""
        self._process.waitForReadyRead(milliseconds)

    def stop(self) -> None:
        """End the process. A call under way gets no reply."""
        self._reply_to = None
        self._remove_folder()
        if self.running and not self._process.waitForFinished(300):
            self._process.kill()
            self._process.waitForFinished(2000)

    def _on_output(self) -> None:
        """Keep the end of what the worker printed, and deliver its reply if that has come."""
        self._output += self._process.readAllStandardOutput().data()
        self._output = self._output[-_KEPT_OUTPUT:]
        if self._folder is not None and (reply := self._folder / child.REPLY).exists():
            with reply.open("rb") as file:
                outcome = pickle.load(file)
            reply.unlink()
            self._deliver(outcome)

    def _on_state(self) -> None:
        """Fail the call under way if the process has died."""
        if not self.running:
            self._remove_folder()
            message = _(
                "The computation stopped unexpectedly, perhaps for want of memory; "
                "try again, or see Slicer's error log."
            )
            self._deliver(CephaloError("worker-failed", message))

    def _deliver(self, outcome: Any) -> None:
        reply_to = self._reply_to
        self._reply_to = None  # Before the call, which may submit the next one.
        if reply_to is not None:
            if isinstance(outcome, CephaloError) and outcome.code == "worker-failed":
                logging.error("Cephalo's worker said: %s", self._output.decode(errors="replace"))
            reply_to(outcome)

    def _remove_folder(self) -> None:
        """Remove the folder shared with the worker, which also tells it to end."""
        if self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)
        self._folder = None
