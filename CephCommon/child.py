"""The worker process: ``python child.py FOLDER``. It never imports slicer or qt.

For each line on its input it calls what is pickled in FOLDER/request, pickles the outcome to
FOLDER/reply, and prints a line. It ends when its input does, in the middle of a call too: what
Slicer starts, and can kill, is only a launcher in front of this process.
"""

import os
import pickle
import queue
import shutil
import sys
import threading
import traceback
from pathlib import Path

REQUEST, REPLY = "request", "reply"


def serve(folder: Path) -> None:
    # On Windows a pending read of standard input stalls the loading of libraries.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        with open(pipe, "rb") as lines:
            for line in lines:
                requests.put(line)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while requests.get():
        _answer(folder)
        os.write(1, b"\n")


def _answer(folder: Path) -> None:
    from cephalo.errors import CephaloError, within_memory

    try:
        with within_memory():
            with (folder / REQUEST).open("rb") as request:
                call = pickle.load(request)
            (folder / REQUEST).unlink()
            outcome = call()
    except CephaloError as error:
        outcome = error
    except Exception as error:
        traceback.print_exc()
        outcome = CephaloError(
            "worker-failed", f"The computation failed ({error!r}); see Slicer's error log."
        )
    (folder / "part").write_bytes(pickle.dumps(outcome, pickle.HIGHEST_PROTOCOL))
    (folder / "part").replace(folder / REPLY)


if __name__ == "__main__":
    os.environ.pop("ITK_AUTOLOAD_PATH", None)  # Slicer's plugin can crash any other ITK.
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
    serve(Path(sys.argv[1]))
