"""This module lets the user mark two ticks of a film's ruler, to calibrate the film by them."""

import numpy as np
import slicer
from slicer.i18n import tr as _

from cephalo.core.errors import CephaloError
from cephalo.core.geometry import transformed
from CephCommon.scene import films, placement, records, volumes
from CephCommon.scene.records import Node

_KIND = "vtkMRMLMarkupsLineNode"
_LEAST_PIXELS = 10


def start(film: Node) -> None:
    """Let the next two clicks in a view mark the ticks."""
    stop()
    placement.stop()
    line = records.add(_KIND, _("Ruler"), film, hidden=True)
    records.write(line, "Ruler", {})
    line.CreateDefaultDisplayNodes()
    display = line.GetDisplayNode()
    for node in (line, display):
        node.SetSaveWithScene(False)
    display.SetPropertiesLabelVisibility(False)  # Its length is what is not yet known.
    display.SetGlyphType(display.Cross2D)
    display.SetSelectedColor(0.3, 1.0, 0.4)
    placement.await_clicks(line)


def current() -> Node | None:
    return next(iter(records.all_with("Ruler", _KIND)), None)


def is_marked(line: Node) -> bool:
    return bool(line.GetNumberOfDefinedControlPoints() == 2)


def calibrate(distance_mm: float) -> None:
    """Give the film the pixel size at which its two marked ticks lie so far apart."""
    if (line := current()) is None or not is_marked(line):
        return
    film = records.source_of(line)
    to_pixels = np.linalg.inv(volumes.pixel_to_world(film)) @ volumes.FLIP
    ends = transformed(to_pixels, slicer.util.arrayFromMarkupsControlPoints(line, world=True))
    pixels = float(np.linalg.norm(ends[1, :2] - ends[0, :2]))
    if pixels < _LEAST_PIXELS:
        message = _("The two marks are too close together; drag them to ticks that lie far apart.")
        raise CephaloError("unsupported", message)
    films.set_pixel_size(film, distance_mm / pixels)
    stop()


def stop() -> None:
    if (line := current()) is not None:
        placement.stop()
        records.remove(line)
