"""The manual's links lead somewhere, its commands parse, and it lists the logic methods."""

import ast
import re
import shlex
from pathlib import Path

import pytest

from cephalo.cli.main import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "cephalo/data/model/README.md"]
each_page = pytest.mark.parametrize(
    "page", sorted(PAGES), ids=lambda page: page.relative_to(ROOT).as_posix()
)


def anchors_of(page):
    """Give the anchor that GitHub makes of each heading."""
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_every_link_and_picture_is_there(page):
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_every_command_in_an_example_parses():
    parser, _ = build_parser()
    text = "\n".join(page.read_text("utf-8") for page in PAGES).replace("\\\n", "")
    commands = re.findall(r"^cephalo (.+)", text, re.MULTILINE)
    assert len(commands) > 10
    for command in commands:
        assert parser.parse_args(shlex.split(command, comments=True)).run


@pytest.mark.parametrize("module", ["CephDRR", "CephLandmarks", "CephClassify"])
def test_every_logic_method_is_listed(module):
    source = ast.parse((ROOT / module / f"{module}Lib" / "logic.py").read_text("utf-8"))
    (logic,) = (node for node in source.body if isinstance(node, ast.ClassDef))
    methods = {node.name for node in logic.body if isinstance(node, ast.FunctionDef)}
    manual = (ROOT / "docs" / "clinic.md").read_text("utf-8")
    table = manual.partition(f"| `{module}Logic` |")[2].partition("\n\n")[0]
    assert methods == {*re.findall(r"`(\w+)[(`]", table)}
