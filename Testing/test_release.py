"""The release tree, and each of the extension index's rules broken in turn."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parents[1]
TOP, ENTRY, ICON = "CMakeLists.txt", "Resources/Cephalo.json", "Resources/Cephalo.png"


def release(folder):
    command = [sys.executable, ROOT / "Scripts" / "release.py", folder]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def broken_by(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "Scripts")
    return importlib.import_module("index_rules").broken_by


@pytest.fixture
def tree(tmp_path, broken_by):
    """Only the files that the rules read."""
    named = [ROOT / name for name in (TOP, ENTRY, ICON, "LICENSE", "docs/workspace.png")]
    for path in [*named, *ROOT.glob(f"*/{TOP}")]:
        copy = tmp_path / path.relative_to(ROOT)
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(path, copy)
    assert broken_by(tmp_path) == []
    return tmp_path


def test_the_tree_has_the_product_without_history_or_tests_and_replaces_nothing(tmp_path):
    done = release(tmp_path / "tree")
    assert done.returncode == 0, done.stderr
    names = {path.name for path in (tmp_path / "tree").iterdir()}
    assert not names & {".git", ".ci", ".github", "Testing", "Benchmarks"}
    assert names >= {"README.md", "LICENSE", "NOTICE", "pyproject.toml", "docs", "CephCommon"}
    assert (tmp_path / "tree/cephalo/data/model/model.onnx").stat().st_size > 1e6
    again = release(tmp_path / "tree")
    assert again.returncode == 2 and "exists" in again.stderr


@pytest.mark.parametrize(
    ("name", "old", "new", "rule"),
    [
        (TOP, "Orthodontics", "Cephalometry", "category"),
        (ENTRY, "Orthodontics", "Cephalometry", "category"),
        (TOP, '"NA"', '"PyTorch"', "dependencies"),
        (ENTRY, "[]", '["PyTorch"]', "dependencies"),
        (TOP, 'ICONURL "https://', 'ICONURL "', "icon"),
        (TOP, "SCREENSHOTURLS", "PICTURES", "screenshot"),
        (TOP, "/LICENSE", "/NOTICE", "licence"),
        (TOP, "project(Cephalo)", "project(Other)", "project"),
        (ENTRY, "SlicerCephalo", "Cephalo", "scm_url"),
        (ENTRY, "$schema", "schema", "$schema"),
        (ENTRY, "{", "", "not JSON"),
    ],
)
def test_a_wrong_setting_breaks_its_rule(tree, broken_by, name, old, new, rule):
    (tree / name).write_text((tree / name).read_text().replace(old, new))
    (message,) = broken_by(tree)
    assert rule in message


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("LICENSE", "licence"),
        (ICON, "icon"),
        ("docs/workspace.png", "screenshot"),
        (f"CephDRR/{TOP}", "CephDRR"),
        (ENTRY, ENTRY),
    ],
)
def test_a_lost_file_breaks_its_rule(tree, broken_by, name, rule):
    (tree / name).unlink()
    (message,) = broken_by(tree)
    assert rule in message


@pytest.mark.parametrize(("pixels", "kind"), [(64, "PNG"), (128, "BMP")])
def test_an_icon_of_another_size_or_kind_is_refused(tree, broken_by, pixels, kind):
    Image.new("RGB", (pixels, pixels)).save(tree / ICON, kind)
    (message,) = broken_by(tree)
    assert "icon" in message


def test_the_size_counts_gits_copy_of_each_file(tree, broken_by):
    (tree / "weights").touch()
    os.truncate(tree / "weights", 45 * 2**20)
    assert broken_by(tree) == []
    os.truncate(tree / "weights", 51 * 2**20)
    (message,) = broken_by(tree)
    assert "size" in message
