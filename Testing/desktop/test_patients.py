"""Loading films and scans in the real application, one patient after another."""

from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from helpers import read_json, refusal, write_dicom, write_series, write_volume
from PIL import Image

import cephalo
from cephalo.core.images import Volume
from desktop.workspace import (
    analyse,
    angle,
    dismiss,
    fill_in,
    is_visible,
    nudge,
    open_case,
    radiograph,
    shown_lists,
    table,
    view_box,
)

MULTI_FRAME = "1.2.840.10008.5.1.4.1.1.7.3"


@pytest.fixture(scope="module")
def coarse(head):
    """The synthetic head at 1 mm, which is quick to analyse."""
    fine = head.volume
    return Volume(fine.voxels[::2, ::2], fine.origin, fine.axes * [1, 2, 2])


@pytest.fixture
def bare_film(film, tmp_path):
    """A film with no pixel size, in a format that every build of Slicer reads."""
    sitk.WriteImage(sitk.GetImageFromArray(np.asarray(Image.open(film))), tmp_path / "film.nrrd")
    return tmp_path / "film.nrrd"


def spacing_of(app, node_id):
    return app.run("slicer.mrmlScene.GetNodeByID(node_id).GetSpacing()[:2]", node_id=node_id)


@pytest.mark.parametrize("module", ["CephClassify", "Data"])
def test_a_new_film_shows_nothing_of_the_earlier_patient(app, bare_film, film_case, module):
    open_case(app, film_case)
    (earlier,), moved = shown_lists(app), nudge(app, "B")
    place = app.point("B")
    app.open_module(module)
    app.load_volume(bare_film)
    app.open_module("CephDRR")
    assert not shown_lists(app) and not is_visible(app, "classLabel")
    left, top, width, height = view_box(app)
    shown = np.asarray(app.screenshot())[top : top + height, left : left + width].astype(int)
    assert np.ptp(shown, axis=-1).max() < 10  # Grey alone: no point, line or label.
    app.drag(place, np.add(place, 30))
    app.key("ctrl+z", "Delete")
    app.run("slicer.util.getNode(name).SetDisplayVisibility(True)", name=earlier)
    assert app.world_of("B") == pytest.approx(moved) and is_visible(app, "classLabel")


def test_a_typed_pixel_size_outlives_the_selection_and_is_the_nodes(app, bare_film, film_case):
    app.open_module("CephDRR")
    app.run("slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)")
    first = app.load_volume(bare_film)
    assert view_box(app)[3] > 0.8 * app.run("slicer.app.layoutManager().viewport().height")
    fill_in(app, "spacingBox", "0.5")
    app.load_volume(bare_film)
    assert app.run("widget('spacingBox').value") == 0
    app.run("widget('scanSelector').setCurrentNodeID(first)", first=first)
    assert app.run("widget('spacingBox').value") == 0.5 and spacing_of(app, first) == (0.5, 0.5)
    analyse(app)
    expected = read_json(film_case / "result.json")
    wits = expected["measurements"]["Wits-Downs"]["value"]
    assert table(app)["Wits (Downs)"][0] == f"{wits:z.1f} mm"
    s, n = (np.array(expected["landmarks"][symbol]["position"]) for symbol in "SN")
    by_slicers_ruler = np.linalg.norm(app.world_of("S") - app.world_of("N"))
    assert by_slicers_ruler == pytest.approx(np.linalg.norm(s - n), abs=0.05)


def test_a_film_is_calibrated_by_two_clicks_and_a_distance(app, film_case):
    open_case(app, film_case)
    anb, s_to_n = angle(app, "ANB"), app.world_of("N") - app.world_of("S")
    app.click("Calibrate by the ruler")
    left, top, _, _ = view_box(app)
    ticks = [(left + 150, top + 100), (left + 150, top + 300)]
    at_half_a_mm = np.linalg.norm(app.world_at(ticks[0]) - app.world_at(ticks[1]))
    for tick in ticks:
        app.click(tick)
    app.type("80")
    app.key("Return")
    size = app.run("widget('spacingBox').value")
    assert size == pytest.approx(0.5 * 80 / at_half_a_mm, abs=2e-4) and len(shown_lists(app)) == 1
    assert angle(app, "ANB") == anb
    assert app.world_of("N") - app.world_of("S") == pytest.approx(s_to_n * size / 0.5, abs=0.02)
    assert radiograph(app).std() > 35
    app.key("ctrl+z")
    assert app.run("widget('spacingBox').value") == 0.5

    app.click("Calibrate by the ruler")
    app.click(ticks[0])
    app.key("Escape")
    assert len(shown_lists(app)) == 1 and not is_visible(app, "rulerLabel")


def test_a_dicom_film_gets_the_commands_pixel_size_and_numbers(app, film, tmp_path):
    tags = {"SOPClassUID": "1.2.840.10008.5.1.4.1.1.1.1", "Modality": "DX"}
    tags |= {"PixelSpacing": [0.5, 0.5], "ImagerPixelSpacing": [0.55, 0.55]}
    path = write_dicom(tmp_path / "film.dcm", np.asarray(Image.open(film), np.uint16), **tags)
    expected = cephalo.analyze(path, tmp_path / "command")
    app.open_module("CephDRR")
    node = app.load_volume(path)
    analyse(app)
    assert spacing_of(app, node) == pytest.approx([expected["space"]["geometry"]["spacing"]] * 2)
    wits = expected["measurements"]["Wits-Downs"]["value"]
    assert table(app)["Wits (Downs)"][0] == f"{wits:z.1f} mm"


def test_a_multi_frame_scan_with_no_stated_step_is_refused_as_by_the_command(app, coarse, tmp_path):
    tags = {"SOPClassUID": MULTI_FRAME, "NumberOfFrames": len(coarse.voxels), "SliceThickness": 0.8}
    tags |= {"PixelSpacing": [0.8, 0.8], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
    path = write_dicom(tmp_path / "scan.dcm", coarse.voxels + 2000, **tags)
    app.open_module("CephDRR")
    app.load_volume(path)
    analyse(app)
    message, shown = refusal(cephalo.analyze, path, tmp_path / "command").message, dismiss(app)
    assert message.removesuffix(", and give --slice-step MM.") in shown
    assert "Volumes module" in shown and "--" not in shown
    assert not is_visible(app, "classLabel")


def test_slices_that_slicer_loads_out_of_order_give_the_commands_numbers(app, coarse, tmp_path):
    paths = write_series(coarse, tmp_path / "scan")
    expected = cephalo.analyze(tmp_path / "scan", tmp_path / "command")["measurements"]
    app.open_module("CephDRR")
    app.load_volume(paths[0])
    analyse(app)
    for name in ("SNA", "SNB", "FMA"):
        assert angle(app, name) == pytest.approx(expected[name]["value"], abs=0.1)


def test_grid_transforms_and_the_frames_of_a_sequence_are_followed(app, coarse, tmp_path):
    """The first frame lies under a negligible grid, and the second under one that warps it."""
    app.open_module("CephDRR")
    scan = app.load_volume(write_volume(coarse, tmp_path / "head.nrrd"))
    app.run(
        """
        import vtk
        scan = slicer.mrmlScene.GetNodeByID(scan)
        bounds = [0.0] * 6
        scan.GetRASBounds(bounds)

        def put_under_grid(lifts):
            grid = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode")
            image = vtk.vtkImageData()
            image.SetDimensions(2, 2, len(lifts))
            image.SetOrigin(bounds[::2])
            image.SetSpacing(*(np.diff(bounds)[::2] / [1, 1, len(lifts) - 1]))
            image.AllocateScalars(vtk.VTK_DOUBLE, 3)
            warp = slicer.vtkOrientedGridTransform()
            warp.SetDisplacementGridData(image)
            grid.SetAndObserveTransformToParent(warp)
            for index in range(image.GetNumberOfPoints()):
                image.GetPointData().GetScalars().SetTuple3(index, 0, 0, lifts[index // 4])
            scan.SetAndObserveTransformNodeID(grid.GetID())

        frames = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", "visits")
        browser = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
        for frame in "01":
            frames.SetDataNodeAtValue(scan, frame)
        browser.SetAndObserveMasterSequenceNodeID(frames.GetID())
        browser.AddProxyNode(scan, frames, False)
        browser.SetSelectedItemNumber(0)
        put_under_grid([0, 0.005, 0])
        """,
        scan=scan,
    )
    analyse(app)
    automatic, first = app.world_of("B"), shown_lists(app)
    moved = nudge(app, "B")

    app.run("browser.SetSelectedItemNumber(1)")
    app.catch_up()
    assert not shown_lists(app) and not is_visible(app, "classLabel")
    app.run("put_under_grid([9] * 19 + [14])")  # All of the face rises by 9 mm.
    analyse(app)
    assert shown_lists(app) != first
    assert app.world_of("B") == pytest.approx(automatic + np.array([0, 0, 9]), abs=1)

    app.run("browser.SetSelectedItemNumber(0)")
    assert shown_lists(app) == first and app.world_of("B") == pytest.approx(moved)


def test_a_stored_scene_opens_with_its_bone_and_its_second_patient(app):
    app.open_module("CephDRR")
    stored = Path(__file__).parents[1] / "stored" / "scene-records-1.mrb"
    app.run("slicer.util.loadScene(path); None", path=str(stored))
    app.catch_up()
    assert angle(app, "ANB") == 7.1 and not is_visible(app, "problemLabel")
    assert shown_lists(app) == ["scan landmarks", "scan landmarks in 3D"]
    assert app.run("slicer.util.getNode('scan landmarks bone').GetDisplayVisibility()")
    app.run("slicer.util.setSliceViewerLayers(background=slicer.util.getNode('film'))")
    app.catch_up()
    assert angle(app, "ANB") == 2.4 and shown_lists(app) == ["film landmarks"]


def test_a_released_scene_opens_in_the_workspace_and_saves_again(app, tmp_path):
    app.open_module("CephDRR")
    stored = Path(__file__).parents[1] / "stored" / "scene-1.mrb"
    for scene in (stored, tmp_path / "again.mrb"):
        app.run("slicer.mrmlScene.Clear(0); slicer.util.loadScene(path); None", path=str(scene))
        app.catch_up()
        assert angle(app, "ANB") == 4.0 and radiograph(app).std() > 35
        assert view_box(app)[3] > 0.8 * app.run("slicer.app.layoutManager().viewport().height")
        assert app.run("slicer.util.saveScene(path)", path=str(tmp_path / "again.mrb"))
