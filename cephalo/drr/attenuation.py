"""What one mm of a voxel adds to a ray."""

import math
from typing import NamedTuple


class Attenuation(NamedTuple):
    """``gain * (v - threshold)+ + bone_gain * (v - bone)+``, with v capped at ``ceiling``."""

    threshold: float
    gain: float = 1.0
    bone: float = 0.0
    bone_gain: float = 0.0
    ceiling: float = math.inf
