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
    model = Model.from_bytes(Path(folder, MODEL_FILE).read_bytes())
    return load(model, "cpu" if gpu is None else "cuda")


def torchserve_handler(requests: list[dict[str, Any]] | None, context: Any) -> list[bytes] | None:
    """Answer each request, an archive that holds `images`, with an archive of the outputs, named by their numbers.

    TorchServe first calls it with no requests, to load the model. `context` is TorchServe's `Context`.
    """
    properties = context.system_properties
    network = _network(properties["model_dir"], properties.get("gpu_id"))
    if requests is None:
        return None
    replies = []
    for request in requests:
        _, arrays = archive.unpack(bytes(request["body"]))
        outputs = network(arrays["images"])
        replies.append(archive.pack({}, {str(index): output for index, output in enumerate(outputs)}))
    return replies
