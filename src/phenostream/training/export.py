"""A torch network as ONNX, in float and in int8."""

import io
import logging
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import nn

WEIGHTS = "weights.safetensors"


def to_onnx(network: nn.Module, planes: int, outputs: list[str]) -> bytes:
    file = io.BytesIO()
    sizes = {"images": {0: "batch", 2: "height", 3: "width"}} | {name: {0: "batch"} for name in outputs}
    with warnings.catch_warnings(action="ignore"):
        example = (torch.zeros(1, planes, 128, 128),)
        # The tracing exporter takes under a second, where the newer one takes many of the user's.
        torch.onnx.export(
            network.cpu().eval(),
            example,
            file,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=outputs,
            dynamic_axes=sizes,
            opset_version=17,
            dynamo=False,
        )
    return file.getvalue()


def to_int8(graph: bytes, samples: Iterable[np.ndarray]) -> bytes:
    """The last layer stays in float: its one output range would have to serve logits and box sizes alike."""
    import onnx
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):
        waiting = iter(samples)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(({"images": images} for images in self.waiting), None)

    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            (path := Path(folder, "model.onnx")).write_bytes(graph)
            quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
            nodes = onnx.load(path).graph.node
            last = max(index for index, node in enumerate(nodes) if node.op_type == "Conv")
            quantization.quantize_static(
                path,
                path,
                Samples(),
                per_channel=True,
                reduce_range=True,  # Or products overflow on processors without VNNI.
                activation_type=quantization.QuantType.QUInt8,
                nodes_to_exclude=[node.name for node in nodes[last:]],
            )
            return path.read_bytes()
    finally:
        logging.disable(logging.NOTSET)


def weights_file(network: nn.Module) -> bytes:
    return safetensors.torch.save({name: value.cpu().contiguous() for name, value in network.state_dict().items()})
