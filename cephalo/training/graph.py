"""A torch network as an ONNX graph."""

import logging
import warnings

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from cephalo.training.network import Network
from cephalo.training.recipe import PATCH

HALF = ".half"


def to_onnx(network: Network, size: int) -> onnx.ModelProto:
    """Not optimised: ONNX Runtime does that on loading, and the weights keep their names."""
    height, width = (PATCH * torch.export.Dim(name, min=2, max=64) for name in ("rows", "columns"))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            (torch.zeros(1, network.vit.patch_embed.proj.in_channels, size, size),),
            input_names=["image"],
            output_names=["logits"],
            dynamic_shapes=({2: height, 3: width},),
            opset_version=18,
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


def halved(proto: onnx.ModelProto) -> onnx.ModelProto:
    """Half the file. The runtime widens the weights once, on loading, and computes in 32 bits."""
    small = onnx.ModelProto()
    small.CopyFrom(proto)
    for tensor in small.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and np.prod(tensor.dims) > 4096:
            name, half = tensor.name, numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(half, name + HALF))
            widen = helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            small.graph.node.insert(0, widen)
    return small
