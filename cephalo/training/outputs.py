"""List the files that train, export and evaluate write, with what tells them from others'."""

import zipfile
import zlib
from pathlib import Path

from PIL import Image

from cephalo.detection.model import sha256
from cephalo.io.files import staged
from cephalo.storage.overwriting import check_files
from cephalo.storage.own_files import Mark, is_own, json_with, table_with
from cephalo.training.extra import BEST, LAST

_SCORES = json_with("model", "worst_films", "warnings")
_HISTORY = table_with("step,loss,error_mm")
_SHEET_WIDTH = 1800


def _is_checkpoint(path: Path) -> bool:
    """Look for our keys in the index of torch's archive, which needs no torch and runs no code."""
    try:
        with zipfile.ZipFile(path) as archive:
            name = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
            with archive.open(name) as stream:
                index = stream.read(2**20)
    except (OSError, zipfile.BadZipFile, zlib.error, StopIteration):
        return False
    return b"format_version" in index and b"recipe" in index


def _is_curve(path: Path) -> bool:
    return is_own(path, "Matplotlib") and is_own(path.with_name("history.csv"), _HISTORY)


def _is_exported_network(path: Path) -> bool:
    return is_own(path.with_suffix(".json"), sha256(path.read_bytes()))


def _is_sheet(path: Path) -> bool:
    with Image.open(path) as image:
        return image.width == _SHEET_WIDTH and is_own(path.with_name("scores.json"), _SCORES)


RUN: dict[str, Mark] = {
    LAST: _is_checkpoint,
    BEST: _is_checkpoint,
    "history.csv": _HISTORY,
    "curve.png": _is_curve,
}
EXPORT: dict[str, Mark] = {
    "model.json": json_with("format_version", "sha256", "training"),
    "model.onnx": _is_exported_network,
}
EVALUATION: dict[str, Mark] = {
    "scores.json": _SCORES,
    "errors.csv": table_with("image,device,landmark,x,y,reference_x,"),
    "worst.png": _is_sheet,
}


def make_room_for_run(run: Path, overwrite: bool) -> None:
    """Refuse a run's folder, or clear it of any file that would be mistaken for a checkpoint."""
    check_files(run, RUN, overwrite)
    present = [name for name in (LAST, BEST) if (run / name).is_file()]
    if others := [name for name in present if not _is_checkpoint(run / name)]:
        with staged(run, remove=others):
            pass
