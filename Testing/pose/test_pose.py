"""Grey levels and the midsagittal plane."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cephalo.core.images import Volume
from cephalo.pose.head import find_head
from cephalo.pose.levels import estimate_levels


def padded(voxels, value):
    return np.pad(voxels, ((0, 0), (20, 20), (20, 20)), constant_values=value)


@pytest.mark.parametrize(
    ("change", "air", "soft"),
    [
        (lambda hu: hu, -1000, 40),
        (lambda hu: hu / 3000 + 0.4, 0.067, 0.413),
        (lambda hu: ((hu + 1000) / 12).clip(0, 255).round(), 0, 87),
        (lambda hu: padded(hu, -3024), -1000, 40),
        (lambda hu: padded(hu, -32768), -1000, 40),
        (lambda hu: 0.7 * hu + np.random.default_rng(0).normal(0, 100, hu.shape), -700, 28),
    ],
)
def test_air_and_soft_tissue_on_any_grey_scale(head, change, air, soft):
    voxels = change(head.volume.voxels[::3, ::3].astype(float))
    levels = estimate_levels(replace(head.volume, voxels=voxels))
    assert (levels.air, levels.soft) == pytest.approx((air, soft), abs=0.08 * (soft - air))
    assert levels.bone > soft + 0.7 * (soft - air)


@pytest.mark.parametrize("angles", [(0, 0, 0), (15, 12, -9), (-20, -14, 15)])
def test_the_midsagittal_plane_of_a_turned_head_beside_a_couch(head, angles):
    voxels = head.volume.voxels[::3, ::3]
    voxels = np.pad(voxels, ((0, 0), (20, 0), (0, 40)), constant_values=-1000)
    voxels[:, 4:7, :] = voxels[:, :, -8:-5] = 600
    turn = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
    origin = head.volume.to_patient(np.array([0, -60, 0]))
    volume = Volume(voxels, turn @ origin, turn @ head.volume.axes * [1, 3, 3])
    pose = find_head(volume).pose
    left = np.cross(pose.anterior, pose.inferior)
    offsets = head.landmarks @ turn.T - pose.centre
    assert left[0] > 0 and np.abs(offsets @ left).max() < 1.0
    assert (
        np.abs(offsets @ np.array([pose.anterior, pose.inferior]).T) < pose.extent / 2 + 5
    ).all()
