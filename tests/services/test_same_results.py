import shutil
from functools import partial

import numpy as np
import pytest
import tifffile
from cultures import DOTS, RODS, micrograph, write
from drawings import write_coco
from facility import Rest, assert_same_files, screen_on
from lab import MOVED, PATTERN, phenostream_command, real_data, save, scene, write_map, write_plate

import phenostream
from phenostream import InputError
from phenostream.training.simulation.movies import CONDITIONS


def test_the_real_plate_through_the_stack_gives_the_same_files_as_a_local_run(stack, real_plate, tmp_path):
    plate = real_data("plate")
    screen_on(stack, plate / "images", plate / "platemap.csv", pattern=PATTERN, nuclei=2, out=tmp_path)
    assert_same_files(real_plate.folder, tmp_path)


def test_damaged_files_time_series_a_reference_and_a_flat_field_give_the_same_files(server, small, demo, tmp_path):
    (small["images"] / "P1_C01_s1.tif").write_bytes(b"no image")
    cut = small["images"] / "P1_C02_s1.png"
    cut.write_bytes(b"\x89PNG\r\n\x1a\n")
    movie = np.stack([scene(seed)[0] for seed in (1, 2)])
    tifffile.imwrite(
        small["images"] / "P1_C03_s1.tif",
        movie,
        ome=True,
        metadata={"axes": "TCYX", "Channel": {"Name": ["DAPI", "GFP"]}},
    )
    tifffile.imwrite(flat := tmp_path / "flat.tif", np.full((320, 320), 900, np.uint16))
    options = {"reference": demo.folder, "flat_field": flat, "scorer": "kde"}
    local = phenostream.screen(**small, **options)
    assert local.run["summary"]["failed_fields"] == 2
    assert_same_files(local.folder, screen_on(server, **small | {"out": tmp_path / "remote"}, **options).folder)


def test_a_field_larger_than_a_grpc_message_arrives_whole_and_one_past_the_limit_fails_alone(stack, small, tmp_path):
    save(small["images"] / "P1_C01_s1.tif", np.tile(scene()[0], (1, 4, 4)))
    shutil.copy(small["images"] / "P1_B01_s1.tif", huge := small["images"] / "P1_C02_s1.tif")
    with huge.open("ab") as file:
        file.truncate(60_000_000)
    fields = screen_on(stack, **small).fields.set_index("Metadata_Well")
    assert fields.loc["C01", "objects"] == pytest.approx(16 * scene()[1].max(), rel=0.02)
    assert "limit of 50,000,000 bytes" in fields.loc["C02", "reason"]


def test_a_reference_on_the_server_is_used_by_name_and_digest(server, small, demo, tmp_path):
    digest = screen_on(server, **small, reference=demo.folder).run["models"]["reference"]
    write_map(small["platemap"], "B03,,drug,", controls=[])
    results = screen_on(server, **small, reference=f"reference@{digest[:12]}")
    assert results.wells.query("hit")["Metadata_Well"].tolist() == ["B03"]
    with pytest.raises(InputError, match="no model absent"):
        screen_on(server, **small, reference="absent")


def test_an_interrupted_client_carries_on_with_its_run_unless_the_images_changed(server, small, tmp_path):
    def interrupted():
        def progress(step, done, total):
            if step == "Measuring fields":
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            screen_on(server, **small, progress=progress)
        return rest.get("runs").json()["runs"][0]["id"]

    with Rest(server) as rest:
        run = interrupted()
        screen_on(server, **small)
        assert rest.get("runs").json()["runs"][0]["id"] == run
        interrupted()
        write_plate(small["images"], {"B01": MOVED})
        assert screen_on(server, **small).wells.query("hit")["Metadata_Well"].tolist() == ["B01", "B03"]


def test_a_wrong_token_is_exit_status_2_with_one_line(one_computer, small):
    arguments = ("screen", small["images"], "--platemap", small["platemap"], "--out", small["out"])
    refused = phenostream_command(
        *arguments, "--server", one_computer.address("gateway"), env={"PHENOSTREAM_TOKEN": "x"}
    )
    assert (refused.returncode, refused.stderr) == (2, "phenostream: the server refused: the token is not known\n")


@pytest.mark.parametrize(("assay", "options"), [("detect", {"masks": True}), ("fitness", {"focal": "rod"})])
def test_a_trained_detector_gives_the_same_files(server, shapes, tmp_path, monkeypatch, assay, options):
    monkeypatch.setenv("PHENOSTREAM_TOKEN", server.token)
    (sheet := tmp_path / "samples.csv").write_text("file,sample,start\n1,A,0.4\n2,A,0.4\n")
    run = partial(
        getattr(phenostream, assay), write_coco(tmp_path, range(4)) / "images", shapes, samples=sheet, **options
    )
    assert_same_files(
        run(out=tmp_path / "here").folder, run(out=tmp_path / "there", server=server.address("gateway")).folder
    )


def test_the_built_in_model_needs_no_upload(one_computer, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", scene()[0][0])
    with Rest(one_computer) as rest:
        run = rest.post("runs", data={"assay": "detect", "models": '{"model": "nuclei"}'}).json()["id"]
        rest.upload(run, tmp_path / "a.tif").raise_for_status()
        rest.finish(run)
        assert rest.fields(run)["a"]["objects"] == pytest.approx(scene()[1].max(), abs=1)


def test_identify_score_and_dynamics_give_the_same_files(stack, textures, autoencoder, tmp_path, monkeypatch):
    monkeypatch.setenv("PHENOSTREAM_TOKEN", stack.token)
    for number, kinds in enumerate([[DOTS], [DOTS, RODS]]):
        write(tmp_path / "specimens" / f"{number}.jpg", micrograph(kinds))
    phenostream.simulate_movies(tmp_path, donors=2, frames=10, conditions=dict(list(CONDITIONS.items())[:2]))
    for seed in range(3):
        write(tmp_path / "fields" / f"{seed}.png", scene(seed)[0][0])
    runs = {
        "identify": partial(phenostream.identify, tmp_path / "specimens", textures),
        "score": partial(phenostream.score, tmp_path / "fields", autoencoder, detector="nuclei"),
        "dynamics": partial(phenostream.dynamics, tmp_path / "movies", samples=tmp_path / "samples.csv"),
    }
    for name, run in runs.items():
        here, there = run(out=tmp_path / f"{name}-here"), run(out=tmp_path / name, server=stack.address("gateway"))
        assert_same_files(here.folder, there.folder)
        assert there.complete
    assert there.tracks["spreading"].any()
