"""A torch network as ONNX, in float and in int8."""

import io
import logging
import tempfile
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import nn

# With the full range, products overflow on processors without VNNI.
_WEIGHTS = {"per_channel": True, "reduce_range": True}


def to_onnx(network: nn.Module, shape: int | tuple[int, ...], outputs: list[str]) -> bytes:
    """`shape` is that of one input, or the number of planes in images of any size."""
    file = io.BytesIO()
    sizes = {name: {0: "batch"} for name in ("images", *outputs)}
    if isinstance(shape, int):
        sizes["images"], shape = {0: "batch", 2: "height", 3: "width"}, (shape, 128, 128)
    with warnings.catch_warnings(action="ignore"):
        example = (torch.rand(1, *shape),)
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

    def quantise(path: Path) -> None:
        quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
        nodes = onnx.load(path).graph.node
        last = max(index for index, node in enumerate(nodes) if node.op_type == "Conv")
        quantization.quantize_static(
            path,
            path,
            Samples(),
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=[node.name for node in nodes[last:]],
            **_WEIGHTS,
        )

    return _rewritten(graph, quantise)


def with_int8_products(graph: bytes) -> bytes:
    """For a transformer, whose ranges differ too much between inputs to be fixed. Run it on one input at a time."""
    from onnxruntime.quantization import quantize_dynamic

    return _rewritten(graph, lambda path: quantize_dynamic(path, path, op_types_to_quantize=["MatMul"], **_WEIGHTS))


def _rewritten(graph: bytes, rewrite: Callable[[Path], None]) -> bytes:
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            (path := Path(folder, "model.onnx")).write_bytes(graph)
            rewrite(path)
            return path.read_bytes()
    finally:
        logging.disable(logging.NOTSET)


def weights_file(network: nn.Module, precision: torch.dtype = torch.float32) -> bytes:
    state = {
        name: each.to(precision) if each.is_floating_point() else each for name, each in network.state_dict().items()
    }
    return safetensors.torch.save({name: each.cpu().contiguous() for name, each in state.items()})
