"""This module starts desktop Slicer on a virtual screen, and works it as a user would.

It needs Linux with Xvfb, openbox and xdotool. Its other half, ``agent.py``, runs inside Slicer.
"""

import os
import signal
import socket
import subprocess
import tempfile
import textwrap
import time
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from PIL import ImageGrab

ROOT = Path(__file__).resolve().parents[2]
MODULES = ("CephDRR", "CephLandmarks", "CephClassify")
SCREEN = (1366, 768)
PATIENCE_SECONDS = 240
BUTTONS = {"left": 1, "middle": 2, "right": 3}


class SlicerError(Exception):
    """Code that a test sent raised this inside Slicer."""


def slicer_command(*arguments):
    """Return the command that starts Slicer with nothing of the user's own settings."""
    return [
        os.environ["SLICER"],
        "--no-splash",
        "--disable-settings",
        "--ignore-slicerrc",
        *arguments,
    ]


def slicer_environment(**variables):
    """Return this process's environment without what the tests' own Python and Qt put there."""
    own = ("PYTHONPATH", "PYTHONHOME", "QT_QPA_PLATFORM", "VTK_DEFAULT_OPENGL_WINDOW", "DISPLAY")
    return {name: value for name, value in os.environ.items() if name not in own} | variables


@contextmanager
def process_group(command, **options):
    """Start a command, and end it afterwards with every process that it has started."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)


@contextmanager
def virtual_screen():
    """Start a screen with a window manager, and give its name for ``DISPLAY``."""
    size = f"{SCREEN[0]}x{SCREEN[1]}x24"
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", size, "-nolisten", "tcp", "-noreset"]
    with process_group(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        display = f":{int(server.stdout.readline())}"
        environment = slicer_environment(DISPLAY=display)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with process_group(["openbox"], env=environment, **quiet):
            yield display


@contextmanager
def start_desktop(tree=ROOT):
    """Start Slicer with a tree's modules, in a window that fills a virtual screen."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cephalo-desktop-")))
        display = stack.enter_context(virtual_screen())
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(folder / "driver"))
        listener.listen()
        listener.settimeout(PATIENCE_SECONDS)
        command = slicer_command(
            *("--python-script", Path(__file__).with_name("agent.py")),
            *("--additional-module-paths", *(tree / name for name in MODULES)),
        )
        environment = slicer_environment(
            DISPLAY=display, CEPHALO_DRIVER=str(folder / "driver"), TMPDIR=str(folder)
        )
        log = stack.enter_context((folder / "log").open("wb"))
        stack.enter_context(
            process_group(command, env=environment, cwd=folder, stdout=log, stderr=log)
        )
        connection = stack.enter_context(Connection(listener.accept()[0].detach()))
        desktop = Desktop(connection, display, folder / "log")
        desktop.run("slicer.util.mainWindow().showMaximized()")
        desktop.wait_until("slicer.util.mainWindow().width == width", width=SCREEN[0])
        yield desktop


class Desktop:
    """A running Slicer. Wherever a place is wanted, give a widget's name or text, or (x, y)."""

    def __init__(self, connection, display, log):
        self.display = display
        self._connection = connection
        self._log = log
        self._log_read = 0

    def run(self, code, **variables):
        """Run Python in Slicer, and return the value of its last line, which must be picklable.

        The code sees ``variables``, what earlier code defined, and the names of ``agent.py``. It
        must not open a modal dialog; click what opens it instead.
        """
        self._connection.send((textwrap.dedent(code), variables))
        try:
            if not self._connection.poll(PATIENCE_SECONDS):
                raise TimeoutError(f"Slicer does not answer. It wrote:\n{self.output()}")
            value, failure = self._connection.recv()
        except (EOFError, ConnectionError):
            raise SlicerError(f"Slicer has ended. It wrote:\n{self.output()}") from None
        if failure:
            raise SlicerError(failure)
        return value

    def wait_until(self, code, **variables):
        """Wait until an expression is true in Slicer, and return its value."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (value := self.run(code, **variables)):
            assert time.monotonic() < deadline, f"Never true: {code}"
            time.sleep(0.1)
        return value

    def catch_up(self):
        """Let Slicer handle the events sent so far. Each answer takes a turn of its event loop."""
        for _ in range(4):
            self.run("None")

    def settle(self):
        """Wait until Cephalo has finished computing, or a dialog asks something."""
        self.catch_up()
        self.wait_until("not computing() or dialog_text() is not None")
        self.catch_up()

    def reset(self):
        """Release the mouse and keys, close any dialog, and empty the scene."""
        self.xdotool("mouseup", 1, "keyup", "shift", "keyup", "ctrl", "mousemove", 0, 0)
        while self.run("close_dialog()"):
            self.catch_up()
        self.run("slicer.mrmlScene.Clear(0)")
        self.catch_up()

    def output(self):
        """Return what Slicer has printed since this was last called."""
        written = self._log.read_bytes()
        news, self._log_read = written[self._log_read :], len(written)
        return news.decode(errors="replace")

    def open_module(self, name):
        self.run("slicer.util.selectModule(name)", name=name)
        self.catch_up()

    def load_volume(self, path):
        """Load a file as Add Data does, and return its node's ID."""
        node_id = self.run("slicer.util.loadVolume(path).GetID()", path=str(path))
        self.catch_up()
        return node_id

    def text(self, name):
        return self.run("text_of(widget(name))", name=name)

    def box(self, name):
        """Return a widget's left, top, width and height on the screen."""
        return self.run("box(widget(name))", name=name)

    def cell(self, table, row, column=0):
        """Return the place of a table's cell."""
        return self.run("cell(*where)", where=(table, row, column))

    def point(self, label, view=None):
        """Return the place of a control point in a view: by default, the largest slice view."""
        return self.run("to_screen(world_of(label), view)", label=label, view=view)

    def world_of(self, label):
        """Return a control point's position in RAS millimetres."""
        return np.array(self.run("world_of(label)", label=label))

    def world_at(self, place, view=None):
        """Return the RAS position that a slice view now shows at a place."""
        return np.array(self.run("to_world(place, view)", place=self._place(place), view=view))

    def dialog(self):
        """Return the text of the open modal dialog, or None."""
        return self.run("dialog_text()")

    def move(self, place):
        self.xdotool("mousemove", *self._place(place))

    def click(self, place, button="left", times=1):
        """Click a place. The mouse arrives in two moves, so that a view sees what it is over."""
        self._approach(place)
        self.xdotool("click", "--repeat", times, "--delay", 30, BUTTONS[button])

    def dragging(self, start, end, steps=8):
        """Drag with the left button, yielding the place after each step, and then let go."""
        start, end = self._place(start), self._place(end)
        self._approach(start)
        self.xdotool("mousedown", BUTTONS["left"])
        for place in np.linspace(start, end, steps + 1)[1:]:
            self.move(place)
            yield self._place(place)
        self.xdotool("mouseup", BUTTONS["left"])

    def drag(self, start, end, steps=8):
        list(self.dragging(start, end, steps))

    def key(self, *keys):
        """Press keys by their X names, such as ``ctrl+z``, ``Escape`` or ``Delete``."""
        self.xdotool("key", *keys)

    def type(self, text):
        self.xdotool("type", "--", text)

    @contextmanager
    def holding(self, key):
        self.xdotool("keydown", key)
        try:
            yield
        finally:
            self.xdotool("keyup", key)

    def screenshot(self, path=None):
        """Return the whole screen as a Pillow image, and save it if a path is given."""
        self.run("slicer.util.forceRenderAllViews()")
        self.catch_up()
        picture = ImageGrab.grab(xdisplay=self.display)
        if path:
            picture.save(path)
        return picture

    def xdotool(self, *arguments):
        """Send events through the X server, and wait until Slicer has handled them."""
        command = ["xdotool", *map(str, arguments)]
        subprocess.run(command, env=slicer_environment(DISPLAY=self.display), check=True)
        self.catch_up()

    def _approach(self, place):
        x, y = self._place(place)
        self.move((x + 1, y))
        self.move((x, y))

    def _place(self, place):
        if isinstance(place, str):
            return self.run("centre(name)", name=place)
        return round(float(place[0])), round(float(place[1]))
