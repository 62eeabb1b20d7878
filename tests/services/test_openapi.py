"""The REST API against its own description."""

import cv2
import jsonschema
import pytest
from cultures import DOTS, micrograph
from facility import Rest

ODD_TEXTS = ["", "0", "-1", "9" * 30, "é" * 2000, "a%00b", "%2E%2E"]


@pytest.fixture
def api(one_computer, textures, small, files):
    """A client with a finished run and a case, the description, and a real value for each parameter of a path."""
    token = one_computer.serve("token", "create", "described", "--person", "Ada", "--role", "administrator")
    with Rest(one_computer, token) as rest:
        rest.finish(run := rest.open(small["platemap"], files))
        model = rest.post(
            "models", data={"name": "m"}, files=[("files", (p.name, p.read_bytes())) for p in textures.iterdir()]
        )
        rest.post("approvals", json={"digest": model.json()["digest"], "preparation": "any", "magnification": "any"})
        picture = {"files": ("a.png", cv2.imencode(".png", micrograph([DOTS]))[1].tobytes())}
        case = rest.post("identify", data=dict.fromkeys(("accession", "order", "patient"), "1"), files=picture).json()[
            "id"
        ]
        known = {
            "run_id": run,
            "case_id": case,
            "name": "wells.csv",
            "field": "x",
            "picture": "0",
            "letter_id": "x",
            "delivery_id": "x",
        }
        yield rest, rest.get(f"{one_computer.address('http')}/openapi.json").json(), known


def requests_for(operation, known):
    """Each parameter in turn gets each odd text, and the body gets each wrong shape."""
    yield known, {}
    for parameter in (each for each in operation.get("parameters", ()) if each["in"] != "header"):
        for text in ODD_TEXTS:
            if parameter["in"] == "query":
                yield known, {"params": {parameter["name"]: text.replace("%00", "\0")}}
            elif text:
                yield known | {parameter["name"]: text}, {}
    if "requestBody" in operation:
        yield from ((known, {"json": body}) for body in ({}, [], [{}], 1, {"x": 1}, {"parts": [{}]}, {"call": "\0"}))
        yield known, {"content": b"{", "headers": {"Content-Type": "application/json"}}
        yield known, {"content": b"x", "headers": {"Content-Type": "multipart/form-data; boundary=b"}}
        for text in ODD_TEXTS:
            names = (
                "name",
                "assay",
                "settings",
                "well",
                "accession",
                "order",
                "patient",
                "model",
                "axes",
                "channel",
                "nuclei",
            )
            yield known, {"data": dict.fromkeys(names, text), "files": {"files": ("a.png", b"x")}}


def test_every_answer_to_good_and_odd_requests_is_one_that_the_description_lists(api):
    rest, described, known = api
    operations = [
        (method, path, each) for path, methods in described["paths"].items() for method, each in methods.items()
    ]
    for method, path, operation in sorted(
        operations, key=lambda each: (each[0] == "delete", "cancel" in each[1], -len(each[1]))
    ):
        for values, options in requests_for(operation, known):
            answer = rest.request(method, path.format(**values).removeprefix("/v1/"), **options)
            listed = operation["responses"].get(str(answer.status_code))
            assert listed, (method, path, options, answer.status_code, answer.text)
            if answer.content:
                content = listed["content"][answer.headers["content-type"].partition(";")[0]]
                if "schema" in content and "json" in answer.headers["content-type"]:
                    jsonschema.validate(answer.json(), content["schema"] | {"components": described["components"]})
    assert len(operations) >= 33
