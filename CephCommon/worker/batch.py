"""``Scripts/batch.py``: ``cephalo batch`` in a child process, then a scene for each case."""

import argparse
import itertools
import os
import subprocess
import sys
from pathlib import Path

import slicer

import cephalo
from cephalo.cli import cohort
from cephalo.core.errors import CephaloError, within_memory
from cephalo.core.images import Volume
from cephalo.io.files import staged
from cephalo.io.scans import read_image
from cephalo.storage.folder import RESULT
from cephalo.workflows.batch.subjects import Subject, list_subjects
from cephalo.workflows.batch.summary import review_order
from CephCommon.scene import cases, records, rendering, state, views, volumes
from CephCommon.worker import dependencies

SCENE = "scene.mrb"
_OWN_FLAGS = {
    "--scenes": f"also save {SCENE} in each case folder, with the scan",
    "--install": "install the Python packages that are missing",
}


def main(arguments: list[str]) -> int:
    arguments = arguments[1:] if arguments[:1] == ["--"] else arguments
    commands = argparse.ArgumentParser().add_subparsers()
    cohort.add_commands(commands.add_parser)
    parser = commands.choices["batch"]
    parser.prog = "batch.py"
    for flag, about in _OWN_FLAGS.items():
        parser.add_argument(flag, action="store_true", help=about)
    options = parser.parse_args(arguments)
    try:
        if names := dependencies.missing():
            if not options.install:
                message = f"Slicer lacks {', '.join(names)}; add --install to download them."
                raise CephaloError("missing-packages", message)
            dependencies.install(lambda wanted: _python("pip", "install", *wanted))
        status = _python("cephalo", "batch", *(a for a in arguments if a not in _OWN_FLAGS))
        saved = not options.scenes or _save_scenes(options.source, options.output, options.shard)
    except CephaloError as error:
        print(f"cephalo: {error}", file=sys.stderr)
        return 1
    return 0 if status == 0 and saved else 1


def _python(module: str, *arguments: str) -> int:
    """Its output is passed on line by line: on Windows, Slicer has no console to share."""
    paths = (str(Path(cephalo.__file__).parents[1]), os.environ.get("PYTHONPATH"))
    own = {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "PYTHONIOENCODING": "utf-8"}
    with subprocess.Popen(
        [dependencies.python(), "-m", module, *arguments],
        env=os.environ | own,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ) as process:
        for line in process.stdout or ():
            text = line.decode(errors="replace").rstrip()
            print(text.encode("ascii", "backslashreplace").decode(), flush=True)
    return process.returncode


def _save_scenes(source: Path, output: Path, shard: tuple[int, int]) -> bool:
    finished, saved = {folder.name for folder in review_order(output)}, True
    for subject in list_subjects(source, output)[shard[0] - 1 :: shard[1]] if finished else []:
        try:
            if subject.folder in finished:
                with within_memory():
                    _save_scene(subject, output / subject.folder)
        except CephaloError as error:
            print(f"cephalo: no scene for {subject.name!a}: {error.message!a}", file=sys.stderr)
            saved = False
    return saved


def _save_scene(subject: Subject, folder: Path) -> None:
    """An outdated scene may hold a person's work, so it is renamed and not replaced."""
    path = folder / SCENE
    if path.exists() and path.stat().st_mtime >= (folder / RESULT).stat().st_mtime:
        return
    slicer.mrmlScene.Clear(0)
    node = cases.open_case(folder)
    image = records.source_of(node)
    if records.has(image, "Projection"):
        volume = read_image(subject.path, subject.series)
        if isinstance(volume, Volume):
            scan = volumes.add_scan(volume, subject.folder)
            rendering.link(image, scan, volumes.index_to_world(scan))
            rendering.write_view(scan, rendering.read_projection(image).record.view)
            state.choose("Scan", scan)
            views.show_scan(scan)
            views.show(image, node)
    with staged(folder) as scratch:
        if not slicer.mrmlScene.WriteToMRB(str(scratch.absolute() / SCENE)):
            raise OSError("Slicer could not write the scene")
        if path.exists():
            names = (folder / f"scene-earlier-{n}.mrb" for n in itertools.count(1))
            path.rename(next(name for name in names if not name.exists()))
