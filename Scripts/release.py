"""Write the release tree into a new folder, and check it against Slicer's extension index.

python Scripts/release.py FOLDER

The tree is the last commit without its history, and without what .gitattributes marks as
export-ignore: the tests, the benchmarks and CI.
"""

import argparse
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import index_rules

ROOT = Path(__file__).resolve().parents[1]


def write_tree(clone: Path, tree: Path) -> None:
    """Write the files of a clone's last commit into a folder."""
    with tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch, "tree.zip")
        subprocess.run(["git", "archive", "-0", "--output", archive, "HEAD"], cwd=clone, check=True)
        with zipfile.ZipFile(archive) as files:
            files.extractall(tree)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="where the tree goes; it must not exist yet")
    tree = parser.parse_args().folder
    if tree.exists():
        parser.error(f"{tree} exists; name a new folder")
    if not (ROOT / ".git").exists():
        parser.error(f"{ROOT} is no git clone; run this script in one")
    write_tree(ROOT, tree)
    size = index_rules.size_mb(tree)
    print(f"{tree}: about {size:.0f} MB as a clone, of {index_rules.LARGEST_MB} MB at most")
    if index_rules.PLACEHOLDER in (tree / "CMakeLists.txt").read_text("utf-8"):
        print(f"Before you submit it, replace its {index_rules.PLACEHOLDER} addresses.")
    broken = index_rules.broken_by(tree)
    for message in broken:
        print(message, file=sys.stderr)
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
