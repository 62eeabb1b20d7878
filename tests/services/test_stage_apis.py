"""The stages' typed calls, as callers outside the project make them."""

import base64
import hashlib
import json
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import grpc
import httpx
import numpy as np
import pytest
from cultures import DOTS, RODS, micrograph, write, write_cells
from facility import Rest, until
from lab import ROOT, missing, save, scene

import phenostream
from phenostream import stages
from phenostream.running.client.channel import open_channel
from phenostream.stages.novelty import fit_scorer
from phenostream.v1.detection_pb2 import DetectRequest
from phenostream.v1.detection_pb2_grpc import DetectionServiceStub
from phenostream.v1.fields_pb2 import FieldSource, Part
from phenostream.v1.images_pb2 import Image, ImageFile
from phenostream_services.gateway.direct import MOST_CALLS_OF_A_PROJECT, DirectCalls
from phenostream_services.platform.access import Tokens
from phenostream_services.platform.decoding import decode_files
from phenostream_services.platform.faults import Busy
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.schema import fields
from phenostream_services.platform.topics import STAGES
from stack import tools

PROTOS = ROOT / "protos"
FEATURES = np.random.default_rng(0).normal(size=(60, 3)).astype(np.float32)


def image(path, **options):
    return {"files": [{"name": path.name, "data": base64.b64encode(path.read_bytes()).decode()}], **options}


def form_files(*paths):
    return [("files", (path.name, path.read_bytes())) for path in paths]


def feature_table(names, values):
    return {"feature_names": list(names), "cells": [{"values": row} for row in values.tolist()]}


def scorer_as_fit_gives_it():
    scorer = fit_scorer("knn", "abc", FEATURES, 0.05).to_bytes()
    return scorer + hashlib.sha256(scorer).digest()


def as_array(pixels):
    values = np.frombuffer(base64.b64decode(pixels["data"]), pixels["type"])
    return values.reshape(pixels["channels"], pixels["height"], pixels["width"])


def column(rows, name):
    return np.array([row.get(name, np.nan) for row in rows], np.float32)


def corners(box):
    return [box[name] for name in ("x0", "y0", "x1", "y1")]


def assert_same_objects(answered, local):
    assert len(answered) == len(local) > 10
    for name in ("confidence", "area", "on_border"):
        np.testing.assert_array_equal(column(answered, name), local[name])
    np.testing.assert_array_equal(np.float32([corners(each["box"]) for each in answered]), local.boxes)
    assert [[each["centroid"]["x"], each["centroid"]["y"]] for each in answered] == local.centroids.tolist()
    for mask, expected in zip((each["mask"] for each in answered), local.masks, strict=True):
        pixels = np.repeat(np.arange(len(mask["runs"])) % 2, mask["runs"]).reshape(mask["height"], mask["width"])
        assert (mask["x"], mask["y"], pixels.tolist()) == (expected.x, expected.y, expected.pixels.tolist())


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    folder = tmp_path_factory.mktemp("given")
    pixels = scene()[0]
    save(field := folder / "field.tif", pixels)
    return SimpleNamespace(
        pixels=pixels,
        field=field,
        nuclei=write(folder / "nuclei.png", pixels[0]),
        objects=phenostream.segment(pixels[0]),
        specimen=[write(folder / "specimen" / f"{n}.jpg", micrograph([DOTS, RODS], n, side=3)) for n in range(2)],
        crops=sorted(write_cells(folder / "crops", 1, resting=2, dividing=1).rglob("*.png")),
    )


@pytest.fixture(scope="module")
def digests(_stack, textures, autoencoder):
    """Of the models that the stack's default project has under these names."""
    with Rest(_stack.up()) as rest:
        return {
            name: rest.upload_model(name, folder) for name, folder in (("textures", textures), ("normal", autoencoder))
        }


@pytest.fixture(scope="module")
def answers(_stack, digests, given, tmp_path_factory):
    """What a client that was generated from the `.proto` files gets from the gateway."""
    folder = tmp_path_factory.mktemp("client")
    generate = [sys.executable, "-m", "grpc_tools.protoc", f"-I{PROTOS}", "--python_out=.", "--grpc_python_out=."]
    subprocess.run([*generate, *PROTOS.rglob("*.proto")], cwd=folder, check=True)
    (folder / "phenostream" / "__init__.py").touch()
    client = shutil.copy(Path(__file__).with_name("outside_client.py"), folder)
    scorer = base64.b64encode(scorer_as_fit_gives_it()).decode()
    crops = {"images": list(map(image, given.crops)), "model": "normal", "with_reconstructions": True}
    calls = {
        "detect": ("detection", "Detect", {"image": image(given.field), "model": "nuclei", "channel": "DAPI"}),
        "classify": ("classification", "Classify", {"pictures": list(map(image, given.specimen)), "model": "textures"}),
        "crops": ("anomaly", "Score", crops),
        "cells": ("anomaly", "Score", {"images": [image(given.nuclei)], "model": "normal", "detector": "nuclei"}),
        "tiles": ("tiling", "Tile", {"image": image(given.field), "tile_size": 200, "overlap": 8, "with_pixels": True}),
        "patches": ("tiling", "Tile", {"image": image(given.specimen[0]), "patch_size": 64, "with_pixels": True}),
        "fit": ("novelty", "Fit", feature_table("abc", FEATURES)),
        "score": ("novelty", "Score", feature_table("cba", 2 * FEATURES[:, ::-1]) | {"scorer": scorer}),
    }
    printed = subprocess.check_output(
        [sys.executable, client, f"127.0.0.1:{_stack.port('gateway')}"],
        input=json.dumps(list(calls.values())).encode(),
        env={"TOKEN": _stack.token},
    )
    return dict(zip(calls, json.loads(printed), strict=True))


def test_detect_gives_the_librarys_objects_and_masks(answers, given):
    assert_same_objects(answers["detect"]["objects"], given.objects)


def test_classify_gives_the_verdict_and_the_votes_of_identify(answers, given, textures):
    local = phenostream.identify(given.specimen[0].parent, textures, specimen="folder", out=None, threads=1)
    (call,) = local.calls.to_dict("records")
    answer = answers["classify"]
    assert answer["verdict"] == pytest.approx({name: call[name] for name in answer["verdict"]}, abs=1e-4)
    votes = [patch["class_name"] for picture in answer["pictures"] for patch in picture["patches"]]
    assert votes == local.objects["class"].astype(object).fillna("").tolist()
    assert [each["votes"] for each in answer["tally"]] == [votes.count(each["class_name"]) for each in answer["tally"]]


def test_score_gives_the_librarys_scores_for_crops_and_for_detected_cells(answers, given, autoencoder):
    crops = [stages.score_appearance(None, phenostream.as_field(path), autoencoder) for path in given.crops]
    cells = answers["crops"]["cells"]
    np.testing.assert_array_equal(column(cells, "score"), [each["score"][0] for each in crops])
    assert [cell["outlier"] for cell in cells] == [cell["score"] > answers["crops"]["cutoff"] for cell in cells]
    np.testing.assert_array_equal(as_array(cells[0]["crop"]), crops[0]["crop"][0])
    assert as_array(cells[0]["reconstruction"]).shape == crops[0]["crop"][0].shape

    found = stages.score_appearance(stages.segment(given.pixels[0], masks=False), given.pixels[0], autoencoder)
    np.testing.assert_array_equal(column(answers["cells"]["cells"], "score"), found["score"])


def test_tile_gives_the_survey_and_the_pixels_of_tiles_and_patches(answers, given):
    answer = answers["tiles"]
    survey = stages.survey_field(phenostream.as_field(given.field)).survey
    assert (answer["nuclei"]["channel"], answer["nuclei"]["diameter"]) == ("DAPI", survey.diameter)
    last = answer["tiles"][-1]
    assert (corners(last["box"]), corners(last["core"])) == ([192, 192, 320, 320], [200, 200, 320, 320])
    np.testing.assert_array_equal(as_array(last["pixels"]), given.pixels[:, 192:, 192:])

    patches = stages.cut_patches(phenostream.as_field(given.specimen[0]), 64, 64)
    np.testing.assert_array_equal([as_array(tile["pixels"]) for tile in answers["patches"]["tiles"]], patches["pixels"])


def test_novelty_fits_as_the_library_does_and_takes_features_in_any_order(answers):
    scorer = fit_scorer("knn", "abc", FEATURES, 0.05)
    assert base64.b64decode(answers["fit"]["scorer"]) == scorer_as_fit_gives_it()
    np.testing.assert_array_equal(np.float32(answers["score"]["scores"]), scorer.score(2 * FEATURES))


def test_grpcurl_calls_the_gateway_by_the_protos_and_a_stage_by_reflection(stack, given, digests):
    def grpcurl(name, token, method, request, *options):
        try:
            command = [tools.grpcurl(), "-plaintext", *options, "-H", f"authorization: Bearer {token}", "-d", "@"]
        except tools.Missing as error:
            missing(str(error))
        command += [f"127.0.0.1:{stack.port(name)}", f"phenostream.v1.{method}"]
        return json.loads(subprocess.check_output(command, input=json.dumps(request).encode(), env={}))

    protos = ("-import-path", PROTOS, "-proto", "phenostream/v1/detection.proto")
    found = grpcurl("gateway", stack.token, "DetectionService/Detect", {"image": image(given.nuclei)}, *protos)
    assert [each["area"] for each in found["objects"]] == given.objects["area"].tolist()
    request = {"images": [image(given.crops[0])], "model": f"default/{digests['normal']}"}
    assert grpcurl("anomaly", stack.service_token, "AnomalyService/Score", request)["cells"][0]["score"] > 0


def test_rest_detects_in_one_file_or_in_a_file_for_each_channel(rest, given, tmp_path):
    answer = rest.post("detect", data={"model": "nuclei"}, files=form_files(given.nuclei))
    assert_same_objects(answer.json()["objects"], given.objects)
    files = form_files(write(tmp_path / "green.png", given.pixels[1]), given.nuclei)
    form = {"channels": ["GFP", "DAPI"], "threshold": 0.8, "without_masks": True}
    objects = rest.post("detect", data=form, files=files).json()["objects"]
    assert len(objects) == len(phenostream.segment(given.pixels[0], threshold=0.8))
    assert "mask" not in objects[0]
    assert "give each file's channel" in rest.post("detect", files=files).text


def test_rest_has_the_other_calls_and_scores_against_a_saved_reference(stack, answers, digests, given):
    old = phenostream.read_results(ROOT / "tests" / "stored" / "0.1.0" / "screen")
    cells = old.objects.query("Metadata_Well == 'B03'").dropna(subset="score")
    measured = cells.filter(regex="^(Nuclei|Cytoplasm|Cells|Ring)_").astype(float)
    table = feature_table(measured.columns, measured.astype(object).where(measured.notna(), None).to_numpy())
    with Rest(stack) as rest:
        form = {"model": f"textures@{digests['textures'][:8]}"}
        assert rest.post("classify", data=form, files=form_files(*given.specimen)).json() == answers["classify"]
        form = {"model": "normal", "with_reconstructions": True}
        assert rest.post("score", data=form, files=form_files(*given.crops)).json() == answers["crops"]
        form = {"tile_size": 200, "overlap": 8, "with_pixels": True}
        assert rest.post("tile", data=form, files=form_files(given.field)).json() == answers["tiles"]
        fitted = rest.post("novelty/fit", json=feature_table("abc", FEATURES)).json()
        assert rest.post("novelty/score", json=feature_table("abc", 2 * FEATURES) | fitted).json() == answers["score"]
        rest.upload_model("controls", old.folder / "reference")
        answer = rest.post("novelty/score", json=table | {"reference": "controls"}).raise_for_status().json()
    assert answer["scores"] == pytest.approx(cells["score"].tolist(), rel=1e-4)
    assert (np.array(answer["scores"]) > answer["cutoff"]).tolist() == cells["outlier"].astype(bool).tolist()


@pytest.mark.parametrize(
    ("path", "values", "status", "cause"),
    [
        ("detect", {"model": "absent"}, 404, "no model absent"),
        ("detect", {"model": "normal"}, 400, "where a detector is needed"),
        ("detect", {"threshold": "nan"}, 400, "from 0 to 1"),
        ("detect", {"pixel_size_um": -1}, 400, "not a size"),
        ("detect", {"channel": "Cy5"}, 400, "names no channel"),
        ("classify", {"model": "nuclei"}, 400, "where a classifier is needed"),
        ("score", {"model": "normal", "refine": 3}, 400, "train gan"),
        ("tile", {"tile_size": 1}, 400, "at least 64"),
        ("novelty/fit", feature_table("abc", FEATURES[:3]), 400, "at least 10"),
        ("novelty/fit", feature_table("ab", FEATURES), 400, "needs 2 values"),
        ("novelty/score", feature_table("abc", FEATURES) | {"scorer": "AAAA"}, 400, "damaged"),
        ("novelty/score", feature_table("abc", FEATURES) | {"reference": "nuclei"}, 400, "no scorer"),
    ],
)
def test_a_call_that_cannot_succeed_is_refused_with_the_cause(stack, digests, given, path, values, status, cause):
    body = {"json": values} if path.startswith("novelty") else {"data": values, "files": form_files(given.nuclei)}
    with Rest(stack) as rest:
        refused = rest.post(path, **body)
    assert (refused.status_code, cause in refused.text) == (status, True), refused.text


@pytest.fixture
def alone(one_computer):
    with Rest(one_computer) as client:
        yield client


def test_the_order_of_a_fields_files_does_not_change_what_is_found(alone, given, tmp_path):
    files = form_files(*(write(tmp_path / f"P_A01_s1_w{n + 1}.png", given.pixels[n]) for n in range(2)))
    answer = alone.post("detect", data={"channel": "1"}, files=files[::-1]).raise_for_status()
    assert_same_objects(answer.json()["objects"], given.objects)


def test_a_sender_that_has_read_the_names_keeps_its_own_order_of_channels(given):
    data = given.nuclei.read_bytes()
    parts = [Part(file=f"{channel}.png", channel=channel, size=len(data)) for channel in ("w10", "w2")]
    for names_read, expected in ((False, ["w2", "w10"]), (True, ["w10", "w2"])):
        field = decode_files(FieldSource(parts=parts, names_read=names_read), [data, data], None, (1, 1))
        assert [channel.label for channel in field.channels] == expected


def test_a_picture_that_is_sent_five_times_counts_once(alone, given, textures):
    alone.upload_model("textures", textures)
    copies = [("files", (f"{n}.jpg", given.specimen[0].read_bytes())) for n in range(5)]
    once, often = (alone.post("classify", data={"model": "textures"}, files=copies[:n]).json() for n in (1, 5))
    assert often == once | {"pictures": 5 * once["pictures"]}


@pytest.mark.parametrize("method", ["knn", "mahalanobis", "kde", "svm", "simca"])
def test_controls_in_which_no_feature_varies_are_refused(alone, method):
    refused = alone.post("novelty/fit", json=feature_table("abc", np.ones((20, 3))) | {"method": method})
    assert (refused.status_code, "no feature varies" in refused.text) == (400, True), refused.text


def test_an_infinite_value_a_damaged_scorer_and_a_model_of_appearance_give_no_scores(alone, autoencoder):
    def refusal(values, **source):
        body = json.dumps(feature_table("abc", np.array([values])) | source)
        refused = alone.post("novelty/score", content=body, headers={"Content-Type": "application/json"})
        assert refused.status_code == 400
        return refused.text

    scorer = bytearray(scorer_as_fit_gives_it())
    for value in (1e39, -np.inf):
        assert "b of cell 1 is infinite" in refusal([0, value, 0], scorer=base64.b64encode(scorer).decode())
    scorer[len(scorer) // 2] ^= 1
    assert "damaged" in refusal([0, 0, 0], scorer=base64.b64encode(scorer).decode())
    alone.upload_model("normal", autoencoder)
    assert "name a screen's reference" in refusal([0, 0, 0], reference="normal")


@pytest.mark.parametrize(("path", "name"), [("detect", "modle"), ("score", "channels")])
def test_a_form_field_that_the_call_does_not_have_is_refused(alone, given, path, name):
    refused = alone.post(path, data={"model": "nuclei", name: "blood"}, files=form_files(given.nuclei))
    assert (refused.status_code, f"{name}: this call has no such field" in refused.text) == (422, True)


def test_a_small_file_cannot_make_a_huge_rest_answer(alone, tmp_path):
    files = form_files(write(tmp_path / "black.png", np.zeros((2100, 2100), np.uint16)))
    refused = alone.post("tile", data={"tile_size": 200, "overlap": 200, "with_pixels": True}, files=files)
    assert (refused.status_code, "32 MB of pixels" in refused.text) == (413, True)


def test_a_request_with_many_mistakes_is_told_the_first_few(alone):
    refused = alone.post("novelty/fit", json=feature_table("a", np.full((1000, 1), "x")))
    assert (refused.status_code, refused.json()["detail"].endswith("; and 995 more")) == (422, True)


def test_another_project_cannot_name_a_model_in_any_way(stack, digests, given):
    ledger = Ledger(stack.config())
    with Rest(stack, Tokens(ledger).create("neighbour")) as rest:
        for name in ("normal", f"normal@{digests['normal']}", f"default/{digests['normal']}"):
            assert rest.post("score", data={"model": name}, files=form_files(given.crops[0])).status_code == 404
    ledger.engine.dispose()


def test_a_file_larger_than_a_usual_message_is_taken_and_one_past_the_limit_is_refused(stack, given):
    def detect(name, token, file):
        with closing(open_channel(stack.address(name))) as channel:
            request = DetectRequest(image=Image(files=[file]))
            try:
                return len(DetectionServiceStub(channel).Detect(request, metadata=[("authorization", token)]).objects)
            except grpc.RpcError as error:
                return error.code().name

    def padded(size):
        return ImageFile(name="a.png", data=given.nuclei.read_bytes().ljust(size, b"\0"))

    project, service = (f"Bearer {token}" for token in (stack.token, stack.service_token))
    past_the_limit = padded(stack.config().max_call_bytes + 2**21)
    assert detect("gateway", project, padded(21 * 2**20)) == len(given.objects)
    assert detect("gateway", project, past_the_limit) == "OUT_OF_RANGE"
    with Rest(stack) as rest:
        assert rest.post("detect", files={"files": ("a.png", past_the_limit.data)}).status_code == 413
    assert detect("gateway", service, padded(0)) == detect("detection", project, padded(0)) == "UNAUTHENTICATED"
    assert detect("detection", service, ImageFile(name=str(given.nuclei))) == "INVALID_ARGUMENT"


def test_a_direct_call_passes_a_runs_fields_and_a_file_that_crashes_costs_only_its_own_call(
    one_computer, given, poison
):
    poison.touch()
    try:
        with Rest(one_computer) as rest:
            fatal = rest.post("detect", files={"files": ("poison-worker.png", given.nuclei.read_bytes())})
            assert (fatal.status_code, "worker crashed" in fatal.text) == (400, True)
            rest.post("detect", files=form_files(given.nuclei)).raise_for_status()

            run = rest.post("runs", data={"assay": "detect", "models": '{"model": "nuclei"}'}).json()["id"]
            rest.post(f"runs/{run}/fields", files={"files": ("poison-slow.png", given.nuclei.read_bytes())})
            ledger = Ledger(one_computer.config())
            until(lambda: ledger.row(fields.select().where(fields.c.run_id == run, fields.c.sends > 0)))
            ledger.engine.dispose()
            rest.post("detect", files=form_files(given.nuclei)).raise_for_status()
            assert rest.run(run)["ended"] == 0
            rest.delete(f"runs/{run}")
    finally:
        poison.unlink()


def test_calls_whose_deadline_has_passed_do_not_hold_up_the_next(server, given, poison):
    def detect(name, seconds):
        request = DetectRequest(image=Image(files=[ImageFile(name=name, data=given.nuclei.read_bytes())]))
        return stub.Detect.future(request, metadata=[("authorization", f"Bearer {server.token}")], timeout=seconds)

    poison.touch()
    try:
        with closing(open_channel(server.address("gateway"))) as channel:
            stub = DetectionServiceStub(channel)
            detect("a.png", 60).result()
            abandoned = [detect("poison-slow.png", 1) for _ in range(20)]  # A minute of work, or more.
            assert {call.code().name for call in abandoned} == {"DEADLINE_EXCEEDED"}
            assert len(detect("a.png", 30).result().objects) == len(given.objects)
    finally:
        poison.unlink()


def test_a_project_that_has_taken_its_places_leaves_room_for_another():
    service = mock.Mock(config=SimpleNamespace(max_call_bytes=1000))
    calls = DirectCalls(service, mock.Mock())
    with ExitStack() as under_way:
        for _ in range(MOST_CALLS_OF_A_PROJECT):
            under_way.enter_context(calls._holding("busy", 1))
        with pytest.raises(Busy):
            calls.detect("busy", DetectRequest())
        calls.detect("neighbour", DetectRequest())
    calls.detect("busy", DetectRequest())


def test_each_stage_has_metrics_and_listens_on_loopback_only(stack):
    for name in STAGES:
        assert "phenostream_messages" in httpx.get(f"{stack.address(f'{name}-metrics')}/metrics", trust_env=False).text
    addresses = {
        connection.laddr.ip
        for name in stack.processes.names()
        for connection in stack.processes.find(name).net_connections()
        if connection.status == "LISTEN"
    }
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert addresses
