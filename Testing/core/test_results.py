"""How a measurement is written."""

import pytest

from cephalo.core.results import amount
from cephalo.reporting.summary import headline
from cephalo.storage.result import rounded


@pytest.mark.parametrize("angle", [0.5497, 0.5503, 0.3502, -0.0499, -2.2498, 81.2504])
def test_an_angle_reads_the_same_from_a_case_and_from_its_file(angle):
    stored = {name: {"value": rounded(angle)} for name in ("SNA", "SNB", "ANB")}
    _, angles = headline({"measurements": stored, "classification": None})
    assert angles.split()[1] + "°" == amount(angle, "deg")
