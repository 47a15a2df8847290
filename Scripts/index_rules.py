"""The rules of Slicer's extension index that can be checked on a tree, with no network.

The index itself also opens the addresses, and looks for the topic 3d-slicer-extension.
"""

import json
import re
import struct
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

NAME, CATEGORY, LARGEST_MB, ICON_PIXELS = "Cephalo", "Orthodontics", 100, 128
ENTRY = f"Resources/{NAME}.json"
PLACEHOLDER = "example.org"
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


def broken_by(tree: Path) -> list[str]:
    """Give a sentence for each rule that a tree breaks."""
    if absent := [name for name in ("CMakeLists.txt", ENTRY) if not (tree / name).is_file()]:
        return [f"The tree lacks {name}." for name in absent]
    cmake = (tree / "CMakeLists.txt").read_text("utf-8")
    settings = dict(re.findall(r'^set\(EXTENSION_(\w+) "(.*)"\)', cmake, re.MULTILINE))
    try:
        entry = json.loads((tree / ENTRY).read_text("utf-8"))
    except json.JSONDecodeError as error:
        return [f"{ENTRY} is not JSON: {error}."]
    return [
        *_size(tree),
        *_names(cmake, entry),
        *_category(settings, entry),
        *_dependencies(settings, entry),
        *_icon(tree, settings),
        *_screenshots(tree, settings),
        *_licence(tree, settings),
        *_folders(tree, cmake),
    ]


def size_mb(tree: Path) -> float:
    """Give the most that a clone of one commit takes: the files, and git's own copy of them."""
    return 2 * sum(path.stat().st_size for path in tree.rglob("*") if path.is_file()) / 2**20


def _size(tree: Path) -> Iterator[str]:
    if (size := size_mb(tree)) > LARGEST_MB:
        yield f"A clone's size would be up to {size:.0f} MB, and the index allows {LARGEST_MB}."


def _names(cmake: str, entry: dict[str, Any]) -> Iterator[str]:
    if f"project({NAME})" not in cmake.splitlines():
        yield f"The project in CMakeLists.txt must be called {NAME}, as its entry is."
    address = urlsplit(entry.get("scm_url", ""))
    if address.scheme != "https" or not PurePosixPath(address.path).name.startswith("Slicer"):
        yield "scm_url must be the https address of a repository whose name starts with Slicer."
    if not entry.get("$schema"):
        yield f"{ENTRY} must name its $schema."


def _category(settings: dict[str, str], entry: dict[str, Any]) -> Iterator[str]:
    if {settings.get("CATEGORY"), entry.get("category")} != {CATEGORY}:
        yield f"The category must be {CATEGORY}, in both CMakeLists.txt and {ENTRY}."


def _dependencies(settings: dict[str, str], entry: dict[str, Any]) -> Iterator[str]:
    in_cmake = set(settings.get("DEPENDS", "").replace(";", " ").split()) - {"NA"}
    if in_cmake != set(entry.get("build_dependencies", [])):
        yield f"The dependencies in CMakeLists.txt and in {ENTRY} differ."


def _icon(tree: Path, settings: dict[str, str]) -> Iterator[str]:
    if _picture_size(tree, settings.get("ICONURL", "")) != (ICON_PIXELS, ICON_PIXELS):
        yield f"The icon's address must lead to a PNG in the tree, {ICON_PIXELS} pixels square."


def _screenshots(tree: Path, settings: dict[str, str]) -> Iterator[str]:
    addresses = settings.get("SCREENSHOTURLS", "").split()
    if not addresses or not all(_picture_size(tree, address) for address in addresses):
        yield "There must be a screenshot, and each one's address must lead to a PNG in the tree."


def _licence(tree: Path, settings: dict[str, str]) -> Iterator[str]:
    licence, named = tree / "LICENSE", settings.get("LICENSE_FILE", "")
    if not (licence.is_file() and licence.stat().st_size and named.endswith("/LICENSE")):
        yield "The licence must be in the file LICENSE, and CMakeLists.txt must name that."


def _folders(tree: Path, cmake: str) -> Iterator[str]:
    for folder in re.findall(r"^add_subdirectory\((.+)\)", cmake, re.MULTILINE):
        if not (tree / folder / "CMakeLists.txt").is_file():
            yield f"CMake cannot configure the tree without {folder}/CMakeLists.txt."


def _picture_size(tree: Path, address: str) -> tuple[int, ...] | None:
    """Give the size of the tree's PNG whose folder and name end a web address, if there is one."""
    path = tree.joinpath(*address.split("/")[-2:])
    if not address.startswith("https://") or not path.is_file():
        return None
    content = path.read_bytes()
    return struct.unpack(">II", content[16:24]) if content.startswith(_PNG_SIGNATURE) else None
