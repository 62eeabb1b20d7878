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
_INT8_WEIGHTS = {"per_channel": True, "reduce_range": True}
_TRACED_SIDE = 128


def to_onnx(network: nn.Module, shape: int | tuple[int, ...], outputs: list[str]) -> bytes:
    """The graph, with one input called `images` and any batch size. This leaves `network` on the CPU, in eval mode.

    `shape` is that of one input, or just the number of planes for images of any size.
    """
    dynamic_axes = {name: {0: "batch"} for name in ("images", *outputs)}
    if isinstance(shape, int):
        dynamic_axes["images"] = {0: "batch", 2: "height", 3: "width"}
        shape = (shape, _TRACED_SIDE, _TRACED_SIDE)
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        example = (torch.rand(1, *shape),)
        # The tracing exporter takes under a second, where the newer one takes many.
        torch.onnx.export(
            network.cpu().eval(),
            example,
            file,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=outputs,
            dynamic_axes=dynamic_axes,
            opset_version=17,
            dynamo=False,
        )
    return file.getvalue()


def to_int8(graph: bytes, samples: Iterable[np.ndarray]) -> bytes:
    """Quantise a convolutional network statically, with ranges from `samples`, which are batches of typical inputs.

    The last layer stays in float: its one output range would have to serve logits and box sizes alike.
    """
    import onnx
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):
        batches = iter(samples)

        def get_next(self) -> dict[str, np.ndarray] | None:
            images = next(self.batches, None)
            return None if images is None else {"images": images}

    def quantise(path: Path) -> None:
        quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
        nodes = onnx.load(path).graph.node
        last_convolution = max(index for index, node in enumerate(nodes) if node.op_type == "Conv")
        quantization.quantize_static(
            path,
            path,
            Samples(),
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=[node.name for node in nodes[last_convolution:]],
            **_INT8_WEIGHTS,
        )

    return _rewritten(graph, quantise)


def with_int8_products(graph: bytes) -> bytes:
    """Quantise the matrix products dynamically. Run the result on one input at a time.

    This is for a transformer, whose ranges differ too much between inputs to be fixed.
    """
    from onnxruntime.quantization import quantize_dynamic

    def quantise(path: Path) -> None:
        quantize_dynamic(path, path, op_types_to_quantize=["MatMul"], **_INT8_WEIGHTS)

    return _rewritten(graph, quantise)


def _rewritten(graph: bytes, rewrite: Callable[[Path], None]) -> bytes:
    """ONNX Runtime's quantisers work on files, and log advice that the user cannot act on."""
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            path = Path(folder, "model.onnx")
            path.write_bytes(graph)
            rewrite(path)
            return path.read_bytes()
    finally:
        logging.disable(logging.NOTSET)


def weights_file(network: nn.Module, precision: torch.dtype = torch.float32) -> bytes:
    """The state dict in the safetensors format, with its floating-point tensors in `precision`."""
    state = {}
    for name, tensor in network.state_dict().items():
        if tensor.is_floating_point():
            tensor = tensor.to(precision)
        state[name] = tensor.cpu().contiguous()
    return safetensors.torch.save(state)
