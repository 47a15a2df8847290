"""The manual lists every code."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_manual_lists_every_code_that_the_source_gives():
    files = [file for top in ROOT.glob("[cC]eph*") for file in top.rglob("*.py")]
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    given = {*re.findall(r'(?:Notice|CephaloError|@warning)\(\s*"([a-z-]+)"', source)}
    listed = {*re.findall(r"`([a-z-]+)`", (ROOT / "docs" / "warnings.md").read_text("utf-8"))}
    assert len(given) > 70 and given - listed == set()
