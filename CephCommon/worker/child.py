"""The worker process: ``python child.py FOLDER``. It never imports slicer or qt.

It calls what is pickled in FOLDER/request, pickles the outcome to FOLDER/reply, and prints a line.
It ends, in the middle of a call too, when FOLDER/wanted goes or nobody reads its output. What
Slicer starts is only a launcher, which need pass on neither input nor a kill.
"""

import itertools
import os
import pickle
import shutil
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

REQUEST, REPLY, WANTED = "request", "reply", "wanted"
_POLL_SECONDS = 0.05


def serve(folder: Path) -> None:
    threading.Thread(target=_watch, args=(folder,), daemon=True).start()
    while True:
        if (folder / REQUEST).exists():
            _answer(folder)
            os.write(1, b"\n")
        else:
            time.sleep(_POLL_SECONDS)


def put(path: Path, content: object) -> None:
    """The file appears whole."""
    with path.with_suffix(".part").open("wb") as part:
        pickle.dump(content, part, pickle.HIGHEST_PROTOCOL)
    path.with_suffix(".part").replace(path)


def _watch(folder: Path) -> None:
    with suppress(OSError):
        for tick in itertools.count():
            (folder / WANTED).stat()
            if tick % 20 == 0:
                os.write(1, b" ")  # Fails once Slicer is gone.
            time.sleep(_POLL_SECONDS)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _answer(folder: Path) -> None:
    from cephalo.core.errors import CephaloError, within_memory

    try:
        with within_memory():
            taken = (folder / REQUEST).replace(folder / "taken")
            with taken.open("rb") as request:
                call = pickle.load(request)
            taken.unlink()
            outcome = call()
    except CephaloError as error:
        outcome = error
    except Exception as error:
        traceback.print_exc()
        outcome = CephaloError(
            "worker-failed", f"The computation failed ({error!r}); see Slicer's error log."
        )
    put(folder / REPLY, outcome)


if __name__ == "__main__":
    os.environ.pop("ITK_AUTOLOAD_PATH", None)  # Slicer's plugin can crash any other ITK.
    sys.path[0] = str(Path(__file__).resolve().parents[2])
    serve(Path(sys.argv[1]))
