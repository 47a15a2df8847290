"""This module guides a 3D point that the mouse moves: freely in a slice, and in 3D on the bone."""

from typing import Any

import numpy as np

from cephalo.core.anatomy import PROFILE
from cephalo.core.geometry import transformed, unit
from cephalo.core.head import Levels
from cephalo.core.images import Volume
from cephalo.core.landmarks import KEYS_3D, Key
from cephalo.core.shapes import Array, present
from cephalo.lifting.sight import bone_level, skin_level, surface_in_sight
from cephalo.pose.levels import estimate_levels
from CephCommon.scene import points, records, solid, views, volumes
from CephCommon.scene.records import Node

_ON_NO_SURFACE = ("S", "UIA", "LIA")


def scan_of(point_list: Node) -> Node | None:
    """Give the scan that a tracing was made from, if that is in the scene."""
    image = points.image_of(point_list)
    scan = image and records.source_of(image)
    return scan if scan is not None and scan.GetImageData() is not None else None


def levels_of(point_list: Node) -> Levels:
    record = points.stored_tracing(point_list).projection
    levels = record.levels if record else None
    return levels or estimate_levels(volumes.read_scan(scan_of(point_list)))


class Drag:
    """A drag of one point. Slicer moves it across the view, and this decides its depth."""

    def __init__(self, point_list: Node, key: Key) -> None:
        self._list, self._key = point_list, key
        self._node: Node = solid.list_of(point_list)
        self._last = solid.position_of(self._node, key)
        """This is the point's RAS after the latest step."""
        self._surface: tuple[Volume, float] | None = None

    def guide(self) -> None:
        """Correct the step that the point has just made."""
        now = solid.position_of(self._node, self._key)
        if not present(now) or np.allclose(now, self._last, 0, 1e-6):
            return
        camera = views.camera_of(self._node.GetAttribute("Markups.MovingInSliceView"))
        now = self._on_surface(now, camera.GetCamera()) if camera else self._off_frontal(now)
        self._last = now
        self._node.SetNthControlPointPositionWorld(KEYS_3D.index(self._key), now.tolist())

    def _off_frontal(self, now: Array) -> Array:
        """The frontal radiograph says nothing of depth, so there the point keeps what it had."""
        frontal = solid.part_of(self._list, "Frontal")
        before = self._last
        if not present(before):
            lateral = points.position_of(self._list, self._key.symbol)
            before = now if lateral is None else lateral
        if frontal is None:
            return now
        image = volumes.FLIP @ volumes.pixel_to_world(frontal)
        normal = unit(image[:3, 2])
        if abs((now - image[:3, 3]) @ normal) > 1e-3:
            return now
        return np.asarray(now + normal * ((before - now) @ normal))

    def _on_surface(self, now: Array, camera: Any) -> Array:
        sight = unit(now - camera.GetPosition())
        if camera.GetParallelProjection():
            sight = np.array(camera.GetDirectionOfProjection())
        if not present(self._last):  # Slicer has put a new point on what the view shows.
            return now
        level_with_last = np.asarray(now + sight * ((self._last - now) @ sight))
        if (scan := scan_of(self._list)) is None or self._key.symbol in _ON_NO_SURFACE:
            return level_with_last
        if self._surface is None:
            level = skin_level if self._key.symbol in PROFILE else bone_level
            self._surface = volumes.read_scan(scan), level(levels_of(self._list))
        in_lps = transformed(volumes.FLIP, np.array([level_with_last, sight]))
        found = surface_in_sight(*self._surface, *in_lps)
        return self._last if found is None else transformed(volumes.FLIP, found)
