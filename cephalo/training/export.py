"""A checkpoint to a model folder: ONNX weights and their card."""

import hashlib
import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from cephalo.anatomy import SYMBOLS
from cephalo.detection import model
from cephalo.files import staged, write_json
from cephalo.training import aariz
from cephalo.training.loop import read_checkpoint
from cephalo.training.network import BACKBONE, PATCH, HeatmapViT
from cephalo.training.recipe import Recipe

_CROP_RADII = 3.4


def export(checkpoint: Path, folder: Path) -> None:
    state = read_checkpoint(checkpoint)
    recipe = Recipe(**state["recipe"])
    network = HeatmapViT(recipe.depth)
    network.load_state_dict(state["network"])
    graph = _to_onnx(network.eval(), recipe.size)
    _store_as_half(graph.graph)
    weights = graph.SerializeToString()
    card = {
        "format_version": model.FORMAT_VERSION,
        "name": f"cephalo-vit-s16x{recipe.depth}",
        "sha256": hashlib.sha256(weights).hexdigest(),
        "landmarks": list(SYMBOLS),
        "size": recipe.size,
        "search_size": recipe.search_size,
        "crop_radii": _CROP_RADII,
        "normalisation": model.NORMALISATION,
        "decoding": model.DECODING,
        "target_sigma": recipe.target_sigma,
        "training": {
            "data": aariz.CREDIT,
            "films": state["films"],
            "start": f"{BACKBONE} (Apache-2.0)" if recipe.pretrained else "random",
            "steps_done": state["step"],
            "recipe": state["recipe"],
        },
        "template": dict(zip(SYMBOLS, np.round(state["template"], 4).tolist(), strict=True)),
    }
    with staged(folder, last="model.json") as scratch:
        (scratch / "model.onnx").write_bytes(weights)
        write_json(scratch / "model.json", card)


def _to_onnx(network: HeatmapViT, size: int) -> onnx.ModelProto:
    height, width = (PATCH * torch.export.Dim(name, min=2, max=64) for name in ("rows", "columns"))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (torch.zeros(1, 1, size, size),),
            input_names=["image"],
            output_names=["logits"],
            dynamic_shapes=({2: height, 3: width},),
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    proto: onnx.ModelProto = program.model_proto
    # The exporter's notes hold stack traces, with the paths of the machine that it ran on.
    graph = proto.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    return proto


def _store_as_half(graph: onnx.GraphProto) -> None:
    """Halve the file. The runtime widens the weights once, on loading, and computes in 32 bits."""
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and np.prod(tensor.dims) > 4096:
            name, half = tensor.name, numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(half, f"{name}.half"))
            widen = helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, widen)
