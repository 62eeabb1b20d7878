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

from phenostream.data.errors import InputError
from phenostream.models.bundle import Model
from phenostream.models.network import WEIGHTS, BackendDown

MOST_GRAPHS = 24


def check_device(device: str) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: no usable GPU was found")


def build(model: Model) -> nn.Module:
    from phenostream.models.networks import cells, detector, patches

    if WEIGHTS not in model.files:
        raise InputError("this model has no weights for torch; run it with ONNX Runtime")
    facts, network = model.manifest, nn.Module()
    channels, colour = len(facts["channels"]), facts["channels"] == ["Red", "Green", "Blue"]
    if model.task == "detector":
        planes = channels * (1 + facts["with_brightness"])
        network = detector.Network(planes, len(facts["classes"]), facts["network"]["width"])
    elif model.task != "classifier":
        network = cells.build(facts["network"], channels, facts["size"])
    elif facts["recipe"] == "paper":
        network = patches.Vgg(channels, colour)
    else:
        network = patches.Dino(facts["size"], colour, facts["network"]["blocks"])
    network.load_state_dict(safetensors.torch.load(model.files[WEIGHTS]))
    return network.eval().requires_grad_(False)


def load(model: Model, device: str) -> "TorchNetwork":
    return TorchNetwork(build(model), device)


@dataclass(frozen=True)
class _Recorded:
    graph: torch.cuda.CUDAGraph
    given: Tensor
    outputs: list[Tensor]


class TorchNetwork:
    """For one thread at a time. Pixels go to the device in their own type, and are converted there."""

    def __init__(self, network: nn.Module, device: str, half: bool | None = None, graphs: bool = True) -> None:
        self._device, self._half = device, device == "cuda" if half is None else half
        network = _fused(copy.deepcopy(network).eval())
        for layer in network.modules() if self._half else ():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                layer.half()
        self._network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._graphs: LRUCache[tuple, _Recorded] = LRUCache(MOST_GRAPHS)
        self._seen: LRUCache[tuple, bool] = LRUCache(8 * MOST_GRAPHS)
        self._records = graphs

    def forward(self, images: Tensor) -> list[Tensor]:
        with torch.no_grad(), torch.autocast(self._device, torch.float16, enabled=self._half, cache_enabled=False):
            outputs = self._network(images.float())
        return [each.float().contiguous() for each in (outputs if isinstance(outputs, tuple) else [outputs])]

    def __call__(self, images: np.ndarray) -> list[np.ndarray]:
        if self._device == "cpu":
            return [each.numpy() for each in self.forward(torch.from_numpy(images.astype(np.float32)))]
        try:
            return self._on_the_gpu(images)
        except torch.AcceleratorError as error:  # The context is spoilt for good, and only a new process gets another.
            os.kill(os.getpid(), signal.SIGTERM)
            raise BackendDown(f"the GPU failed ({error})") from error

    def _on_the_gpu(self, images: np.ndarray) -> list[np.ndarray]:
        staged = torch.empty(images.shape, dtype=getattr(torch, images.dtype.name), pin_memory=True)
        np.copyto(staged.numpy(), images)
        if recorded := self._recorded(staged):
            recorded.given[: len(images)].copy_(staged, non_blocking=True)
            recorded.graph.replay()
            outputs = [each[: len(images)] for each in recorded.outputs]
        else:
            outputs = self.forward(staged.to("cuda", non_blocking=True))
        results = [each.to("cpu", non_blocking=True) for each in outputs]
        torch.cuda.current_stream().synchronize()
        return [each.numpy() for each in results]

    def _recorded(self, staged: Tensor) -> _Recorded | None:
        """Batches are rounded up to a power of two. A shape that comes only once is not worth recording."""
        key = (1 << (len(staged) - 1).bit_length(), *staged.shape[1:]), staged.dtype
        if key not in self._graphs and (key not in self._seen or not self._records):
            self._seen[key] = True
            return None
        if key not in self._graphs:
            given, graph = torch.zeros(key[0], device="cuda").to(staged.dtype), torch.cuda.CUDAGraph()
            self.forward(given)
            # One pool serves all the graphs, since each one's outputs are copied out before the next runs.
            pool = next((each.graph.pool() for each in self._graphs.values()), None)
            with torch.cuda.graph(graph, pool, capture_error_mode="thread_local"):
                outputs = self.forward(given)
            self._graphs[key] = _Recorded(graph, given, outputs)
        return self._graphs[key]


def _fused(network: nn.Module) -> nn.Module:
    """Each batch normalisation is folded into the convolution before it."""
    for parent in [each for each in network.modules() if isinstance(each, nn.Sequential)]:
        for index in range(len(parent) - 1):
            first, second = parent[index], parent[index + 1]
            if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                parent[index], parent[index + 1] = fuse_conv_bn_eval(first, second), nn.Identity()
    return network
