"""These checks of Slicer without a window run both on the test host and in desktop Slicer.

Each takes ``command``, a function from a script and its arguments to a command line, and the
environment to run that in.
"""

import json
import shutil
import subprocess
import time
import zipfile
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import psutil
from cohorts import write_cohort

SCRIPTS = Path(__file__).parents[1] / "Scripts"
SHOWN_FOR_A_SCAN = {"Red": "head radiograph", "Green": "head", "Yellow": "head"}
WITHOUT_SCIKIT_LEARN = f"""
import runpy, sys
sys.modules["sklearn"] = None
runpy.run_path({str(SCRIPTS / "command.py")!a}, run_name="__main__")
"""


def run(command, environment):
    """Return the exit status, and all that was printed."""
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "Traceback" not in done.stdout + done.stderr, done.stdout + done.stderr
    return done.returncode, done.stdout + done.stderr


def shown_in_views(scene):
    """Read from a saved scene the name of the volume that each slice view shows."""
    with zipfile.ZipFile(scene) as bundle:
        (name,) = (name for name in bundle.namelist() if name.endswith(".mrml"))
        nodes = ElementTree.fromstring(bundle.read(name))
    shown = {}
    for layers in nodes.iter("SliceComposite"):
        roles = dict(each.split(":") for each in layers.get("references", "").split(";") if each)
        volume = nodes.find(f"*[@id='{roles.get('backgroundVolume')}']")
        shown[layers.get("singletonTag")] = None if volume is None else volume.get("name")
    return shown


def check_that_scikit_learn_is_asked_for(command, environment, folder):
    (folder / "bare.py").write_text(WITHOUT_SCIKIT_LEARN)
    manifest = write_cohort(folder, ["I", "II"] * 5)
    status, output = run(
        command(folder / "bare.py", "study", manifest, "-o", folder / "out"), environment
    )
    assert status == 1 and "scikit-learn" in output and "add --install" in output


def check_fit(command, environment, folder, *flags):
    arguments = "fit", write_cohort(folder, ["I", "II"] * 5), "-o", folder / "own.json", *flags
    status, output = run(command(SCRIPTS / "command.py", *arguments), environment)
    assert status == 0 and "\0" not in output, output
    assert "5 of I, 5 of II" in json.loads((folder / "own.json").read_text())["label_source"]


def check_that_stopping_ends_the_workers(command, environment, folder, film, choose):
    """``choose`` picks the process to stop, given the one that was started."""
    (folder / "in").mkdir()
    for number in range(60):
        shutil.copy(film, folder / "in" / f"{number}.png")
    arguments = folder / "in", "-o", folder / "out", "--spacing=0.5", "--workers=1"
    with (folder / "log").open("w") as log:
        started = psutil.Popen(
            [*map(str, command(SCRIPTS / "batch.py", *arguments))],
            env=environment,
            stdout=log,
            stderr=log,
        )
    while not any((folder / "out").glob("*/result.json")):
        assert started.poll() is None, (folder / "log").read_text()
        time.sleep(0.1)
    family = [started, *started.children(recursive=True)]
    assert any("batch.worker" in word for each in family for word in each.cmdline())
    choose(started).terminate()
    while any(map(_is_alive, family)):
        time.sleep(0.1)
    # Left running, the workers would have ended too, but only after the last film.
    assert len(list((folder / "out").glob("*/result.json"))) < 30


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
