"""This module connects widgets to actions, and tells the user why an action could not be done."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import qt
import slicer
from slicer.i18n import tr as _

from cephalo.core.errors import CephaloError
from CephCommon.scene import state
from CephCommon.scene.records import Node
from CephCommon.ui import advice
from CephCommon.worker import dependencies
from CephCommon.worker.tasks import Task

T = TypeVar("T")
Action = Callable[[], object]
refreshing = False
"""Whether the widgets are being set from the scene, so that their signals are not the user's."""
removing = False
"""Whether a node is being removed, which makes a selector jump to a neighbouring one."""


@contextmanager
def refresh() -> Iterator[None]:
    global refreshing
    refreshing = True
    try:
        yield
    finally:
        refreshing = False


def slot(action: Action) -> Callable[[], None]:
    """Wrap an action so that it offers to install what it lacks, and shows its refusal."""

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
            _report(error)

    return run


def on_click(button: Any, action: Action) -> None:
    # A button with the focus would pass it on when disabled, even to a field that takes Ctrl+Z.
    button.focusPolicy = qt.Qt.TabFocus
    button.connect("clicked()", slot(action))


def on_input(widget: Any, signal: str, action: Action) -> None:
    """Act on the user's changes to a widget, and not on those that follow from the scene."""
    run = slot(action)

    def run_if_by_user() -> None:
        if not (refreshing or removing or slicer.mrmlScene.IsBatchProcessing()):
            run()

    widget.connect(signal, run_if_by_user)


def on_node_chosen(selector: Any, action: Callable[[Node | None], object]) -> None:
    selector.setMRMLScene(slicer.mrmlScene)
    on_input(selector, "currentNodeChanged(vtkMRMLNode*)", lambda: action(selector.currentNode()))


def on_path_chosen(edit: Any, key: str) -> None:
    on_input(edit, "currentPathChanged(QString)", lambda: state.put(**{key: edit.currentPath}))


def show_path(edit: Any, key: str) -> None:
    if edit.currentPath != state.get(key, ""):
        edit.currentPath = state.get(key, "")


def show_text(label: Any, text: str) -> None:
    """Set a label that takes no room while it has nothing to say."""
    label.text, label.visible = text, bool(text)


def follow(task: Task[T], then: Callable[[T], object] | None = None) -> None:
    """When a task ends, show its error or pass its result on."""

    def finish() -> None:
        if task.error is not None:
            _report(task.error)
        elif then is not None:
            then(task.wait())

    task.on_done = finish


def ask_for_folder(title: str, replaced: str | None = None) -> Path | None:
    """Let the user choose a folder, and confirm it if it holds the file that would be replaced."""
    if not (chosen := qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), title)):
        return None
    if replaced and Path(chosen, replaced).exists():
        question = _("{folder} holds a {file} already. Replace it?")
        if not slicer.util.confirmOkCancelDisplay(question.format(folder=chosen, file=replaced)):
            return None
    return Path(chosen)


def open_file(path: Path) -> None:
    """Show a file in the program that the system has for it."""
    if not qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path))):
        message = _("No program could open {path}; open it from its folder.")
        raise CephaloError("unsupported", message.format(path=path))


def cause_of(error: CephaloError) -> str:
    """Give a refusal without its closing advice, which may name an option of the command."""
    return error.message.rpartition("; ")[0] or error.message


def _report(error: Exception) -> None:
    if not isinstance(error, CephaloError):
        slicer.util.errorDisplay(repr(error))
        raise error
    if error.code == "would-overwrite":
        slicer.util.errorDisplay(_("{cause}; choose another folder.").format(cause=cause_of(error)))
    elif error.code != "cancelled":
        slicer.util.errorDisplay(advice.for_window(error.message))
