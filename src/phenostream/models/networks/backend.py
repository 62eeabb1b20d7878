"""The torch back end. On CUDA it uses half precision, pinned memory, and CUDA graphs for shapes that come again."""

import copy
import os
import signal
from dataclasses import dataclass

import numpy as np
import safetensors.torch
import torch
from cachetools import LRUCache
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from phenostream.data.channels import COLOURS
from phenostream.data.errors import InputError
from phenostream.models.bundle import Model
from phenostream.models.network import WEIGHTS, BackendDown

MOST_GRAPHS = 24
_BatchShape = tuple[tuple[int, ...], torch.dtype]


def check_device(device: str) -> None:
    """Raise `InputError` if `cuda` is asked for and torch finds no GPU."""
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: no usable GPU was found")


def build(model: Model) -> nn.Module:
    """The network that the manifest describes, with the model's weights: on the CPU, frozen and in eval mode."""
    if WEIGHTS not in model.files:
        raise InputError("this model has no weights for torch; run it with ONNX Runtime")
    network = _architecture(model)
    network.load_state_dict(safetensors.torch.load(model.files[WEIGHTS]))
    return network.eval().requires_grad_(False)


def _architecture(model: Model) -> nn.Module:
    from phenostream.models.networks import cells, detector, patches

    manifest = model.manifest
    channels = len(manifest["channels"])
    is_colour = manifest["channels"] == COLOURS
    if model.task == "detector":
        planes = channels * (2 if manifest["with_brightness"] else 1)
        return detector.Network(planes, len(manifest["classes"]), manifest["network"]["width"])
    if model.task != "classifier":
        return cells.build(manifest["network"], channels, manifest["size"])
    if manifest["recipe"] == "paper":
        return patches.Vgg(channels, is_colour)
    return patches.Dino(manifest["size"], is_colour, manifest["network"]["blocks"])


def load(model: Model, device: str) -> "TorchNetwork":
    """The model's network as a function on NumPy arrays, which runs on `cpu` or `cuda`."""
    return TorchNetwork(build(model), device)


@dataclass(frozen=True)
class _CapturedGraph:
    """A CUDA graph, with the tensors that each replay reads and writes."""

    graph: torch.cuda.CUDAGraph
    images: Tensor
    outputs: list[Tensor]


class TorchNetwork:
    """For one thread at a time. Pixels go to the device in their own type, and are converted there.

    `half` asks for half precision, which is the default on CUDA. `graphs` allows CUDA graphs.
    """

    def __init__(self, network: nn.Module, device: str, half: bool | None = None, graphs: bool = True) -> None:
        self._device = device
        self._half = device == "cuda" if half is None else half
        network = copy.deepcopy(network).eval()
        _fuse_batch_norms(network)
        if self._half:
            for layer in network.modules():
                if isinstance(layer, nn.Conv2d | nn.Linear):
                    layer.half()
        self._network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._uses_graphs = graphs
        self._graphs: LRUCache[_BatchShape, _CapturedGraph] = LRUCache(MOST_GRAPHS)
        self._seen: LRUCache[_BatchShape, bool] = LRUCache(8 * MOST_GRAPHS)

    def forward(self, images: Tensor) -> list[Tensor]:
        """The outputs in float32 for a batch that is already on the device, where they stay."""
        with torch.no_grad(), torch.autocast(self._device, torch.float16, enabled=self._half, cache_enabled=False):
            outputs = self._network(images.float())
        if not isinstance(outputs, tuple):
            outputs = (outputs,)
        return [output.float().contiguous() for output in outputs]

    def __call__(self, images: np.ndarray) -> list[np.ndarray]:
        if self._device == "cpu":
            outputs = self.forward(torch.from_numpy(images.astype(np.float32)))
            return [output.numpy() for output in outputs]
        try:
            return self._on_the_gpu(images)
        except torch.AcceleratorError as error:  # The context is spoilt for good, and only a new process gets another.
            os.kill(os.getpid(), signal.SIGTERM)
            raise BackendDown(f"the GPU failed ({error})") from error

    def _on_the_gpu(self, images: np.ndarray) -> list[np.ndarray]:
        pinned = torch.empty(images.shape, dtype=getattr(torch, images.dtype.name), pin_memory=True)
        np.copyto(pinned.numpy(), images)
        captured = self._graph_for(pinned)
        if captured:
            captured.images[: len(images)].copy_(pinned, non_blocking=True)
            captured.graph.replay()
            outputs = [output[: len(images)] for output in captured.outputs]
        else:
            outputs = self.forward(pinned.to("cuda", non_blocking=True))
        results = [output.to("cpu", non_blocking=True) for output in outputs]
        torch.cuda.current_stream().synchronize()
        return [result.numpy() for result in results]

    def _graph_for(self, images: Tensor) -> _CapturedGraph | None:
        """Batches are rounded up to a power of two. A shape that comes only once is not worth capturing."""
        batch_size = 1 << (len(images) - 1).bit_length()
        shape = (batch_size, *images.shape[1:])
        key = (shape, images.dtype)
        if key not in self._graphs:
            if key not in self._seen or not self._uses_graphs:
                self._seen[key] = True
                return None
            self._graphs[key] = self._capture(shape, images.dtype)
        return self._graphs[key]

    def _capture(self, shape: tuple[int, ...], dtype: torch.dtype) -> _CapturedGraph:
        images = torch.zeros(shape, device="cuda").to(dtype)
        graph = torch.cuda.CUDAGraph()
        self.forward(images)  # A capture needs a warm-up run.
        # One pool serves all the graphs, since each one's outputs are copied out before the next runs.
        pool = next((captured.graph.pool() for captured in self._graphs.values()), None)
        with torch.cuda.graph(graph, pool, capture_error_mode="thread_local"):
            outputs = self.forward(images)
        return _CapturedGraph(graph, images, outputs)


def _fuse_batch_norms(network: nn.Module) -> None:
    """Fold each batch normalisation into the convolution before it, in place."""
    sequences = [module for module in network.modules() if isinstance(module, nn.Sequential)]
    for layers in sequences:
        for index in range(len(layers) - 1):
            first, second = layers[index], layers[index + 1]
            if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                layers[index] = fuse_conv_bn_eval(first, second)
                layers[index + 1] = nn.Identity()
