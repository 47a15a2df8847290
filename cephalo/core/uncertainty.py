"""The constants by which a standard deviation becomes an interval."""

import math

ASSUMED_SIGMA_MM = 1.0
"""The error along each axis of a point that a person placed or a file gave."""
Z_95 = 1.96
"""So many standard deviations to each side hold 95% of a Gaussian."""
CIRCLE_95 = math.sqrt(-2 * math.log(0.05))
"""The radius, in sigmas, that holds 95% of a round Gaussian."""
