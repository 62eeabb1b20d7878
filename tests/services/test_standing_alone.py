"""What each service knows, loads and fetches."""

import json
import os
import re

from cultures import DOTS, micrograph, write, write_cells
from facility import Rest, assert_same_files, until
from lab import phenostream_command, scene

import phenostream
from phenostream_services.platform.store import open_store

# For each service: the stages and the assays whose modules it may load, and whether it runs networks. Detection's
# steps also measure, classify and encode the cells that they find.
MAY_LOAD = {
    "tiling": ({"tiling"}, {"screen", "identify"}, False),
    "classification": ({"classification", "tiling"}, {"identify"}, True),
    "anomaly": ({"anomaly", "novelty", "tiling", "detection"}, {"score"}, True),
    "novelty": ({"novelty"}, {"screen"}, False),
}


def imported_files(stack, name, folder):
    """By the service's process and all its workers, one a line."""
    return (folder / str(stack.processes.find(name).pid)).read_text()


def packages_in(parent, files):
    """Those under `phenostream/<parent>` of which more than the `__init__` was imported."""
    return set(re.findall(rf"/phenostream/{parent}/(\w+)/(?!__init__)", files))


def libraries_in(files):
    return set(re.findall(r"/site-packages/(\w+)/", files))


def test_no_service_loads_more_than_its_own_work_needs(stack, small, files, textures, gan, poison, tmp_path):
    with Rest(stack) as rest:
        screen = rest.open(small["platemap"], files[:4])
        until(lambda: rest.wells(screen)["A01"].get("effect") is not None)
        rest.delete(f"runs/{screen}")
        rest.upload_model("textures", textures)
        rest.upload_model("gan", gan)
        for assay, model, settings, file in (
            ("identify", "textures", {}, write(tmp_path / "a.png", micrograph([DOTS], side=2))),
            ("score", "gan", {"refine": 1}, next(write_cells(tmp_path, 1, dividing=1).glob("dividing/*"))),
        ):
            form = {"assay": assay, "models": json.dumps({"model": model}), "settings": json.dumps(settings)}
            run = rest.post("runs", data=form).raise_for_status().json()["id"]
            rest.upload(run, file).raise_for_status()
            rest.finish(run)
            assert rest.run(run)["failed"] == 0

    loaded = {name: imported_files(stack, name, poison.parent) for name in (*MAY_LOAD, "detection", "collector")}
    for name, (stages, assays, runs_networks) in MAY_LOAD.items():
        assert name in packages_in("stages", loaded[name]) <= stages, name
        assert packages_in("assays", loaded[name]) <= assays, name
        assert ("onnxruntime" in libraries_in(loaded[name])) == runs_networks, name
    for name in (*MAY_LOAD, "detection"):
        assert not libraries_in(loaded[name]) & {"sqlalchemy", "pandas", "fastapi"}, name
    assert "identify" not in packages_in("assays", loaded["detection"])
    assert "torch" in libraries_in(loaded["anomaly"])
    assert not libraries_in(loaded["collector"]) & {"torch", "onnxruntime"}


def test_only_the_stage_that_runs_a_model_fetches_its_weights(stack, shapes, autoencoder, tmp_path):
    """The detector's weights are taken away once the detection service holds them."""
    image = write(tmp_path / "a.png", scene()[0][0])
    with Rest(stack, stack.serve("token", "create", "weights")) as rest:
        digest = rest.upload_model("finder", shapes)
        rest.upload_model("normal", autoencoder)
        first = rest.post("runs", data={"assay": "detect", "models": '{"model": "finder"}'}).json()["id"]
        rest.upload(first, image).raise_for_status()
        until(lambda: rest.run(first)["ended"])
        open_store(stack.config()).delete([f"projects/weights/models/{digest}"])
        models = '{"model": "normal", "detector": "finder"}'
        run = rest.post("runs", data={"assay": "score", "models": models}).raise_for_status().json()["id"]
        rest.upload(run, image).raise_for_status()
        rest.finish(run)
        assert rest.run(run)["failed"] == 0


def test_another_packages_assay_gives_the_same_files_here_by_server_and_by_rest(stack, plugin, tmp_path):
    images = [write(tmp_path / "images" / f"{seed}.png", scene(seed)[0][0]) for seed in range(2)]
    environment = os.environ | {"PHENOSTREAM_TOKEN": stack.token}
    for out, where in (("here", ("--threads", 1)), ("there", ("--server", stack.address("gateway")))):
        options = ("--model", "nuclei", "--least-area", 150, "--out", tmp_path / out, *where)
        done = phenostream_command("brightness", tmp_path / "images", *options, env=environment)
        assert done.returncode == 0, done.stderr
    assert_same_files(tmp_path / "here", tmp_path / "there")

    with Rest(stack) as rest:
        form = {"assay": "brightness", "models": '{"model": "nuclei"}', "settings": '{"least_area": 150}'}
        run = rest.post("runs", data=form).raise_for_status().json()["id"]
        for image in images:
            rest.upload(run, image, plate="images").raise_for_status()
        rest.finish(run)
        for name in ("fields.csv", "objects.parquet"):
            assert rest.get(f"runs/{run}/results/{name}").content == (tmp_path / "here" / name).read_bytes()


def test_arrays_give_the_same_tables_on_a_server(stack, monkeypatch):
    monkeypatch.setenv("PHENOSTREAM_TOKEN", stack.token)
    arrays = {f"seed {seed}": scene(seed)[0][0] for seed in range(2)}
    here = phenostream.detect(arrays, "nuclei", threads=1)
    there = phenostream.detect(arrays, "nuclei", server=stack.address("gateway"))
    assert len(there.objects) > 50
    assert there.objects.equals(here.objects)
    assert there.fields.equals(here.fields)
