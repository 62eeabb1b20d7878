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

URL, TOKEN = "PHENOSTREAM_TORCHSERVE_URL", "PHENOSTREAM_TORCHSERVE_TOKEN"
MODEL_FILE = "model.phenostream"
_HANDLER = "from phenostream import torchserve_handler as handle  # noqa: F401\n"


def served_name(model: Model) -> str:
    """From the digest, so that a stage can never get another model's answers."""
    return f"phenostream-{model.digest[:24]}"


def write_archive(model: Model, folder: Path) -> Path:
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
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(path := folder / f"{served_name(model)}.mar", "w", zipfile.ZIP_DEFLATED) as file:
            file.writestr("MAR-INF/MANIFEST.json", json.dumps(manifest))
            file.writestr("entry.py", _HANDLER)
            file.writestr(MODEL_FILE, model.to_bytes())
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
    return path


def remote_network(model: Model) -> Network:
    import urllib3

    if not (url := os.environ.get(URL)):
        raise InputError(f"the torchserve back end needs {URL}")
    pool = urllib3.PoolManager(retries=False, timeout=120, ca_certs=os.environ.get("PHENOSTREAM_CA_FILE") or None)
    headers = {"Content-Type": "application/octet-stream"}
    headers |= {"Authorization": f"Bearer {os.environ[TOKEN]}"} if os.environ.get(TOKEN) else {}

    def run(images: np.ndarray) -> list[np.ndarray]:
        address = f"{url.rstrip('/')}/predictions/{served_name(model)}"
        try:
            response = pool.request("POST", address, body=archive.pack({}, {"images": images}), headers=headers)
        except urllib3.exceptions.HTTPError as error:
            raise BackendDown(f"TorchServe cannot be reached ({type(error).__name__})") from error
        if response.status == 404:
            raise InputError(f"TorchServe does not serve {served_name(model)}; see `phenostream export torchserve`")
        if response.status != 200:
            kind = BackendDown if response.status in (400, 401, 502, 503, 504) else RuntimeError
            raise kind(f"TorchServe answered {response.status}: {response.data[:200].decode(errors='replace')}")
        outputs = archive.unpack(response.data)[1]
        return [outputs[str(index)] for index in range(len(outputs))]

    return run
