"""Check tooth landmarks against the scan, as the network places them even where no teeth are."""

import itertools

import numpy as np

from cephalo.core.anatomy import FACE_RADIUS_MM, SYMBOLS, rows
from cephalo.core.head import Levels
from cephalo.core.images import Volume
from cephalo.core.sampling import medians_at
from cephalo.core.shapes import Array, present, radius

_JAWS = ((("UIT", "UIA"), ("UPM", "UMT"), -1), (("LIT", "LIA"), ("LPM", "LMT"), 1))
"""Each jaw's incisor tip and apex, its cheek teeth, and whether its roots point down."""
_INCISORS_ASIDE_MM, _CHEEK_TEETH_ASIDE_MM = 12, 40
_ALONG_THE_INCISOR = (0.1, 0.2)
"""Its crown is sought at these shares of the way from the tip to the apex."""
_UNDER_THE_CUSP_MM = (4, 7)
"""Nearer to a cusp than this, the other jaw's teeth could be taken for its crown."""
_SHORTEST_INCISOR_MM = 19.0
"""A shorter one may be a stump or a ridge, and must show its crown as plainly as in a bare jaw."""
_LONGEST_STUMP_MM = {"UIT": 18.5, "LIT": 16.5}
"""On a face of average size, a shorter incisor has lost its crown, however hard its end is.

The shortest of Aariz's 682 training faces are 20.1 and 17.6 mm long.
"""
_LEAST_CROWN = 0.55
"""A crown stops about 0.9 of the rays through it, and a bare ridge about 0.2."""
_LEAST_CROWN_AMONG_TEETH = 0.25
"""In a jaw that has other teeth, a low share more likely means a tip that is a little off."""


def absent_teeth(volume: Volume, levels: Levels, places: Array, front: Array, down: Array) -> Array:
    """Tell which of the 29 landmarks belong to teeth that the scan does not show.

    Each jaw's incisors are judged by themselves, and so are its cheek teeth.
    """
    square = np.array(list(itertools.product(np.linspace(-2, 2, 7), repeat=2))) @ [front, down]

    def hardest(place: Array, aside_mm: int) -> Array:
        """Send rays from side to side, and give what each meets: 0 is flesh, and 1 is bone."""
        along = np.outer(np.arange(-aside_mm, aside_mm), np.cross(front, down))
        values = medians_at(volume, (place + square)[:, None] + along).max(axis=1)
        return np.asarray((values - levels.soft) / (levels.bone - levels.soft))

    absent = np.zeros(len(SYMBOLS), dtype=bool)
    for incisor, cheek_teeth, rootward in _JAWS:
        if cusps := [cusp for cusp in places[rows(cheek_teeth)] if present(cusp)]:
            depths = np.outer(_UNDER_THE_CUSP_MM, rootward * down)
            best_tooth = max(
                min(np.mean(hardest(place, _CHEEK_TEETH_ASIDE_MM) > 0.5) for place in cusp + depths)
                for cusp in cusps
            )
            absent[rows(cheek_teeth)] = best_tooth < _LEAST_CROWN
        tip, apex = places[rows(incisor)]
        if present(tip) and present(apex):
            crown = [tip + share * (apex - tip) for share in _ALONG_THE_INCISOR]
            met = np.array([hardest(place, _INCISORS_ASIDE_MM) for place in crown])
            length = np.linalg.norm(apex - tip)
            suspect = length < _SHORTEST_INCISOR_MM or absent[rows(cheek_teeth)].all()
            least = _LEAST_CROWN if suspect else _LEAST_CROWN_AMONG_TEETH
            stump = length / radius(places) < _LONGEST_STUMP_MM[incisor[0]] / FACE_RADIUS_MM
            absent[rows(incisor)] = stump or np.mean([met > 0.5, met > 0.75]) < least
    return absent
