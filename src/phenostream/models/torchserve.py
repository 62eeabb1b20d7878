"""TorchServe: a model as an archive for it, and sending tensors to it."""

import json
import os
import zipfile
from pathlib import Path

import numpy as np

from phenostream import __version__
from phenostream.data import archive
from phenostream.data.errors import InputError
from phenostream.models.bundle import Model
from phenostream.models.network import WEIGHTS, BackendDown, Network

URL = "PHENOSTREAM_TORCHSERVE_URL"
TOKEN = "PHENOSTREAM_TORCHSERVE_TOKEN"
MODEL_FILE = "model.phenostream"
_HANDLER = "from phenostream import torchserve_handler as handle  # noqa: F401\n"
_TIMEOUT_SECONDS = 120
_STATUSES_WORTH_RETRYING = (400, 401, 502, 503, 504)


def served_name(model: Model) -> str:
    """The name on TorchServe. It comes from the digest, so that a stage can never get another model's answers."""
    return f"phenostream-{model.digest[:24]}"


def write_archive(model: Model, folder: Path) -> Path:
    """Write a `.mar` file for TorchServe's model store, and return its path. The server needs Phenostream installed."""
    if WEIGHTS not in model.files:
        raise InputError("this model has no weights for torch")
    described = {
        "modelName": served_name(model),
        "modelVersion": "1",
        "serializedFile": MODEL_FILE,
        "handler": "entry.py",
    }
    manifest = {
        "runtime": "python",
        "model": described,
        "archiverVersion": "0.12.0",
        "description": f"Phenostream {__version__}",
    }
    path = folder / f"{served_name(model)}.mar"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
            file.writestr("MAR-INF/MANIFEST.json", json.dumps(manifest))
            file.writestr("entry.py", _HANDLER)
            file.writestr(MODEL_FILE, model.to_bytes())
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
    return path


def remote_network(model: Model) -> Network:
    """The model's network on the TorchServe that the environment names. A call raises `BackendDown` if that is down."""
    import urllib3

    url = os.environ.get(URL)
    if not url:
        raise InputError(f"the torchserve back end needs {URL}")
    address = f"{url.rstrip('/')}/predictions/{served_name(model)}"
    ca_file = os.environ.get("PHENOSTREAM_CA_FILE") or None
    pool = urllib3.PoolManager(retries=False, timeout=_TIMEOUT_SECONDS, ca_certs=ca_file)
    headers = {"Content-Type": "application/octet-stream"}
    token = os.environ.get(TOKEN)
    if token:
        headers["Authorization"] = f"Bearer {token}"

    def run(images: np.ndarray) -> list[np.ndarray]:
        body = archive.pack({}, {"images": images})
        try:
            response = pool.request("POST", address, body=body, headers=headers)
        except urllib3.exceptions.HTTPError as error:
            raise BackendDown(f"TorchServe cannot be reached ({type(error).__name__})") from error
        if response.status == 404:
            raise InputError(f"TorchServe does not serve {served_name(model)}; see `phenostream export torchserve`")
        if response.status != 200:
            error_type = BackendDown if response.status in _STATUSES_WORTH_RETRYING else RuntimeError
            reason = response.data[:200].decode(errors="replace")
            raise error_type(f"TorchServe answered {response.status}: {reason}")
        _, outputs = archive.unpack(response.data)
        return [outputs[str(index)] for index in range(len(outputs))]

    return run
