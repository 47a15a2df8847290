"""This module saves the cases of a finished batch as Slicer scenes, for ``--scenes``."""

import itertools
import sys
from pathlib import Path

import slicer

from cephalo.core.errors import CephaloError, within_memory
from cephalo.core.images import Volume
from cephalo.io.files import staged
from cephalo.io.grids import VoxelSize
from cephalo.io.scans import read_image
from cephalo.storage.folder import RESULT
from cephalo.workflows.batch.subjects import Subject, list_subjects
from cephalo.workflows.batch.summary import review_order
from CephCommon.scene import cases, patients, records, rendering, volumes

SCENE = "scene.mrb"


def save_scenes(source: Path, output: Path, shard: tuple[int, int]) -> bool:
    """Save a scene for each finished case of a shard, and tell whether all could be saved."""
    finished = {folder.name for folder in review_order(output)}
    if not finished:
        return True
    all_saved = True
    number, shards = shard
    for subject in list_subjects(source, output)[number - 1 :: shards]:
        if subject.folder not in finished:
            continue
        try:
            with within_memory():
                _save_scene(subject, output / subject.folder)
        except CephaloError as error:
            print(f"cephalo: no scene for {subject.name!a}: {error.message!a}", file=sys.stderr)
            all_saved = False
    return all_saved


def _save_scene(subject: Subject, folder: Path) -> None:
    """An outdated scene may hold a person's work, so it is renamed and not replaced."""
    path = folder / SCENE
    if path.exists() and path.stat().st_mtime >= (folder / RESULT).stat().st_mtime:
        return
    slicer.mrmlScene.Clear(0)
    node = cases.open_case(folder)
    image = records.source_of(node)
    if records.has(image, "Projection"):
        given = VoxelSize.noted_in(rendering.read_projection(image).file_notes)
        volume = read_image(subject.path, subject.series, given)
        if isinstance(volume, Volume):
            scan = volumes.add_scan(volume, subject.folder)
            rendering.link(image, scan, volumes.index_to_world(scan))
            rendering.write_view(scan, rendering.read_projection(image).record.view)
            patients.show(image, node)
    with staged(folder) as scratch:
        if not slicer.mrmlScene.WriteToMRB(str(scratch.absolute() / SCENE)):
            raise OSError("Slicer could not write the scene")
        if path.exists():
            names = (folder / f"scene-earlier-{n}.mrb" for n in itertools.count(1))
            path.rename(next(name for name in names if not name.exists()))
