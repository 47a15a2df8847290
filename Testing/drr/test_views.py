"""The parts of a head that can be projected, and a pose adjusted by hand."""

import numpy as np
import pytest

from cephalo.core.geometry import ANTERIOR, INFERIOR, LEFT, Geometry
from cephalo.core.images import Volume
from cephalo.core.view import View, angles_of
from cephalo.pipeline.projection import render


@pytest.fixture(scope="module")
def layers():
    """Along the patient's left: 20 mm at 100 above the threshold, then 20 mm at 300."""
    voxels = np.full((4, 4, 40), -800, np.int16)
    voxels[..., 20:] = -600
    return Volume(voxels, np.zeros(3), np.eye(3))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, 20 * 100 + 20 * 300),
        ({"part": "left"}, 5 * 100 + 20 * 300),
        ({"part": "right"}, 20 * 100 + 5 * 300),
        ({"part": "slab", "slab_mm": 6}, 3 * 100 + 3 * 300),
        ({"part": "slab", "slab_mm": 6, "shift_mm": 10}, 6 * 300),
        ({"part": "mip"}, 300),
        ({"threshold": -700}, 20 * 100),
    ],
)
@pytest.mark.parametrize("compiled", [True, False])
def test_each_part_sums_its_own_depth(layers, changes, expected, compiled, monkeypatch):
    if not compiled:
        monkeypatch.setattr("cephalo.drr.siddon.numba", None)
    view = View.of("paper", pixels=1, source_mm=None, **changes)
    assert render(layers, view).sums.item() == pytest.approx(expected)


def test_angles_turn_the_plane_as_they_are_described():
    level = Geometry(np.zeros(3), ANTERIOR, INFERIOR, (3, 3), 1.0)
    sine = pytest.approx(np.sin(np.radians(10)))
    assert View(yaw=10).adjust(level).right @ LEFT == sine
    assert -View(roll=10).adjust(level).down @ LEFT == sine
    assert -View(pitch=10).adjust(level).down @ ANTERIOR == sine  # What is in front rises.
    turned = View(pitch=20, roll=-7, yaw=12).adjust(level)
    assert turned.right @ turned.down == pytest.approx(0)
    assert turned.beam == pytest.approx(View(roll=-7, yaw=12).adjust(level).beam)


def test_any_adjustment_is_read_back_from_its_axes():
    level = Geometry(np.zeros(3), ANTERIOR, INFERIOR, (3, 3), 1.0)
    for pitch, roll, yaw in np.random.default_rng(0).uniform(-80, 80, (50, 3)):
        angles = {"pitch": pitch, "roll": roll, "yaw": yaw}
        turned = View(**angles).adjust(level)
        assert angles_of(turned.right, turned.down) == pytest.approx(angles, abs=0.006)


@pytest.mark.parametrize(
    "changes", [{"part": "top"}, {"pixel_mm": 0}, {"source_mm": -1}, {"pitch": np.nan}]
)
def test_a_wrong_view_names_its_field(changes):
    with pytest.raises(ValueError, match=next(iter(changes))):
        View(**changes)
