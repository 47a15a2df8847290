"""One patient is current, and a loaded volume means what its files mean to the command."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk
from helpers import refusal, write_dicom, write_series, write_volume
from host import user
from PIL import ExifTags, Image
from scenes import add_picture, ijk_to_ras, nudge, position, sources, value

from cephalo.core.images import Volume
from cephalo.io.scans import read_image
from CephCommon.scene import files, films, labels, ruler, views, volumes
from CephCommon.ui import advice

CORNER = np.array([-20.0, -30.0, -40.0])


@pytest.fixture
def block():
    """A small scan whose grey value grows evenly with the height."""
    voxels = np.broadcast_to(np.arange(0, 1200, 40, dtype=np.int16)[:, None, None], (30, 12, 10))
    return Volume(voxels.copy(), CORNER, np.diag([0.5, 0.5, 2.0]))


def visible_lists():
    lists = slicer.util.getNodesByClass("vtkMRMLMarkupsNode")
    return [node for node in lists if node.GetDisplayVisibility()]


def check_files(node):
    files.take(node, files.reader_for(node)())


def test_a_new_film_hides_the_earlier_patient_until_they_are_shown_again(classify, opened):
    assert not opened.GetDisplayNode().GetVisibility("vtkMRMLSliceNodeYellow")
    nudge(opened, "B")
    add_picture(np.zeros((80, 60, 3), np.uint8), "next.png", 1)
    assert not visible_lists() and not classify.ui.resultFrame.visible
    assert not slicer.util.getNode("*tracing").GetDisplayVisibility()
    opened.SetDisplayVisibility(True)
    assert views.background() is slicer.util.getNode("case radiograph")
    assert classify.ui.resultFrame.visible and sources(classify, opened) == {"B": "edited"}


def test_each_patients_nodes_are_grouped(app, landmarks, case, opened):
    landmarks.logic.openCase(case)
    tree = app.scene.GetSubjectHierarchyNode()
    homes = {
        name: tree.GetItemParent(tree.GetItemByDataNode(slicer.util.getNode(f"case {name}")))
        for name in (
            "radiograph",
            "landmarks",
            "landmarks outlines (fitted)",
            "landmarks tracing",
            "landmarks_1",
        )
    }
    other = homes.pop("landmarks_1")
    assert len({*homes.values(), other, tree.GetSceneItemID()}) == 3


def test_the_view_cannot_leave_the_radiograph(view, opened):
    before = position(opened, "B")
    for leave in (
        lambda: view.node.JumpSliceByOffsetting(30, 0, 0),
        view.node.SetOrientationToAxial,
    ):
        leave()
        assert view.pixel_of(before)[2] == pytest.approx(0, abs=1e-3)


def test_a_result_is_marked_once_its_image_has_changed(landmarks, opened):
    user.run(landmarks.ui.detectButton)
    assert "has changed" not in landmarks.ui.warningsLabel.text
    film = slicer.util.getNode("case radiograph")
    slicer.util.updateVolumeFromArray(film, slicer.util.arrayFromVolume(film)[:, ::-1].copy())
    assert "has changed" in landmarks.ui.warningsLabel.text


def test_a_typed_pixel_size_stays_with_its_film_and_sets_the_node(landmarks):
    film = add_picture(np.zeros((80, 60, 3), np.uint8), "first.png", 1)
    landmarks.ui.spacingBox.value = 25.4 / 200
    add_picture(np.zeros((80, 60, 3), np.uint8), "second.png", 1)
    assert landmarks.ui.spacingBox.value == 0
    landmarks.ui.imageSelector.setCurrentNode(film)
    assert landmarks.ui.spacingBox.value == 0.127 and film.GetSpacing()[:2] == (0.127, 0.127)


def test_a_spacing_from_the_volumes_module_counts_and_can_be_undone(classify, opened):
    film, wits = slicer.util.getNode("case radiograph"), value(classify, opened, "Wits")
    film.SetSpacing(0.55, 0.55, 1)
    assert value(classify, opened, "Wits") == pytest.approx(1.1 * wits, abs=0.003)
    assert classify.ui.spacingBox.value == 0.55 and not sources(classify, opened)
    user.click(classify.ui.undoButton)
    assert film.GetSpacing()[:2] == (0.5, 0.5) and value(classify, opened, "Wits") == wits


def test_two_ticks_and_their_distance_calibrate_a_film(classify, opened):
    film = slicer.util.getNode("case radiograph")
    user.click(classify.ui.calibrateButton)
    for pixel in ([20, 10, 0, 1], [20, 110, 0, 1]):
        ruler.current().AddControlPoint((ijk_to_ras(film) @ pixel)[:3].tolist())
    user.settle()
    classify.ui.distanceBox.value = 45.0
    user.click(classify.ui.applyDistanceButton)
    assert film.GetSpacing()[:2] == pytest.approx((0.45, 0.45))
    assert visible_lists() == [opened] and not sources(classify, opened)


@pytest.mark.parametrize(
    "tags",
    [
        {"PixelSpacing": [0.1, 0.1], "ImagerPixelSpacing": [0.125, 0.125]},
        {"ImagerPixelSpacing": [0.125, 0.125]},
        {},
    ],
)
def test_a_dicom_film_has_the_commands_pixel_size(landmarks, film, tmp_path, tags):
    write_dicom(path := tmp_path / "film.dcm", np.asarray(Image.open(film), np.uint16), **tags)
    user.load_volume(path)
    assert landmarks.ui.spacingBox.value == (read_image(path).spacing or 0)


@pytest.mark.parametrize("colours", [1, 3])
def test_a_photo_is_turned_upright_and_its_dpi_is_no_pixel_size(landmarks, film, tmp_path, colours):
    """slicer-core reads no JPEG, so the node gets its pixels as Slicer's reader would give them."""
    sideways = Image.open(film).transpose(Image.Transpose.ROTATE_90)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    sideways.save(photo := tmp_path / "photo.jpg", exif=exif, dpi=(110, 130), quality=95)
    pixels = np.asarray(Image.open(photo).convert("RGB" if colours == 3 else "L"))
    image = sitk.GetImageFromArray(pixels, isVector=colours == 3)
    image.SetSpacing([25.4 / 110, 25.4 / 130])
    sitk.WriteImage(image, tmp_path / "photo.nrrd")
    logic = slicer.app.applicationLogic().GetModuleLogic("Volumes")
    node = logic.AddArchetypeVolume(str(tmp_path / "photo.nrrd"), "photo")
    node.GetStorageNode().SetFileName(str(photo))
    user.show_volume(node)
    assert landmarks.ui.spacingBox.value == 0
    read = films.read(node, None)
    assert read.spacing is None and np.array_equal(read.pixels, read_image(photo).pixels)


def test_what_the_command_refuses_is_refused_also_in_a_saved_scene(drr, block, tmp_path):
    write_series(block, tmp_path / "scan")
    first, *others = sorted((tmp_path / "scan").iterdir())
    others[12].unlink()
    expected = refusal(read_image, tmp_path / "scan")
    scan = user.load_volume(first)
    assert refusal(drr.logic.render(scan).wait).message == expected.message
    name = scan.GetName()
    user.reopen(tmp_path / "scene.mrb")
    assert refusal(drr.logic.render, slicer.util.getNode(name)).code == expected.code


def test_a_spacing_that_the_file_lacks_can_be_typed(block, tmp_path):
    tags = {"SOPClassUID": "1.2.840.10008.5.1.4.1.1.7.3", "NumberOfFrames": 30, "SliceThickness": 2}
    tags |= {"PixelSpacing": [0.5, 0.5], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
    check_files(scan := user.load_volume(write_dicom(tmp_path / "a.dcm", block.voxels, **tags)))
    shown = advice.for_window(refusal(files.require_accepted, scan).message)
    assert "Volumes module" in shown and "--" not in shown
    scan.SetOrigin(1, 2, 3)
    assert refusal(files.require_accepted, scan).code == "no-spacing"
    scan.SetSpacing(0.5, 0.5, 2)
    files.require_accepted(scan)


def test_a_scan_that_was_resampled_to_1_mm_in_place_keeps_that_spacing(block, tmp_path):
    scan = user.load_volume(write_volume(block, tmp_path / "block.nrrd"))
    slicer.util.updateVolumeFromArray(scan, np.repeat(block.voxels, 2, axis=0))
    scan.SetSpacing(0.5, 0.5, 1)
    check_files(scan)
    assert volumes.read_scan(scan).spacing.tolist() == [0.5, 0.5, 1]


def test_a_tilted_gantry_is_placed_as_the_command_places_it(block, tmp_path):
    axes = np.array([[0.5, 0, 0], [0, 0.5, 0.6], [0, 0, 2]])
    write_series(Volume(block.voxels, CORNER, axes), tmp_path / "scan")
    check_files(scan := user.load_volume(min((tmp_path / "scan").iterdir())))
    assert volumes.read_scan(scan).axes == pytest.approx(axes, abs=1e-4)


def test_a_file_that_now_holds_another_scan_is_not_taken_for_the_loaded_one(block, tmp_path):
    scan = user.load_volume(write_volume(block, tmp_path / "export.nrrd"))
    other = np.random.default_rng(0).integers(0, 999, block.voxels.shape, dtype=np.int16)
    write_volume(Volume(other, CORNER, block.axes), tmp_path / "export.nrrd")
    assert "load it again" in refusal(check_files, scan).message
    assert np.array_equal(slicer.util.arrayFromVolume(scan), block.voxels)


@pytest.mark.parametrize("gap", [0.005, 12.0])
def test_a_scan_is_read_through_a_grid_transform(app, block, gap):
    """The grid lifts the upper half of the slices, as Slicer's does above a gap in a series."""
    scan = volumes.add_scan(block, "block")
    grid = vtk.vtkImageData()
    grid.SetDimensions(2, 2, 30)
    grid.SetOrigin(-100, -100, CORNER[2])
    grid.SetSpacing(200, 200, 2)
    grid.AllocateScalars(vtk.VTK_DOUBLE, 3)
    warp = slicer.vtkOrientedGridTransform()
    warp.SetDisplacementGridData(grid)
    transform = app.scene.AddNewNodeByClass("vtkMRMLGridTransformNode")
    transform.SetAndObserveTransformToParent(warp)
    for tuple_index in range(grid.GetNumberOfPoints()):
        grid.GetPointData().GetScalars().SetTuple3(tuple_index, 0, 0, gap * (tuple_index >= 60))
    scan.SetAndObserveTransformNodeID(transform.GetID())

    read = volumes.read_scan(scan)
    heights = read.to_patient(np.outer(np.arange(len(read.voxels)), [0, 0, 1]))[:, 2]
    for index in (3, 10, 20, 26):
        grey = np.interp(CORNER[2] + 2 * index + gap * (index >= 15), heights, read.voxels[:, 5, 5])
        assert grey == pytest.approx(40 * index, abs=2)


def test_no_label_covers_another_or_a_point(view, opened):
    dots = np.array(
        [view.pixel_of(ras)[:2] for ras in slicer.util.arrayFromMarkupsControlPoints(opened)]
    )
    sizes = np.array([(10 * len(opened.GetNthControlPointLabel(n)), 16) for n in range(29)])
    centres, halves = labels.arrange(dots, sizes), sizes / 2
    assert np.isfinite(centres).all()
    overlaps = (np.abs(centres[:, None] - centres) < halves[:, None] + halves).all(axis=-1)
    assert overlaps.sum() == 29
    assert not (np.abs(centres[:, None] - dots) < halves[:, None]).all(axis=-1).any()


def test_no_text_changes_the_width_that_a_panel_needs(classify, opened):
    frame = user.unwrap(classify.parent)
    user.settle()
    before = frame.sizeHint().width(), frame.minimumSizeHint().width()
    for label in (classify.ui.classLabel, classify.ui.verdictLabel, classify.ui.warningsLabel):
        label.text = "unbroken" * 30
    user.settle()
    assert (frame.sizeHint().width(), frame.minimumSizeHint().width()) == before
