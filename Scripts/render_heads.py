"""Make model-labelled training cases of head CTs, as CBCT units and as dry skulls would look."""

import argparse
from pathlib import Path

import numpy as np

from cephalo.classification.classifier import load_classifier
from cephalo.core.images import Volume
from cephalo.core.view import View
from cephalo.io.scans import read_image
from cephalo.pipeline import case_from_scan
from cephalo.storage.folder import write_case
from cephalo.training.loading import load_model
from cephalo.training.renderings import worse_renderings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--model", type=Path, help="the model that labels them")
    parser.add_argument("--count", type=int, default=16, help="renderings of each scan")
    options = parser.parse_args()
    model, rng = load_model(options.model), np.random.default_rng(0)
    for number, path in enumerate(options.scans):
        volume = read_image(path)
        if not isinstance(volume, Volume):
            parser.error(f"{path} is a radiograph; give a scan")
        clean = case_from_scan(volume, View(), model, load_classifier(), lateral_only=True)
        cases = worse_renderings(volume, clean, options.count, rng)
        for index, case in enumerate(cases):
            write_case(case, options.output / "train" / f"head{number}-{index:02}")


if __name__ == "__main__":
    main()
