"""A tracing's two point lists in a scene. The views are tested in desktop Slicer."""

from pathlib import Path

import numpy as np
import pytest
import slicer
from scenes import nudge, position, value

from CephCommon.scene import (
    editing,
    films,
    origins,
    points,
    records,
    rendering,
    solid,
)

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def lists(landmarks):
    lateral = landmarks.logic.openCase(STORED / "case-3d-1")
    return lateral, solid.list_of(lateral)


def edited_in_3d(lateral):
    marks = points.read_tracing(lateral).landmarks3d
    return {key.label for key, point in marks.points.items() if point.edited}


def test_either_list_moves_the_other_and_undo_takes_both_back(lists):
    lateral, in_3d = lists
    start = points.positions_of(in_3d)
    nudge(lateral, "Go", [0, 0, -3])
    assert edited_in_3d(lateral) == {"RGo", "LGo"}
    editing.reset(lateral, "Go")
    assert points.positions_of(in_3d) == pytest.approx(start, abs=1e-3, nan_ok=True)
    before = position(lateral, "Me")
    n = in_3d.GetControlPointIndexByLabel("Me")
    in_3d.SetNthControlPointPositionWorld(n, (start[n] + [5, 2, 0]).tolist())
    assert position(lateral, "Me") - before == pytest.approx([0, 2, 0], abs=0.01)
    editing.undo(lateral)
    assert position(lateral, "Me") == pytest.approx(before) and not edited_in_3d(lateral)


def test_the_list_in_3d_goes_where_its_radiograph_goes(lists):
    lateral, in_3d = lists
    start = points.positions_of(in_3d)
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    for node in (records.source_of(lateral), lateral):
        node.SetAndObserveTransformNodeID(transform.GetID())
    shift = np.eye(4)
    shift[:3, 3] = 10, 20, 30
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(shift))
    assert points.positions_of(in_3d) == pytest.approx(start + shift[:3, 3], abs=0.01, nan_ok=True)
    assert not edited_in_3d(lateral)


def test_a_deleted_list_comes_back_with_its_points_in_3d(lists):
    lateral, in_3d = lists
    nudge(lateral, "B", [0, 2, 0])
    slicer.mrmlScene.RemoveNode(lateral)
    assert not records.in_scene(in_3d)
    editing.undo(None)
    (restored,) = records.all_with("Tracing", points.KIND)
    assert edited_in_3d(restored) == {"B"} and solid.part_of(restored, "Frontal") is not None


def test_the_stored_scene_opens_with_its_correction(landmarks):
    assert slicer.mrmlScene.ReadFromMRB(str(STORED / "scene-3d-1.mrb"))
    (lateral,) = records.all_with("Tracing", points.KIND)
    assert edited_in_3d(lateral) == {"LGo"} and solid.list_of(lateral) is not None
    assert points.read_tracing(lateral).frontal.pixels.any()


def test_a_stored_scene_of_a_film_and_a_scan_opens_with_every_record(classify):
    assert slicer.mrmlScene.ReadFromMRB(str(STORED / "scene-records-1.mrb"))
    film, scan, drr = map(slicer.util.getNode, ("film", "scan", "scan DRR"))
    on_film, lateral = points.list_on(film), points.list_on(drr)
    assert value(classify, on_film, "ANB") == pytest.approx(2.4, abs=0.05)
    assert value(classify, lateral, "ANB") == pytest.approx(7.1, abs=0.05)

    assert records.read(film, "Film")["pixel_mm"] == films.pixel_size(film) == 1
    for loaded in (film, scan):
        assert records.read(loaded, "File")["refusal"] is None
    assert rendering.read_view(scan).pixel_mm == 1 and rendering.scan_matrix(drr) is not None
    assert not origins.has_changed(on_film) and not origins.has_changed(drr)
    slicer.util.arrayFromVolume(scan)[:] += 1
    assert origins.has_changed(drr)

    assert edited_in_3d(lateral) == {"RGo", "LGo"}
    assert points.read_tracing(lateral).frontal.pixels.any()
    for name in ("FrontalLines", "Bone"):
        assert solid.part_of(lateral, name).GetPolyData().GetNumberOfCells() > 0
