"""What TorchServe calls."""

from functools import cache
from pathlib import Path
from typing import Any

import torch

from phenostream.data import archive
from phenostream.models.bundle import Model
from phenostream.models.network import Network
from phenostream.models.networks.backend import load
from phenostream.models.torchserve import MODEL_FILE


@cache
def _network(folder: str, gpu: int | None) -> Network:
    if gpu is not None:
        torch.cuda.set_device(gpu)
    return load(Model.from_bytes(Path(folder, MODEL_FILE).read_bytes()), "cpu" if gpu is None else "cuda")


def torchserve_handler(requests: list[dict[str, Any]] | None, context: Any) -> list[bytes] | None:
    """It is first called with no requests, to load the model."""
    network = _network(context.system_properties["model_dir"], context.system_properties.get("gpu_id"))
    if requests is None:
        return None
    batches = (archive.unpack(bytes(request["body"]))[1]["images"] for request in requests)
    return [archive.pack({}, {str(index): each for index, each in enumerate(network(images))}) for images in batches]
