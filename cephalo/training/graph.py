"""Convert a torch network to an ONNX graph, and store its weights in fewer bits."""

import logging
import warnings

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from cephalo.core.shapes import Array
from cephalo.training.network import Network
from cephalo.training.recipe import PATCH

_HALF, _WHOLE, _STEP = ".half", ".whole", ".step"
"""These end the names of weights in 16 bits, of those in 8 bits, and of the latter's steps."""
_FLOAT = onnx.TensorProto.FLOAT
_FEW_WEIGHTS = 4096


def to_onnx(network: Network, size: int) -> onnx.ModelProto:
    """Export a network without optimising it, so that its weights keep their names."""
    height, width = (PATCH * torch.export.Dim(name, min=2, max=64) for name in ("rows", "columns"))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            (torch.zeros(1, network.vit.patch_embed.proj.in_channels, size, size),),
            input_names=["image"],
            output_names=["logits"],
            dynamic_shapes=({2: height, 3: width},),
            opset_version=20,
            dynamo=True,
            optimize=False,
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


def with_weights_in(bits: int, proto: onnx.ModelProto) -> onnx.ModelProto:
    """Copy a graph with its large weights stored in 8, 16 or 32 bits.

    The runtime widens them once, on loading, so every processor computes the same in 32 bits.
    Only the transformer's matrices are ever stored in 8, with a step of its own for each row.
    """
    small = onnx.ModelProto()
    small.CopyFrom(proto)
    graph = small.graph
    for tensor in list(graph.initializer):
        if bits == 32 or tensor.data_type != _FLOAT or np.prod(tensor.dims) <= _FEW_WEIGHTS:
            continue
        name, weights = tensor.name, numpy_helper.to_array(tensor)
        if bits == 8 and weights.ndim == 2:
            step = np.abs(weights).max(axis=1, keepdims=True).clip(1e-12) / 127
            whole = np.round(weights / step).astype(np.int8)
            tensor.CopyFrom(numpy_helper.from_array(whole, name + _WHOLE))
            graph.initializer.append(numpy_helper.from_array(step, name + _STEP))
            widened = name + ".widened"
            graph.node.insert(0, helper.make_node("Mul", [widened, name + _STEP], [name]))
        else:
            tensor.CopyFrom(numpy_helper.from_array(weights.astype(np.float16), name + _HALF))
            widened = name
        graph.node.insert(0, helper.make_node("Cast", [tensor.name], [widened], to=_FLOAT))
    return small


def stored_weights(proto: onnx.ModelProto) -> dict[str, Array]:
    """Read a graph's weights by their names in torch, however they are stored."""
    weights = {
        tensor.name.removesuffix(_HALF): numpy_helper.to_array(tensor)
        for tensor in proto.graph.initializer
    }
    for name in [name.removesuffix(_WHOLE) for name in weights if name.endswith(_WHOLE)]:
        weights[name] = weights[name + _WHOLE] * weights[name + _STEP]
    return weights
