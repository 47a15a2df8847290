"""Scans as clinics export them: the same voxels in the same places, or a named refusal."""

import re
import shutil
import tracemalloc
import zipfile
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from exports import (
    ORDERS,
    compress,
    edit,
    pack,
    reordered,
    some_scan,
    tilted,
    turned,
    write_disc,
    write_enhanced,
)
from helpers import assert_same_voxels, decimals, file_warnings, refusal, write_dicom, write_series
from pydicom import uid

from cephalo.io.scans import read_image

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture
def scan():
    return some_scan()


def write_scout(scan, path, beside, **tags):
    """A view from the side, of the slices' own size, and not tagged as a scout."""
    first = pydicom.dcmread(beside)
    own = {key: first[key].value for key in ("SeriesInstanceUID", "SeriesNumber", "Modality")}
    own |= {"ImagePositionPatient": [0, 0, 90], "ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}
    return write_dicom(path, scan.voxels[0], PixelSpacing=[2, 2], **own | tags)


def cut(path, length):
    path.write_bytes(path.read_bytes()[:length])


def test_all_48_axis_orders_and_signs_under_shuffled_names_and_numbers(tmp_path):
    head = some_scan()
    coarse = replace(head, voxels=head.voxels[3::4, 3::5, 3::5], axes=head.axes * [5, 5, 4])
    for index, (order, signs) in enumerate(ORDERS):
        scan = turned(coarse) if index % 3 else coarse
        write_series(reordered(scan, order, signs), tmp_path / str(index))
        assert_same_voxels(read_image(tmp_path / str(index)), scan)


@pytest.mark.parametrize(
    "tags",
    [
        {"InstanceNumber": lambda k: 100 - k, "SpacingBetweenSlices": -7.5},
        {"InstanceNumber": 1, "SliceThickness": 1, "SliceLocation": 0, "SOPInstanceUID": "1.2"},
        {"InstanceNumber": None, "SeriesNumber": None, "SeriesInstanceUID": None},
        {"ImageType": ["DERIVED", "SECONDARY"], "ImagesInAcquisition": 22},
        {"ImagesInAcquisition": 38},
    ],
    ids=["descending", "constant", "anonymised", "reformatted", "thicker"],
)
def test_only_positions_place_the_slices(scan, tags, tmp_path):
    edit(write_series(scan, tmp_path), **tags)
    assert_same_voxels(read_image(tmp_path), scan)


def test_signed_values_unused_bits_and_a_rescale_for_each_slice(tmp_path):
    scan = some_scan()
    stored = [(plane - 7 * k) & 0x1FFF | 0x4000 for k, plane in enumerate(scan.voxels)]
    edit(
        write_series(scan, tmp_path, PixelRepresentation=1, BitsStored=13, HighBit=12),
        PixelData=lambda k: stored[k].astype("<i2").tobytes(),
        RescaleIntercept=lambda k: 7 * k,
    )
    assert_same_voxels(read_image(tmp_path), scan)


@pytest.mark.parametrize(
    "syntax",
    [uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian, None],
    ids=["implicit", "big-endian", "deflated", "no-preamble"],
)
def test_older_transfer_syntaxes(scan, syntax, tmp_path):
    for path in write_series(scan, tmp_path):
        read, dataset = pydicom.dcmread(path), pydicom.Dataset()
        dataset.update({element.tag: element for element in read})
        dataset.is_little_endian = syntax != uid.ExplicitVRBigEndian
        dataset.is_implicit_VR = syntax in (uid.ImplicitVRLittleEndian, None)
        if syntax:
            dataset.preamble, dataset.file_meta = read.preamble, read.file_meta
            dataset.PixelData = read.pixel_array.astype(
                "<u2" if syntax.is_little_endian else ">u2"
            ).tobytes()
            dataset.file_meta.TransferSyntaxUID = syntax
        dataset.save_as(path)
    assert_same_voxels(read_image(tmp_path), scan)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("codec", ["JPEG", "JPEG2000"])
def test_lossless_jpeg_and_jpeg_2000(codec, signed, tmp_path):
    scan = some_scan()
    scan = replace(scan, voxels=np.tile(scan.voxels, (1, 3, 3)))  # GDCM needs 64 pixels a side.
    paths = write_series(scan, tmp_path)
    if signed:
        stored = [plane.tobytes() for plane in scan.voxels]
        edit(paths, PixelRepresentation=1, RescaleIntercept=0, PixelData=stored.__getitem__)
    for path in paths:
        compress(path, codec, fragments=1 + signed)
    assert_same_voxels(read_image(tmp_path), scan)


@pytest.mark.parametrize(
    ("shared", "codec", "fragments"),
    [(True, None, 0), (False, None, 0), (True, "JPEG", 3), (False, "JPEG2000", 1)],
)
def test_enhanced_multi_frame(shared, codec, fragments, tmp_path):
    scan = turned(reordered(some_scan(), (1, 0, 2), (-1, 1, 1)))
    scan = replace(scan, voxels=np.tile(scan.voxels, (1, 3, 3)))
    path = write_enhanced(scan, tmp_path / "IM1", shared, SeriesNumber=4)
    if codec:
        compress(path, codec, fragments)
    assert_same_voxels(read_image(path), scan)
    shutil.copy(path, tmp_path / "IM1 copy")
    assert read_image(tmp_path).series == 4
    cut(path, -300)
    assert refusal(read_image, path).code == "truncated"


def test_a_disc_with_dicomdir_scouts_and_a_viewer(scan, tmp_path):
    paths = write_series(scan, tmp_path / "loose", number=3)
    for name, tags in {
        "inside": {},
        "tagged": {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]},
        "apart": {"SeriesInstanceUID": uid.generate_uid(), "SeriesNumber": 1},
    }.items():
        paths.append(write_scout(scan, tmp_path / name, paths[0], **tags))
    write_disc(paths, disc := tmp_path / "Müller 山田 CD")
    write_series(scan, disc / "SHOTS", number=9, ImagePositionPatient=None, Modality="OT")
    with zipfile.ZipFile(windows := tmp_path / "windows.zip", "w") as archive:
        for path in filter(lambda path: path.is_file(), disc.rglob("*")):
            archive.write(path, "\\".join(path.relative_to(tmp_path).parts))
    for given in (disc, disc / "DICOMDIR", pack(disc), windows):
        assert_same_voxels(read := read_image(given), scan)
        assert read.series == 3
    cut(disc / "DICOMDIR", 600)
    assert_same_voxels(read_image(disc), scan)


@pytest.mark.parametrize(
    ("numbers", "offered"),
    [((2, 5), [2, 5]), ((3, 3), [301, 302]), ((None, None), [1, 2]), ((1, None), [1, 2])],
)
def test_each_of_two_plausible_series_can_be_chosen(scan, numbers, offered, tmp_path):
    scans = {"Bone": scan, "Soft tissue é": some_scan(12)}
    for number, (name, volume) in zip(numbers, scans.items(), strict=True):
        tags = {"SpecificCharacterSet": "ISO_IR 192", "SeriesDescription": name}
        write_series(volume, tmp_path / "export" / name, SeriesNumber=number, **tags)
    error = refusal(read_image, tmp_path / "export")
    listed = re.findall(r"(\d+) \((\d+) images of \d+ x \d+ at [\d.]+ mm\)", error.message)
    assert error.code == "which-series" and [int(entry[0]) for entry in listed] == offered
    assert "Bone" not in error.message  # A description can hold a patient's name.
    for number, count in listed:
        read = read_image(pack(tmp_path / "export"), int(number))
        assert_same_voxels(read, next(s for s in scans.values() if len(s.voxels) == int(count)))
        assert (read.series, len(read.voxels)) == (int(number), int(count))
    assert refusal(read_image, tmp_path / "export", 77).message == error.message


def test_reformats_under_the_scans_own_series_are_a_choice(scan, tmp_path):
    paths = write_series(scan, tmp_path / "a")
    own = {"SeriesInstanceUID": pydicom.dcmread(paths[0]).SeriesInstanceUID}
    write_series(reordered(scan, (0, 2, 1), (1, 1, -1)), tmp_path / "b", **own)
    assert refusal(read_image, tmp_path).code == "which-series"
    for number in (101, 102):
        assert_same_voxels(read_image(tmp_path, number), scan)


def test_a_tilted_gantry_is_followed_and_a_change_of_tilt_refused(scan, tmp_path):
    paths = write_series(tilted(scan), tmp_path, GantryDetectorTilt=20)
    assert_same_voxels(read_image(tmp_path), tilted(scan))
    edit(paths[:3], ImageOrientationPatient=[1, 0, 0, 0, 1, 0])
    assert refusal(read_image, tmp_path).code == "mixed-slices"


@pytest.mark.parametrize("wider", [1.3, 2, 0.5])
def test_a_change_of_spacing_is_refused_as_uneven(scan, wider, tmp_path):
    edit(
        write_series(scan, tmp_path),
        InstanceNumber=lambda k: k,
        ImagePositionPatient=lambda k: decimals([0, 0, min(k, 9) + wider * max(k - 9, 0)]),
    )
    assert refusal(read_image, tmp_path).code == "uneven-spacing"


@pytest.mark.parametrize(
    "lost", [[1], [28], [7, 8, 9], [3, 11, 20], range(1, 10, 2), range(1, 24, 2)], ids=str
)
def test_missing_slices_are_counted(lost, tmp_path):
    paths = write_series(some_scan(30), tmp_path)
    for index in lost:
        paths[index].unlink()
    error = refusal(read_image, tmp_path)
    assert error.code == "missing-slices" and f"lacks {len(lost)} " in error.message


def test_a_series_shorter_than_its_acquisition_is_read_with_a_warning(scan, tmp_path):
    paths = write_series(scan, tmp_path, ImagesInAcquisition=len(scan.voxels))
    assert not file_warnings(read_image(tmp_path))
    paths[-1].unlink()
    assert file_warnings(read_image(tmp_path)) == ["short-series"]


@pytest.mark.parametrize("told_by", ["NumberOfSeriesRelatedInstances", None])
def test_a_missing_end_is_refused_where_a_tag_or_the_dicomdir_counts_it(scan, told_by, tmp_path):
    folder, count = tmp_path / "export", len(scan.voxels)
    if told_by:
        paths = write_series(scan, folder, **{told_by: count})
    else:
        paths = write_disc(write_series(scan, tmp_path / "loose"), folder)
    assert_same_voxels(read_image(folder), scan)
    paths[-1].unlink()
    error = refusal(read_image, folder)
    assert error.code == "missing-slices" and f"{count - 1} of the {count}" in error.message


@pytest.mark.parametrize(
    "tags",
    [
        {"PixelSpacing": [-0.3, 0.3]},
        {"ImageOrientationPatient": [1, 0, 0, 1, 0.1, 0]},
        {"ImageOrientationPatient": [0] * 6},
    ],
    ids=str,
)
def test_a_series_without_its_geometry_is_refused(scan, tags, tmp_path):
    write_series(scan, tmp_path, **tags)
    assert refusal(read_image, tmp_path).code == "no-spacing"


def test_frames_without_a_step_are_refused(scan, tmp_path):
    path = write_enhanced(scan, tmp_path / "a.dcm", ImagePositionPatient=[0, 0, 0])
    edit([path], PerFrameFunctionalGroupsSequence=None)
    assert refusal(read_image, path).code == "no-spacing"


def test_a_cut_file_refuses_its_own_series_and_no_other(scan, tmp_path):
    paths = write_series(scan, tmp_path / "scan", number=2)
    other = write_scout(scan, tmp_path / "scan" / "x", paths[0], SeriesInstanceUID="1.2.3.4")
    past_uid = other.read_bytes().index(b"1.2.3.4") + 24
    for length in (-10, past_uid):
        cut(other, length)
        assert_same_voxels(read_image(tmp_path), scan)
    cut(other, past_uid - 20)  # It may now be the scan's, unless it lies in another folder.
    assert refusal(read_image, tmp_path).message.startswith("x is truncated")
    other.rename(tmp_path / "x")
    assert_same_voxels(read_image(tmp_path), scan)
    cut(write_series(scan, tmp_path / "second", number=3)[-1], -10)
    assert refusal(read_image, tmp_path).code == "which-series"
    assert refusal(read_image, tmp_path, 3).code == "truncated"
    assert_same_voxels(read_image(tmp_path, 2), scan)


def test_an_end_slice_cut_at_any_byte_is_refused(scan, tmp_path):
    last = write_series(replace(scan, voxels=scan.voxels[:3, :4, :4]), tmp_path)[-1]
    whole = last.read_bytes()
    for length in range(0, len(whole), 3):
        last.write_bytes(whole[:length])
        assert last.name in refusal(read_image, tmp_path).message, length


def test_an_end_slice_zeroed_from_any_byte_of_its_header_is_refused(scan, tmp_path):
    last = write_series(replace(scan, voxels=scan.voxels[:3, :4, :4]), tmp_path)[-1]
    whole = last.read_bytes()
    for kept in range(0, whole.index(b"\xe0\x7f\x10\x00"), 3):
        last.write_bytes(whole[:kept].ljust(len(whole), b"\0"))
        assert last.name in refusal(read_image, tmp_path).message, kept


@pytest.mark.parametrize(("name", "filler"), [("1-99", b"\0"), ("1-99", b"\xff"), ("fe", b"\0")])
def test_an_overwritten_end_slice_is_refused_and_a_report_is_not(scan, name, filler, tmp_path):
    paths = write_series(scan, tmp_path)
    report = write_dicom(
        tmp_path / "1-77", scan.voxels[0], SOPClassUID=uid.XRayRadiationDoseSRStorage
    )
    edit([report], Rows=None, Columns=None, PixelData=None, TextValue="dose" * 300)
    (tmp_path / "viewer.dat").write_bytes(b"MZ" * 900)
    (tmp_path / "cache.bin").write_bytes(bytes(100_000))
    assert_same_voxels(read_image(tmp_path), scan)
    (tmp_path / name).write_bytes(filler * paths[0].stat().st_size)
    paths[0].unlink()
    error = refusal(read_image, tmp_path)
    assert error.code == "unreadable" and error.message.startswith(name)


@pytest.mark.parametrize("also", [{}, {"ImageOrientationPatient": None}, {"PixelSpacing": None}])
@pytest.mark.parametrize("lost", [slice(4), slice(-1, None)], ids=["first", "last"])
def test_end_slices_without_a_position_are_refused(scan, lost, also, tmp_path):
    edit(write_series(scan, tmp_path)[lost], ImagePositionPatient=None, **also)
    error = refusal(read_image, tmp_path)
    assert error.code == "missing-slices" and "gives no position" in error.message


def test_scouts_and_screenshots_without_a_position_are_passed_over(scan, tmp_path):
    first = write_series(scan, tmp_path)[0]
    shot = {"SOPClassUID": uid.SecondaryCaptureImageStorage, "ImageOrientationPatient": None}
    for name, tags in {
        "scout": {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]},
        "side": {"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]},
        "other": {"SeriesInstanceUID": "1.2.3"},
        "shot": shot,
    }.items():
        edit([shutil.copy(first, tmp_path / name)], ImagePositionPatient=None, **tags)
    assert_same_voxels(read_image(tmp_path), scan)


@pytest.mark.parametrize(
    ("differs", "code"), [("voxels", "repeated-slices"), ("axes", "mixed-slices")]
)
def test_two_scans_with_the_same_uids_and_positions_are_a_choice(scan, differs, code, tmp_path):
    changes = {"voxels": scan.voxels.copy(), "axes": scan.axes * [2, 2, 1]}
    changes["voxels"][5:] //= 2
    scans = {101: scan, 102: replace(scan, **{differs: changes[differs]})}
    for number, volume in scans.items():
        paths = write_series(volume, tmp_path / str(number), SeriesInstanceUID="1.2.3")
        edit(paths, SOPInstanceUID="1.2")
    assert refusal(read_image, tmp_path).code == "which-series"
    for number, volume in scans.items():
        assert_same_voxels(read_image(tmp_path, number), volume)
    paths[0].unlink()
    assert refusal(read_image, tmp_path).code == code
    for path in paths[1:]:
        path.rename(tmp_path / "101" / f"b{path.name}")
    assert refusal(read_image, tmp_path).code == code


def test_copies_that_are_retagged_compressed_or_cut_are_one_scan(scan, tmp_path):
    scan = replace(scan, voxels=np.tile(scan.voxels, (1, 3, 3)))
    write_series(scan, tmp_path / "b")
    copies = sorted(shutil.copytree(tmp_path / "b", tmp_path / "a").iterdir())
    edit(copies[:5], PatientName="Anonymous")
    compress(copies[5], "JPEG")
    cut(copies[6], -10)
    assert_same_voxels(read_image(tmp_path), scan)


@pytest.mark.parametrize(
    ("orientation", "locations", "step"),
    [
        ([1, 0, 0, 0, 1, 0], [40, 43, 46, 49], [0, 0, 3]),
        ([1, 0, 0, 0, 1, 0], [0, 0, 0, 0], [0, 0, 3]),
        ([0, 1, 0, 0, 0, -1], [0, 3, 6, 9], [-3, 0, 0]),
        ([0, 1, 0, 0, 0, -1], [0, -3, -6, -9], [-3, 0, 0]),
        ([1, 0, 0, 0, 1, 0], [0, 1, 2, 3], None),
        ([1, 0, 0, 0, 1, 0], [0, 3, 9, 12], None),
        ([1, 0, 0, 0, 1, 0], [9, 6, 3, 0], None),
        ([1, 0, 0, 0, 1, 0], [0, 3, 6], None),
    ],
    ids=str,
)
def test_listed_locations_must_agree_with_the_step(scan, orientation, locations, step, tmp_path):
    path = write_dicom(
        tmp_path / "scan",
        scan.voxels[:4],
        NumberOfFrames=4,
        PixelSpacing=[2, 2],
        ImagePositionPatient=[0, 0, 0],
        ImageOrientationPatient=orientation,
        SpacingBetweenSlices=3,
        SliceLocationVector=locations,
    )
    for given in (path, tmp_path):
        if step is None:
            assert refusal(read_image, given).code == "uneven-spacing"
        else:
            assert read_image(given).axes[:, 2] == pytest.approx(step)


@pytest.mark.parametrize(("keyword", "default"), [("RescaleIntercept", 0), ("RescaleSlope", 1)])
@pytest.mark.parametrize("absent", [None, ""])
def test_a_rescale_that_only_some_slices_state(scan, keyword, default, absent, tmp_path):
    paths = write_series(scan, tmp_path, **{keyword: default})
    whole = read_image(tmp_path)
    edit(paths[:8], **{keyword: absent})
    assert_same_voxels(read_image(tmp_path), whole)
    edit(paths[8:], **{keyword: 2})
    assert refusal(read_image, tmp_path).code == "mixed-slices"


def test_a_deflated_file_is_refused_as_too_large_before_it_is_inflated(tmp_path):
    path = write_dicom(tmp_path / "scan", np.zeros((4000, 4000), "u2"), NumberOfFrames=200)
    dataset = pydicom.dcmread(path)
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    dataset.save_as(path)
    tracemalloc.start()
    try:
        assert refusal(read_image, path).code == "too-large"
        assert tracemalloc.get_traced_memory()[1] < len(dataset.PixelData) / 2
    finally:
        tracemalloc.stop()
