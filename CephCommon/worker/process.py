"""A child process that computes for Slicer, and stays warm between calls."""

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


class Worker:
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
        """``reply_to`` later gets what ``call`` returns there, or else a CephaloError."""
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
        self._reply_to, self._output = reply_to, b""
        if not self.running:
            self._process.start(python(), [child.__file__, str(self._folder)])

    def wait(self, milliseconds: int) -> None:
        """Let a reply arrive where no event loop runs."""
        self._process.waitForReadyRead(milliseconds)

    def stop(self) -> None:
        """End the process. A call under way gets no reply."""
        self._reply_to = None
        self._clear()
        if self.running and not self._process.waitForFinished(300):
            self._process.kill()
            self._process.waitForFinished(2000)

    def _on_output(self) -> None:
        self._output = (self._output + self._process.readAllStandardOutput().data())[-_KEPT_OUTPUT:]
        if self._folder is not None and (reply := self._folder / child.REPLY).exists():
            outcome = pickle.loads(reply.read_bytes())
            reply.unlink()
            self._deliver(outcome)

    def _on_state(self) -> None:
        if not self.running:
            self._clear()
            message = _(
                "The computation stopped unexpectedly, perhaps for want of memory; "
                "try again, or see Slicer's error log."
            )
            self._deliver(CephaloError("worker-failed", message))

    def _deliver(self, outcome: Any) -> None:
        reply_to, self._reply_to = self._reply_to, None
        if reply_to is not None:
            if isinstance(outcome, CephaloError) and outcome.code == "worker-failed":
                logging.error("Cephalo's worker said: %s", self._output.decode(errors="replace"))
            reply_to(outcome)

    def _clear(self) -> None:
        if self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)
        self._folder = None
