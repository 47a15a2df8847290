"""The geometry, and path lengths against closed forms."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cephalo.drr.attenuation import Attenuation
from cephalo.drr.presets import render
from cephalo.drr.siddon import integrate, trace
from cephalo.drr.view import View
from cephalo.geometry import Geometry, unit
from cephalo.images import Volume

PLAIN = Attenuation(threshold=0.0)


def random_geometry(seed, source_distance):
    right, down, _ = Rotation.random(random_state=seed).as_matrix()
    centre = np.random.default_rng(seed).uniform(-3, 3, 3)
    return Geometry(centre, right, down, (31, 24), 1.7, source_distance)


def chords(points, directions, low, high):
    """Length of each line within a box."""
    ends = np.sort([(low - points) / directions, (high - points) / directions], axis=0)
    return (ends[1].min(axis=-1) - ends[0].max(axis=-1)).clip(0)


def along(volume, point, direction):
    endless = np.array([np.inf])
    direction = unit(np.array([direction], float))
    return integrate(volume, np.array([point], float), direction, -endless, endless, PLAIN)[0]


@pytest.mark.parametrize("source_distance", [None, 300.0])
@pytest.mark.parametrize("seed", range(5))
def test_every_point_on_a_ray_projects_to_its_pixel(seed, source_distance):
    geometry, rng = random_geometry(seed, source_distance), np.random.default_rng(seed)
    pixels = rng.uniform(-5, 40, (50, 2))
    points, directions = geometry.rays(pixels)
    anywhere = points + rng.uniform(-100, 100, (50, 1)) * directions
    np.testing.assert_allclose(geometry.project(anywhere), pixels, atol=1e-9)


def test_a_cone_beam_enlarges_what_is_near_the_source():
    geometry = Geometry(np.zeros(3), *np.eye(3)[:2], (101, 101), 1.0, 1000.0)
    assert geometry.project(np.array([30.0, 0, -250])) == pytest.approx([50 + 40, 50])


@pytest.mark.parametrize("source_distance", [None, 120.0])
@pytest.mark.parametrize("seed", range(6))
def test_any_view_of_any_grid_is_the_sum_of_its_voxels_chords(seed, source_distance):
    rng = np.random.default_rng(seed)
    axes = Rotation.random(random_state=seed + 50).as_matrix() * rng.uniform(2, 6, 3)
    axes[:, 2] = (-1) ** seed * axes[:, 2] + 0.3 * axes[:, 1]  # Mirrored, and a tilted gantry.
    volume = Volume(rng.integers(0, 99, (4, 5, 6)).astype(np.int16), -axes @ [2.5, 2, 1.5], axes)
    geometry = random_geometry(seed, source_distance)
    points, directions = geometry.rays(geometry.pixel_grid())
    points, directions = volume.to_index(points), directions @ np.linalg.inv(axes).T
    expected = sum(
        value * chords(points, directions, np.flip(index) - 0.5, np.flip(index) + 0.5)
        for index, value in np.ndenumerate(volume.voxels)
    )
    assert 0 < (expected > 0).mean() < 1
    np.testing.assert_allclose(trace(volume, geometry, PLAIN), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("point", "direction", "length"),
    [
        ((5, 5, 5), (1, 0, 0), 10),
        ((5, 5, 5), (0, 0, -1), 10),
        ((5, 4, 6), (1, 0, 0), 10),  # Along the edges between voxels.
        ((0, 0, 0), (1, 1, 1), 10 * 3**0.5),  # Through every corner on the diagonal.
        ((0, 0, 5), (-1, -1, 0), 10 * 2**0.5),
        ((5, 1e-9, 5), (1, 0, 0), 10),  # Just under a face.
        ((5, -1e-9, 5), (1, 0, 0), 0),
        ((3, 0, 5), (1, 1e-7, 0), 7),  # In through a face at a grazing angle.
        ((3, 10, 5), (1, 1e-7, 0), 3),
        ((1e-6, 0, 5), (-1, 1, 0), 1e-6 * 2**0.5),  # Clipping an edge.
        ((0, 0, 5), (-1, 1, 0), 0),
        ((50, 50, 50), (1, 0, 0), 0),
    ],
)
def test_path_length_through_a_cube(point, direction, length):
    cube = Volume(np.ones((5, 5, 5), np.float32), np.ones(3), 2 * np.eye(3))
    assert along(cube, point, direction) == pytest.approx(length, abs=1e-7)


def test_depth_source_and_attenuation_limit_the_sum():
    block = Volume(np.full((20, 20, 20), 500, np.int16), np.full(3, -9.5), np.eye(3))
    parallel, inside = (Geometry(np.zeros(3), *np.eye(3)[:2], (1, 1), 1.0, d) for d in (None, 4.0))
    assert trace(block, parallel, PLAIN, (-2.25, 2.25)).item() == pytest.approx(4.5 * 500)
    assert trace(block, inside, PLAIN).item() == pytest.approx(14 * 500)
    law = Attenuation(threshold=100, gain=2, bone=300, bone_gain=5, ceiling=400)
    assert trace(block, parallel, law).item() == pytest.approx(20 * (2 * 300 + 5 * 100))


def test_the_paper_preset_has_the_papers_geometry_and_threshold():
    voxels = np.full((60, 60, 60), -950, np.int16)
    voxels[40:50, 5:15, 10:50] = 100  # Up and to the front.
    drr = render(Volume(voxels, np.array([7.0, -30, 400]), np.eye(3)), View.of("paper"))
    geometry = drr.geometry
    assert (drr.sums.shape, geometry.spacing, geometry.source_distance) == ((512, 512), 0.51, 1000)
    assert geometry.centre == pytest.approx([36.5, -0.5, 429.5])
    low, high = np.array([16.5, -25.5, 439.5]), np.array([56.5, -15.5, 449.5])
    expected = 1000 * chords(*geometry.rays(geometry.pixel_grid()), low, high)
    np.testing.assert_allclose(drr.sums, expected, atol=1e-6)
    assert drr.sums[:256, 256:].sum() == pytest.approx(drr.sums.sum())
