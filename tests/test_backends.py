import json
import os
import shutil
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import httpx
import numpy as np
import pytest
import torch
from cultures import DOTS, cell, micrograph
from facility import until
from lab import as_field, missing, phenostream_command, scene

import phenostream
from phenostream.models.backends import open_model
from phenostream.models.batching import Batcher
from phenostream.models.bundle import built_in, read_model
from phenostream.models.network import BackendDown
from phenostream.models.networks import backend
from phenostream.stages.tiling.crops import upright
from phenostream.stages.tiling.levels import measure_levels, network_input
from phenostream.stages.tiling.patches import cut_patches
from stack.processes import Processes
from stack.stack import free_port


def error(found, wanted):
    """Its root mean square, in standard deviations of the output."""
    return max(np.sqrt(np.mean((one - other) ** 2)) / other.std() for one, other in zip(found, wanted, strict=True))


@pytest.fixture(params=["detector", "classifier", "autoencoder"])
def example(request):
    """A model, an input, and how far its ONNX form, which may be int8, can be from float32."""
    if request.param == "detector":
        pixels = scene()[0][:1]
        return (
            built_in("nuclei"),
            network_input(pixels, measure_levels(pixels, False), 1, (0, 0, 128, 128), False)[None],
            0.1,
        )
    if request.param == "autoencoder":
        crops = np.array([cell(np.random.default_rng(seed)) for seed in range(3)])[:, None]
        return read_model(request.getfixturevalue("autoencoder")), upright(crops, 32), 1e-4
    model = read_model(request.getfixturevalue("textures"))
    return (
        model,
        cut_patches(as_field(np.moveaxis(micrograph([DOTS], side=2), 2, 0)), 64, model.manifest["size"])["pixels"],
        0.1,
    )


def test_onnx_runtime_and_torch_in_full_and_half_precision_agree(example):
    model, images, tolerance = example
    wanted = open_model(model, "torch", "cpu")(images)
    assert error(open_model(model, "onnx", "cpu")(images), wanted) < tolerance
    half = backend.TorchNetwork(backend.build(model), "cuda" if torch.cuda.is_available() else "cpu", half=True)
    for _ in range(3):  # On a GPU the later calls replay a graph.
        assert error(half(images[:1]), [each[:1] for each in wanted]) < 0.01


def test_a_screen_through_the_torch_back_end_finds_the_same_hits(small, monkeypatch):
    wanted = phenostream.screen(**small).wells
    monkeypatch.setenv("PHENOSTREAM_BACKEND", "torch")
    found = phenostream.screen(**small | {"out": small["out"].with_name("torch")}).wells
    assert found["hit"].tolist() == wanted["hit"].tolist()
    assert found["cells"].tolist() == pytest.approx(wanted["cells"].tolist(), abs=1)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
@pytest.mark.parametrize("chosen", ["", "onnx"])
def test_cuda_without_a_gpu_is_an_error(small, chosen):
    arguments = ("detect", small["images"], "--model", "nuclei", "--out", small["out"], "--device", "cuda")
    refused = phenostream_command(*arguments, env=os.environ | {"PHENOSTREAM_BACKEND": chosen})
    assert (refused.returncode, "GPU" in refused.stderr, small["out"].exists()) == (2, True, False)


def test_calls_that_wait_for_the_device_are_joined_and_each_gets_its_own_rows():
    turn, sizes = threading.Lock(), []
    batcher = Batcher(lambda images: [2 * images], turn, sizes.append)
    inputs = [np.full((1 + index % 3, 2 + index % 2), index) for index in range(12)]
    with ThreadPoolExecutor(12) as pool:
        with turn:
            outputs = pool.map(batcher, inputs)
            until(lambda: sum(batch.rows for batch in list(batcher._filling.values())) == 24)
        assert [each.tolist() for (each,) in outputs] == [(2 * each).tolist() for each in inputs]
    assert sizes == [12, 12]
    assert len(batcher(np.zeros((5000, 1)))[0]) == 5000


@pytest.fixture
def torchserve(tmp_path, monkeypatch):
    if not shutil.which("java") or not find_spec("ts"):
        missing("TorchServe, with Java,")
    archive, ports = phenostream.export_torchserve("nuclei", tmp_path / "store"), []
    for _ in range(6):
        ports.append(free_port(ports))
    settings = {
        f"{name}_address": f"http://127.0.0.1:{port}"
        for name, port in zip(("inference", "management", "metrics"), ports, strict=False)
    }
    for name, port in zip(("inference", "management"), ports[3:], strict=False):
        settings |= {f"grpc_{name}_address": "127.0.0.1", f"grpc_{name}_port": port}
    settings |= {"initial_worker_port": ports[5], "disable_system_metrics": "true", "default_workers_per_model": 1}
    settings |= dict.fromkeys(("max_request_size", "max_response_size"), 2**28)
    (tmp_path / "config.properties").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    command = [
        Path(sys.executable).with_name("torchserve"),
        "--start",
        "--foreground",
        "--ncs",
        "--ts-config",
        "config.properties",
    ]
    processes = Processes(tmp_path)
    processes.start(
        "torchserve", [*command, "--model-store", "store", "--models", archive.name], {"TEMP": tmp_path}, cwd=tmp_path
    )

    def stop():
        for process in ((parent := processes.find("torchserve")) and parent.children(recursive=True)) or ():
            process.kill()
        processes.end("torchserve", signal.SIGKILL)

    def token():
        with suppress(OSError, ValueError, httpx.HTTPError):
            key = json.loads((tmp_path / "key_file.json").read_text())["inference"]["key"]
            ping = httpx.get(
                f"{settings['inference_address']}/ping", headers={"Authorization": f"Bearer {key}"}, trust_env=False
            )
            return ping.status_code == 200 and key
        return None

    try:
        monkeypatch.setenv("PHENOSTREAM_TORCHSERVE_TOKEN", until(token))
        monkeypatch.setenv("PHENOSTREAM_TORCHSERVE_URL", settings["inference_address"])
        yield stop
    finally:
        stop()


@pytest.mark.slow
def test_a_real_torchserve_gives_torchs_answers_and_its_outage_is_no_fault_of_the_field(torchserve, small, monkeypatch):
    images, remote = (
        np.random.default_rng(0).normal(size=(2, 1, 64, 96)).astype("f4"),
        open_model(built_in("nuclei"), "torchserve", "cpu"),
    )
    assert error(remote(images), open_model(built_in("nuclei"), "torch", "cpu")(images)) < 1e-4
    monkeypatch.setenv("PHENOSTREAM_BACKEND", "torchserve")
    assert phenostream.screen(**small).wells.query("hit")["Metadata_Well"].tolist() == ["B03"]
    with pytest.raises(phenostream.InputError, match="does not serve"):
        open_model(built_in("label-free"), "torchserve", "cpu")(images)
    torchserve()
    with pytest.raises(BackendDown):
        remote(images)
