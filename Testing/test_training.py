"""Training and export, on a small network and the average face."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import read_json, refusal

from cephalo.anatomy import SYMBOLS
from cephalo.detection.dark import decode, squared_distances
from cephalo.detection.model import Model
from cephalo.shapes import mean_shape
from cephalo.training import aariz, augment, loop
from cephalo.training.export import export
from cephalo.training.network import HeatmapViT
from cephalo.training.recipe import Recipe

TINY = Recipe(steps=60, batch=2, depth=1, size=64, search_size=48, pretrained=False)


@pytest.fixture(scope="module")
def dataset(film, tmp_path_factory):
    root = tmp_path_factory.mktemp("aariz")
    (root / "train" / "Cephalograms").mkdir(parents=True)
    shutil.copy(film, root / "train" / "Cephalograms" / "one.png")
    for reader, slip in (("Junior", 1), ("Senior", -1)):
        folder = root / "train/Annotations/Cephalometric Landmarks" / f"{reader} Orthodontists"
        folder.mkdir(parents=True)
        points = [
            {"symbol": symbol.replace("'", "`"), "value": {"x": x + slip, "y": y}}
            for symbol, (x, y) in read_json(film.with_suffix(".json"))["landmarks"].items()
        ]
        (folder / "one.json").write_text(json.dumps({"landmarks": points}))
    return root


@pytest.fixture(scope="module")
def checkpoint(dataset, tmp_path_factory):
    path = tmp_path_factory.mktemp("run") / "last.pt"
    loop.train(dataset, path, TINY)
    return path


def trained(checkpoint):
    network = HeatmapViT(TINY.depth)
    network.load_state_dict(loop.read_checkpoint(checkpoint)["network"])
    return network.eval()


def test_the_reference_is_the_mean_of_both_readers(dataset, film):
    known = read_json(film.with_suffix(".json"))["landmarks"]
    (annotation,) = aariz.read_split(dataset, "train")
    np.testing.assert_allclose(annotation.points, [known[symbol] for symbol in SYMBOLS])


@pytest.mark.parametrize("seed", range(10))
def test_augmented_points_stay_on_their_anatomy(dataset, seed, monkeypatch):
    monkeypatch.setattr(augment, "_shade", lambda patch, *_: patch)
    monkeypatch.setattr(augment, "_alter_teeth", lambda patch, *_: patch)
    ((pixels, points),) = aariz.read_films(dataset, "train", 96)
    row, column = np.indices(pixels.shape)
    spot = 255 * np.exp(-((column - points[0, 0]) ** 2 + (row - points[0, 1]) ** 2) / 18)
    monkeypatch.setattr(augment, "cut", lambda *a, cut=augment.cut: cut(*a[:3], 0.0))
    rng = np.random.default_rng(seed)
    patch, moved = augment.random_view(spot, points, mean_shape(points[None]), 256, False, rng)
    weights = (patch - patch.max() / 10).clip(0)
    centre = (np.indices(patch.shape)[::-1] * weights).sum(axis=(1, 2)) / weights.sum()
    assert centre + 0.5 == pytest.approx((moved[0] + 0.5) * 256, abs=0.15)


def test_the_loss_is_least_at_the_point_and_flat_is_best_out_of_sight():
    def loss(peak, point):
        logits = (
            -squared_distances(np.array([peak]), 32) * 32**2 / 2 if peak else np.zeros((1, 32, 32))
        )
        return loop.heatmap_loss(torch.tensor(logits)[None], torch.tensor([[point]]).double(), 1.0)

    assert loss((0.1, -0.2), (0.1, -0.2)) == pytest.approx(np.log(2 * np.pi * np.e), abs=1e-3)
    assert loss((0.11, -0.2), (0.1, -0.2)) > loss((0.1, -0.2), (0.1, -0.2))
    assert loss(None, (np.nan, np.nan)) == pytest.approx(0) and loss((0, 0), (np.nan, np.nan)) > 1


def test_training_learns_where_the_points_are(dataset, checkpoint):
    films = aariz.read_films(dataset, "train", 26)
    template = np.array(loop.read_checkpoint(checkpoint)["template"])
    image, points = augment.random_view(*films[0], template, 64, False, np.random.default_rng(0))
    logits = trained(checkpoint)(torch.tensor(image)[None, None])[0].detach().numpy()
    assert np.nanmedian(np.linalg.norm(decode(logits, 1.0).points - points, axis=1)) < 0.08


def test_a_stopped_run_ends_with_the_same_weights(dataset, checkpoint, tmp_path, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "_SAVE_EVERY", 25)
        patch.setattr(loop._log, "info", stop)
        loop.train(dataset, tmp_path / "last.pt", TINY)
    assert loop.read_checkpoint(tmp_path / "last.pt")["step"] == 25
    assert (
        refusal(loop.train, dataset, tmp_path / "last.pt", replace(TINY, seed=1)).code
        == "other-run"
    )
    loop.train(dataset, tmp_path / "last.pt", TINY)
    torch.testing.assert_close(
        trained(tmp_path / "last.pt").state_dict(), trained(checkpoint).state_dict()
    )


def test_the_exported_model_agrees_with_torch_at_both_sizes(checkpoint, tmp_path):
    export(checkpoint, tmp_path)
    assert b".py" not in (tmp_path / "model.onnx").read_bytes()[:50_000]
    for size in (48, 64):
        image = np.random.default_rng(0).normal(size=(size, size)).astype(np.float32)
        expected = trained(checkpoint)(torch.tensor(image)[None, None])[0].detach().numpy()
        np.testing.assert_allclose(Model(tmp_path).logits(image), expected, atol=0.02)
