"""Whole DICOM files as real scanners write them give what a viewer shows, at the true size."""

import io
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from exports import compress, edit, some_scan, write_enhanced
from helpers import (
    assert_same_voxels,
    decimals,
    file_warnings,
    item,
    refusal,
    write_dicom,
    write_series,
)
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from cephalo.io.grids import VoxelSize
from cephalo.io.scans import read_image

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
SCAN = some_scan(12)
PIXELS = np.random.default_rng(0).integers(0, 256, (64, 80)).astype(np.uint16)
TRUE, ON_DETECTOR = [0.144] * 2, [0.1584] * 2
FACTOR = {"EstimatedRadiographicMagnificationFactor": 1.1}
DISTANCES = {"DistanceSourceToDetector": 1650, "DistanceSourceToPatient": 1500}


def write_film(folder, pixels=PIXELS, **tags):
    return write_dicom(folder / "film.dcm", pixels, Modality="DX", **tags)


def with_decimal_commas(path, *keywords):
    content, dataset = path.read_bytes(), pydicom.dcmread(path)
    for keyword in keywords:
        text = dataset.get_item(keyword).value
        content = content.replace(text, text.replace(b".", b","))
    path.write_bytes(content)


def table(values, **tags):
    (entry,) = item(**tags)
    entry.add_new("LUTDescriptor", "US", [len(values), 0, 16])
    entry.add_new("LUTData", "OW", np.asarray(values, "<u2").tobytes())
    return [entry]


@pytest.mark.parametrize(
    "tags",
    [
        {"PixelSpacing": 0.144},
        {"NominalScannedPixelSpacing": TRUE},
        {"PixelSpacing": [1, 1], "ImagerPixelSpacing": TRUE},
        {"PixelSpacing": [0, 0], "ImagerPixelSpacing": [1, 1], "NominalScannedPixelSpacing": 0.144},
        {"ImagerPixelSpacing": ON_DETECTOR, **FACTOR},
        {"ImagerPixelSpacing": ON_DETECTOR, **DISTANCES},
        {"ImagerPixelSpacing": ON_DETECTOR, "PixelSpacing": ON_DETECTOR, **FACTOR},
        {"ImagerPixelSpacing": ON_DETECTOR, "PixelSpacing": TRUE, **FACTOR},
        {"PixelSpacing": TRUE, "PixelSpacingCalibrationType": "FIDUCIAL", **FACTOR},
    ],
    ids=str,
)
def test_a_films_pixel_size_is_the_one_on_the_patient(tags, tmp_path):
    film = read_image(write_film(tmp_path, **tags))
    assert film.spacing == pytest.approx(0.144) and not file_warnings(film)


@pytest.mark.parametrize(
    "tags",
    [
        {"PixelSpacing": TRUE, **FACTOR},
        {"ImagerPixelSpacing": TRUE, "EstimatedRadiographicMagnificationFactor": 110},
        {"ImagerPixelSpacing": TRUE, "EstimatedRadiographicMagnificationFactor": 1, **DISTANCES},
    ],
    ids=str,
)
def test_a_magnification_that_may_not_apply_is_reported(tags, tmp_path):
    film = read_image(write_film(tmp_path, **tags))
    assert film.spacing == 0.144 and file_warnings(film) == ["unclear-magnification"]
    assert not file_warnings(film.with_spacing(0.144))


def test_films_with_high_bits_or_stored_as_negatives_are_as_a_viewer_shows_them(tmp_path):
    def read_as_shown(path):
        return np.corrcoef(read_image(path).pixels.ravel(), PIXELS.ravel())[0, 1] > 0.9999

    assert read_as_shown(write_film(tmp_path, PIXELS << 8, BitsStored=12, HighBit=15))
    assert read_as_shown(write_film(tmp_path, PIXELS, BitsStored=12, HighBit=15))
    assert read_as_shown(write_film(tmp_path, 255 - PIXELS, PresentationLUTShape="INVERSE"))
    Image.fromarray(65535 - 256 * PIXELS).save(tmp_path / "a.tif", tiffinfo={262: 0})
    assert read_as_shown(tmp_path / "a.tif")


def test_a_given_pixel_size_replaces_the_films_own_with_a_warning(tmp_path):
    film = read_image(write_film(tmp_path, PixelSpacing=TRUE)).with_spacing(0.1)
    assert film.spacing == 0.1 and file_warnings(film) == ["spacing-replaced"]
    assert not file_warnings(read_image(write_film(tmp_path)).with_spacing(0.1))


def test_decimal_commas(tmp_path):
    tags = {"ImagerPixelSpacing": ON_DETECTOR, "WindowCenter": 128.25, "WindowWidth": 200.5}
    path = write_film(tmp_path, **tags | FACTOR)
    clean = read_image(path)
    with_decimal_commas(path, *tags, *FACTOR)
    assert read_image(path).spacing == pytest.approx(0.144)
    np.testing.assert_array_equal(read_image(path).pixels, clean.pixels)
    for path in write_series(SCAN, tmp_path / "scan", RescaleIntercept="-2000.0"):
        geometry = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
        with_decimal_commas(path, *geometry, "RescaleIntercept")
    assert_same_voxels(read_image(tmp_path / "scan"), SCAN)


@pytest.mark.parametrize("keyword", ["VOILUTSequence", "ModalityLUTSequence"])
def test_a_films_table_is_applied(keyword, tmp_path):
    path = write_film(tmp_path, **{keyword: table(np.arange(256) ** 2)})
    np.testing.assert_array_equal(read_image(path).pixels, PIXELS**2)


def test_a_films_window_is_applied_unless_it_hides_the_film(tmp_path):
    shown = read_image(write_film(tmp_path, WindowCenter=[128, 9], WindowWidth=[129, 9])).pixels
    np.testing.assert_allclose(shown / 65535, ((PIXELS - 63.5) / 128).clip(0, 1), atol=1e-4)
    deep = write_film(tmp_path, PIXELS * 200, WindowCenter=128, WindowWidth=256)
    np.testing.assert_array_equal(read_image(deep).pixels, PIXELS * 200)


def test_a_palette_and_planar_colour_give_their_greys(tmp_path):
    path = write_film(tmp_path, PhotometricInterpretation="PALETTE COLOR")
    dataset = pydicom.dcmread(path)
    for colour in ("Red", "Green", "Blue"):
        dataset.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        greys = (np.arange(256) ** 2).astype("<u2").tobytes()
        dataset.add_new(f"{colour}PaletteColorLookupTableData", "OW", greys)
    dataset.save_as(path)
    np.testing.assert_array_equal(read_image(path).pixels, PIXELS**2)
    planar = {"SamplesPerPixel": 3, "PhotometricInterpretation": "RGB", "PlanarConfiguration": 1}
    path = write_film(tmp_path, np.stack([PIXELS] * 3), **planar)
    np.testing.assert_array_equal(read_image(path).pixels, PIXELS)


@pytest.mark.parametrize("codec", ["JPEG", "JPEG2000", "RLE", "baseline"])
def test_compressed_pixels_need_no_delimiter_but_must_all_be_there(codec, tmp_path):
    path = write_film(tmp_path, BitsAllocated=16)
    dataset = pydicom.dcmread(path)
    if codec == "RLE":
        dataset.compress(uid.RLELossless)
        dataset.save_as(path)
    elif codec == "baseline":
        Image.fromarray(PIXELS.astype(np.uint8)).save(jpeg := io.BytesIO(), "JPEG", quality=100)
        dataset.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
        dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = 8, 8, 7
        dataset.add_new("PixelData", "OB", encapsulate([jpeg.getvalue()]))
        dataset["PixelData"].is_undefined_length = True
        dataset.save_as(path)
    else:
        compress(path, codec, fragments=3)
    whole = path.read_bytes()[:-8]
    for ending in (b"", bytes(8), bytes(500)):
        path.write_bytes(whole + ending)
        np.testing.assert_allclose(read_image(path).pixels, PIXELS, atol=2)
    for length in (-4, whole.rindex(b"\xfe\xff\x00\xe0")):
        path.write_bytes(whole[:length])
        assert refusal(read_image, path).code == "truncated"


def test_frames_with_only_a_thickness_need_the_step_stated(tmp_path):
    path = write_dicom(
        tmp_path / "scan",
        SCAN.voxels + 2000,
        NumberOfFrames=12,
        RescaleIntercept=-2000,
        PixelSpacing=[4.5, 5.5],
        SliceThickness=7.25,
    )
    error = refusal(read_image, path)
    assert error.code == "no-spacing" and "7.25 mm" in error.message
    assert "--slice-step" in error.message and "--voxel-width" not in error.message
    read = read_image(path, given=VoxelSize(slice_step=7.25))
    assert_same_voxels(read, replace(SCAN, origin=np.zeros(3)))
    assert file_warnings(read) == ["no-orientation"]
    edit([path], GridFrameOffsetVector=decimals(np.arange(12) * 7.25))
    assert_same_voxels(read_image(path), read)


@pytest.mark.parametrize("position", [None, [0, 0, 0]])
def test_slices_without_geometry_are_stacked_by_number_once_it_is_stated(position, tmp_path):
    paths = write_series(SCAN, tmp_path, ImagePositionPatient=position, PixelSpacing=None)
    edit(paths, InstanceNumber=lambda k: k)
    assert "--voxel-width MM --slice-step MM" in refusal(read_image, tmp_path).message
    read = read_image(tmp_path, given=VoxelSize(0.4, 0.5))
    assert np.array_equal(read.voxels, SCAN.voxels) and read.spacing.tolist() == [0.4, 0.4, 0.5]
    assert file_warnings(read) == ["no-orientation"]
    paths[5].unlink()
    assert refusal(read_image, tmp_path, given=VoxelSize(0.4, 0.5)).code == "missing-slices"


def test_a_given_step_replaces_the_scans_own_with_a_warning(tmp_path):
    path = write_enhanced(SCAN, tmp_path / "scan")
    read = read_image(path, given=VoxelSize(slice_step=5))
    assert read.spacing == pytest.approx([5.5, 4.5, 5])
    assert file_warnings(read) == ["spacing-replaced"]
    assert VoxelSize.noted_in(read.notes) == VoxelSize(slice_step=5)


@pytest.mark.parametrize("also", [{}, {"SeriesNumber": lambda k: k}])
def test_a_series_uid_for_each_slice_is_one_scan_and_two_scans_stay_apart(also, tmp_path):
    paths = write_series(SCAN, tmp_path / "a")
    edit(paths, SeriesInstanceUID=lambda _: uid.generate_uid(), **also)
    assert_same_voxels(read_image(tmp_path), SCAN)
    (tmp_path / "a" / "more").mkdir()
    paths[:2] = [path.rename(tmp_path / "a" / "more" / path.name) for path in paths[:2]]
    assert_same_voxels(read_image(tmp_path), SCAN)
    paths[:2] = [path.rename(tmp_path / "a" / path.name) for path in paths[:2]]
    second = write_series(some_scan(14), tmp_path / "b")
    edit(second, SeriesInstanceUID=lambda _: uid.generate_uid(), **also)
    assert refusal(read_image, tmp_path).code == "which-series"
    paths[-1].write_bytes(paths[-1].read_bytes()[:-1100])
    assert refusal(read_image, tmp_path / "a").code == "truncated"


@pytest.mark.parametrize("inverted", [False, True])
def test_a_monochrome1_scan_has_dark_air_however_it_is_stored(head, inverted, tmp_path):
    voxels = head.volume.voxels[::10, ::4, ::4].astype(np.int16)
    stored = voxels.max() + voxels.min() - voxels if inverted else voxels
    write_series(replace(SCAN, voxels=stored), tmp_path, PhotometricInterpretation="MONOCHROME1")
    assert_same_voxels(read_image(tmp_path), replace(SCAN, voxels=voxels))
