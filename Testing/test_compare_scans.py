"""Two time points of a real head, registered in 3D. ``pytest -s`` prints the figures."""

import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import codes, edit_point, read_json, refusal, write_volume
from scipy import ndimage
from scipy.spatial.transform import Rotation

import cephalo
from cephalo.comparison.registration import Base, register
from cephalo.geometry import ANTERIOR, LEFT, transformed
from cephalo.reading.scans import read_image

TURN = Rotation.from_euler("xyz", [8, -5, 6], degrees=True).as_matrix()
SHIFT = np.array([4.3, -3.4, 5.5])


def scanned_again(volume):
    """Turned by 11 degrees and shifted, resampled, noisy, and on another grey scale."""
    back = np.linalg.inv(volume.axes) @ TURN.T @ volume.axes
    corner = volume.to_index((volume.origin - volume.centre - SHIFT) @ TURN + volume.centre)
    voxels = ndimage.affine_transform(volume.voxels, back[::-1, ::-1], corner[::-1], order=1)
    noise = np.random.default_rng(0).standard_normal(voxels.shape, np.float32)
    return replace(volume, voxels=(3000 * voxels + 15 * noise).astype(np.int16))


def with_forward_mandible(volume, at):
    """All that is below the bite and before the ramus's back edge goes 5 mm forward."""
    places = volume.to_patient(np.moveaxis(np.indices(volume.voxels.shape)[::-1], 0, -1))
    molar, incisor = (at["UMT"] + at["LMT"]) / 2, (at["UIT"] + at["LIT"]) / 2
    jaw = (places - molar) @ np.cross(LEFT, incisor - molar) > 0
    jaw &= (places - at["Go"]) @ ANTERIOR > -8
    voxels = np.linalg.solve(volume.axes, 5 * ANTERIOR)[::-1]
    forward = ndimage.shift(volume.voxels, voxels, order=1)
    return replace(volume, voxels=np.where(jaw, forward, volume.voxels))


def places_of(case):
    return {s: np.array(e["lps"]) for s, e in read_json(case / "result.json")["landmarks"].items()}


@pytest.mark.parametrize("forward_mm", [0, 5])
def test_a_real_head_scanned_twice(data, forward_mm, tmp_path):
    scan = data / "heads" / "adult.nii.gz"
    volume = read_image(scan)
    cephalo.analyze(scan, tmp_path / "before")
    at = places_of(tmp_path / "before")
    later = scanned_again(with_forward_mandible(volume, at) if forward_mm else volume)
    cephalo.analyze(write_volume(later, tmp_path / "later.nrrd"), tmp_path / "after")
    found = cephalo.compare(tmp_path / "before", tmp_path / "after", tmp_path / "out")
    change = {key: entry["change"] for key, entry in found["changes"].items()}
    moved = {s: np.hypot(change[f"{s}-forward"], change[f"{s}-down"]) for s in ("S", "N", "Pog")}
    base = np.array([at["S"], at["N"]])
    truly = (base - volume.centre) @ TURN.T + volume.centre + SHIFT
    back = transformed(np.array(found["superimposition"]["later_to_earlier"]), truly)
    error = np.linalg.norm(back - base, axis=1).max()
    print(f"\nmandible {forward_mm} mm forward; registration off by {error:.2f} mm at S or N")
    print({key: round(change[key], 2) for key in ("SNA", "SNB", "ANB", "Pog-forward", "Pog-down")})
    print("moved, mm:", {symbol: round(float(mm), 2) for symbol, mm in moved.items()})
    assert error < 0.3 and moved["S"] < 1 and moved["N"] < 1 and abs(change["SNA"]) <= 0.75
    assert abs(moved["Pog"] - forward_mm) <= 1.5 and abs(change["Pog-forward"] - forward_mm) <= 1.5
    assert forward_mm or (abs(change["SNB"]) <= 0.75 and abs(change["ANB"]) <= 0.75)
    verdict = found["changes"]["Pog-forward"]["verdict"]
    assert verdict == ("beyond uncertainty" if forward_mm else "within uncertainty")


def test_two_peoples_bases_do_not_match(data):
    with (data / "heads" / "midline_points.csv").open() as stream:
        known = {
            (r["volume"], r["landmark"]): [r[a] for a in "lps"] for r in csv.DictReader(stream)
        }
    bases = [
        Base(
            read_image(data / "heads" / name),
            *(np.array(known[name, s], float) for s in "SN"),
            LEFT,
        )
        for name in ("adult.nii.gz", "open_mouth.nrrd")
    ]
    correlation = register(*bases)[1]
    print(f"\ntwo people correlate at {correlation:.2f}")
    assert 0.2 < correlation < 0.85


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
