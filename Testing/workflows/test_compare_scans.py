"""Two time points of a real head, registered in 3D. ``pytest -s`` prints the figures."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from head_variants import in_cylinder
from helpers import codes, edit_point, refusal, write_volume
from scipy import ndimage
from scipy.spatial.transform import Rotation

import cephalo
from cephalo.core.case import Picture, Projection
from cephalo.core.geometry import ANTERIOR, LEFT, transformed
from cephalo.core.view import View
from cephalo.io.scans import read_image
from cephalo.pipeline import trace_projection
from cephalo.pipeline.projection import render
from cephalo.pose.head import find_head
from cephalo.workflows.comparison.registration import LEAST_CORRELATION, Base, register
from cephalo.workflows.comparison.scans import Visit, gives_radiograph

TURN = Rotation.from_euler("xyz", [8, -5, 6], degrees=True).as_matrix()
SHIFT = np.array([4.3, -3.4, 5.5])


def scanned_again(volume):
    """Turned by 11 degrees and shifted, resampled, noisy, and on another grey scale."""
    back = np.linalg.inv(volume.axes) @ TURN.T @ volume.axes
    corner = volume.to_index((volume.origin - volume.centre - SHIFT) @ TURN + volume.centre)
    voxels = ndimage.affine_transform(volume.voxels, back[::-1, ::-1], corner[::-1], order=1)
    noise = np.random.default_rng(0).standard_normal(voxels.shape, np.float32)
    return replace(volume, voxels=(3000 * voxels + 15 * noise).astype(np.int16))


def moved_forward(volume, where, mm):
    places = volume.to_patient(np.moveaxis(np.indices(volume.voxels.shape, np.int16)[::-1], 0, -1))
    steps = np.linalg.solve(volume.axes, mm * ANTERIOR)[::-1].round().astype(int)
    forward = np.roll(volume.voxels, steps, (0, 1, 2))
    return replace(volume, voxels=np.where(where(places), forward, volume.voxels))


def with_forward_mandible(volume, at):
    """All that is below the bite and before the ramus's back edge goes 5 mm forward."""
    molar, incisor = (at["UMT"] + at["LMT"]) / 2, (at["UIT"] + at["LIT"]) / 2
    down = np.cross(LEFT, incisor - molar)
    down *= -np.sign(down[2])
    return moved_forward(
        volume, lambda p: ((p - molar) @ down > 0) & ((p - at["Go"]) @ ANTERIOR > -8), 5
    )


def test_a_real_head_in_another_pose_and_then_with_a_forward_mandible(data, tmp_path):
    """One test, as the first analysis is too slow to make twice."""
    scan, before, after = data / "heads" / "adult.nii.gz", tmp_path / "before", tmp_path / "after"
    volume = read_image(scan)
    at = {s: np.array(e["lps"]) for s, e in cephalo.analyze(scan, before)["landmarks"].items()}
    base = np.array([at["S"], at["N"]])
    for mm, later in ((0, volume), (5, with_forward_mandible(volume, at))):
        cephalo.analyze(write_volume(scanned_again(later), tmp_path / "later.nrrd"), after)
        found = cephalo.compare(before, after, tmp_path / "out")
        change = {key: entry["change"] for key, entry in found["changes"].items()}
        moved = {
            s: np.hypot(change[f"{s}-forward"], change[f"{s}-down"]) for s in ("S", "N", "Pog")
        }
        truly = (base - volume.centre) @ TURN.T + volume.centre + SHIFT
        back = transformed(np.array(found["superimposition"]["later_to_earlier"]), truly)
        error = np.linalg.norm(back - base, axis=1).max()
        print(f"\nmandible {mm} mm forward; registration off by {error:.2f} mm at S or N")
        print({key: round(change[key], 2) for key in ("SNA", "SNB", "ANB", "Pog-forward")})
        print("moved, mm:", {symbol: round(float(by), 2) for symbol, by in moved.items()})
        assert max(error, moved["S"], moved["N"]) < 0.5 and abs(change["SNA"]) <= 0.75
        assert abs(moved["Pog"] - mm) <= 1.5 and abs(change["Pog-forward"] - mm) <= 1.5
        assert mm or (abs(change["SNB"]) <= 0.75 and abs(change["ANB"]) <= 0.75)
        assert found["changes"]["Pog-forward"]["verdict"].startswith("beyond" if mm else "within")


def test_a_nasion_that_grew_is_followed_and_another_person_is_told_apart(data):
    volume = read_image(data / "heads" / "adult.nii.gz")
    base = Base(volume, np.array([2, -16.6, 13.5]), np.array([4, -80.6, 33]), LEFT)
    grown = moved_forward(volume, lambda places: (places - base.nasion) @ ANTERIOR > -8, 3)
    fit = register(base, replace(base, volume=grown))
    assert fit.shifts["N"] @ ANTERIOR == pytest.approx(3, abs=0.75)
    assert np.linalg.norm(fit.shifts["S"]) < 0.75
    other = read_image(data / "heads" / "open_mouth.nrrd")
    other = Base(other, np.array([116.3, 106, 125]), np.array([115, 32, 119]), LEFT)
    assert 0.2 < register(base, other).correlation < LEAST_CORRELATION < fit.correlation


def test_a_scan_is_found_checked_and_never_named(head, tmp_path):
    fine, scan, case = head.volume, tmp_path / "scans" / "Jane Doe.nrrd", tmp_path / "a" / "b" / "c"
    coarse = replace(fine, voxels=fine.voxels[::3, ::3], axes=fine.axes * [1, 3, 3])
    scan.parent.mkdir()
    cephalo.analyze(write_volume(coarse, scan), case)
    assert "scans" not in (case / "result.json").read_text()
    later = shutil.copytree(case, tmp_path / "a" / "b" / "later")
    edit_point(later, "Pog", [0, -4, 0])
    found = cephalo.compare(case, later, tmp_path / "out")
    assert found["superimposition"]["method"] == "registration" and "edited-once" in codes(found)
    assert found["changes"]["Pog-forward"]["change"] == pytest.approx(4, abs=0.2)
    assert not any(b"Jane" in file.read_bytes() for file in (tmp_path / "out").iterdir())

    voxels = coarse.voxels.copy()
    voxels[-50:] = np.roll(voxels[-50:], 2, axis=1)
    write_volume(replace(coarse, voxels=voxels), scan)
    found = cephalo.compare(case, later, tmp_path / "out")
    assert found["superimposition"]["method"] == "sella-nasion" and "scans-not-found" in codes(
        found
    )
    error = refusal(cephalo.compare, case, later, tmp_path / "out", scans=[scan, scan])
    assert error.code == "other-scan"


def test_a_case_differs_from_itself_in_nothing(head_file, tmp_path):
    cephalo.analyze(head_file, tmp_path / "a")
    found = cephalo.compare(tmp_path / "a", tmp_path / "a", tmp_path / "out")
    assert found["superimposition"]["method"] == "registration"
    assert max(abs(found["changes"][key]["change"]) for key in ("SNA", "ANB", "Wits")) < 0.1


def test_a_padded_scan_is_known_again_by_a_case_that_projected_its_padding(head, model):
    """As Cephalo 0.1 did."""
    padded = in_cylinder(head.volume, 0)
    drr = render(padded, View(), head=replace(find_head(padded), volume=padded))
    shown = Projection(Picture(drr.radiograph.pixels, drr.geometry), drr.record)
    assert gives_radiograph(padded, Visit(trace_projection(shown, None, model)[0]))
