import base64
import hashlib
import hmac
import json
import signal
import uuid
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import parse_qs

import cv2
import hl7
import pytest
from cultures import DOTS, RINGS, RODS, micrograph
from facility import SECRET, Rest, until
from fhir.resources.R4B.bundle import Bundle
from hl7apy.consts import VALIDATION_LEVEL
from hl7apy.parser import parse_message
from kafka import KafkaConsumer
from sqlalchemy.exc import DBAPIError

from phenostream.running.client.channel import open_channel
from phenostream.running.client.chunks import with_data
from phenostream.v1.clinical_pb2 import IdentifyRequest
from phenostream.v1.clinical_pb2_grpc import ClinicalServiceStub
from phenostream.v1.fields_pb2 import Part
from phenostream_services.platform.access import Tokens
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.schema import audit, reports
from phenostream_services.platform.store import open_store

PATIENT = "Zoë|4^2&7~\\,$"


def png(*kinds):
    return cv2.imencode(".png", micrograph(kinds))[1].tobytes()


def open_lab(server, textures, project):
    tokens = Tokens(ledger := Ledger(server.config()))
    people = {"clerk": ("", ""), "reviewer": ("Dr A|B", "reviewer"), "administrator": ("Ada", "administrator")}
    lab = SimpleNamespace(
        server=server, ledger=ledger, tokens={who: tokens.create(project, None, *each) for who, each in people.items()}
    )
    vars(lab).update({who: Rest(server, token) for who, token in lab.tokens.items()})
    files = [("files", (path.name, path.read_bytes())) for path in textures.iterdir()]
    digest = lab.clerk.post("models", data={"name": "yeasts"}, files=files).json()["digest"]
    lab.approval = {"digest": digest, "preparation": "wet mounts", "magnification": "40×"}
    lab.administrator.post("approvals", json=lab.approval).raise_for_status()
    yield lab
    for who in people:
        getattr(lab, who).close()
    ledger.engine.dispose()


@pytest.fixture(scope="module")
def _lab(_stack, textures):
    yield from open_lab(_stack.up(), textures, "lab")


@pytest.fixture
def lab(_lab, stack, inboxes):
    for inbox in inboxes.values():
        inbox.received.clear()
    return _lab


@pytest.fixture(scope="module")
def small_lab(_one_computer, textures):
    yield from open_lab(_one_computer.up(), textures, "small-lab")


def send(lab, picture=None, params=None, **form):
    form = {"accession": f"ACC-{uuid.uuid4().hex[:8]}", "order": "ORD-1", "patient": PATIENT} | form
    return lab.clerk.post(
        "identify", data=form, files={"files": ("Zoë Smith.png", picture or png(DOTS))}, params=params
    )


def review(lab, case, **changes):
    return lab.reviewer.post(f"cases/{case['id']}/review", json=changes).raise_for_status().json()


def deliveries(lab, case):
    return {
        (each["destination"], each["version"]): each
        for each in lab.clerk.get(f"cases/{case['id']}").json()["deliveries"]
    }


def settled(lab, case, count):
    until(lambda: [each["state"] != "pending" for each in deliveries(lab, case).values()] == [True] * count)
    return {which: each["state"] for which, each in deliveries(lab, case).items()}


@pytest.mark.parametrize("where", ["lab", "small_lab"])
def test_one_call_gives_a_coded_preliminary_result_and_repeating_it_gives_the_same_case(request, where):
    lab = request.getfixturevalue(where)
    case = send(lab, accession="ONE").raise_for_status().json()
    assert (case["call"], case["code"], case["status"]) == (DOTS, "53326005", "preliminary")
    assert "research use" in case["use"]
    assert case["pictures"] == [hashlib.sha256(png(DOTS)).hexdigest()]
    assert send(lab, accession="ONE").json() == case
    assert send(lab, accession="ONE", patient="someone else").status_code == 409
    assert send(lab, png(DOTS, RODS)).json()["code"] == "419984006"
    assert send(lab, png(RINGS)).json()["code"] == ""
    refused = send(lab, b"\x89PNG")
    assert (refused.status_code, "picture 1.png" in refused.text) == (400, True)
    for table in (audit, reports):
        for statement in (table.delete(), table.update().values(case_id="")):
            with pytest.raises(DBAPIError, match="append-only"):
                lab.ledger.change(statement)


def test_the_grpc_twin_and_the_fhir_bundle_say_the_same(lab):
    request = IdentifyRequest(
        accession="TWIN", order="O", patient=PATIENT, with_fhir=True, files=[Part(file="a.png", size=len(png(RODS)))]
    )
    with closing(open_channel(lab.server.address("gateway"))) as channel:
        answer = ClinicalServiceStub(channel).Identify(
            with_data(request, [png(RODS)]), metadata=[("authorization", f"Bearer {lab.tokens['clerk']}")]
        )
    by_rest = send(lab, png(RODS), {"format": "fhir"}, accession="TWIN", order="O")
    assert (by_rest.headers["content-type"], by_rest.text) == ("application/fhir+json", answer.fhir)
    patient, _, _, observation, report = entries = Bundle.model_validate_json(answer.fhir).entry
    assert observation.resource.valueCodeableConcept.coding[0].code == answer.case.code == "3491000146109"
    assert (report.resource.status, report.resource.result[0].reference) == ("preliminary", observation.fullUrl)
    assert all(each.request.ifNoneExist for each in entries)
    assert parse_qs(patient.request.ifNoneExist) == {
        "identifier": ["urn:phenostream:lab:patient|Zoë\\|4^2&7~\\\\\\,\\$"]
    }


def test_only_a_person_with_the_role_reviews_or_approves_and_only_an_approved_model_is_used(small_lab, one_computer):
    lab, case = small_lab, send(small_lab).json()
    for who in (lab.clerk, lab.administrator):
        assert who.post(f"cases/{case['id']}/review", json={}).status_code == 403
    for who in (lab.clerk, lab.reviewer):
        assert who.post("approvals", json=lab.approval).status_code == 403
    lab.administrator.post("approvals", json=lab.approval | {"withdrawn": True}).raise_for_status()
    assert send(lab).status_code == 409
    codes = [{"organism": RINGS, "snomed": "1234567"}]
    lab.administrator.post(
        "approvals", json=lab.approval | {"validation": "study V-7", "codes": codes}
    ).raise_for_status()
    validated = send(lab, png(RINGS)).json()
    assert (validated["code"], validated["use"]) == ("1234567", "Validated by the laboratory: study V-7")
    assert "research use" in review(lab, case)["use"]
    assert lab.reviewer.post(f"cases/{case['id']}/review", json={"call": RODS, "version": 1}).status_code == 409
    with Rest(one_computer) as stranger:
        assert (
            stranger.get(f"cases/{case['id']}").status_code
            == stranger.get(f"cases/{case['id']}/votes/0").status_code
            == 404
        )
        assert stranger.get("cases").json()["cases"] == stranger.get("audit").json()["entries"] == []


def test_delivery_waits_for_the_review_and_a_correction_is_sent_as_one(lab, inboxes):
    case = send(lab).json()
    inboxes["lis"].replies[:] = ["CA", "CA AA"]
    assert settled(lab, case, 1) == {("hook", 1): "delivered"}
    assert review(lab, case) == review(lab, case)
    assert review(lab, case, call="Candida tropicalis", note="by MALDI ^ again")["status"] == "corrected"
    assert set(settled(lab, case, 7).values()) == {"delivered"}

    for text in inboxes["lis"].received:
        assert parse_message(text, validation_level=VALIDATION_LEVEL.STRICT).validate()
    final, corrected = map(hl7.parse, inboxes["lis"].received)
    assert [str(each[0]) for each in final if str(each[0]) != "NTE"] == ["MSH", "PID", "OBR", "OBX", "SPM"]
    assert (final["PID.F3.R1.C1"], final["OBX.F5.R1.C1"], final["OBX.F11"], final["OBX.F16.R1.C2"]) == (
        PATIENT,
        "53326005",
        "F",
        "Dr A|B",
    )
    assert (str(corrected.segment("OBX")[5]), corrected["OBR.F25"]) == ("^Candida tropicalis", "C")

    report = Bundle.model_validate_json(inboxes["ehr"].received[-1][1]).entry[-1]
    assert (report.resource.status, report.request.method) == ("corrected", "PUT")
    headers, body = inboxes["hook"].received[-1]
    signed = hmac.digest(
        SECRET.encode(), f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body, "sha256"
    )
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(signed).decode()}"

    trail = [
        each
        for each in lab.clerk.get("audit", params={"case_id": case["id"]}).json()["entries"]
        if each["actor"] != "collector"
    ]
    assert [(each["action"], each["actor"][:6]) for each in trail] == [
        ("submitted", "token "),
        ("confirmed", "Dr A|B"),
        ("corrected", "Dr A|B"),
    ]
    assert (
        json.loads(trail[0]["details"]).items()
        >= {"pictures": case["pictures"], "model": lab.approval["digest"]}.items()
    )


def test_the_same_bytes_are_sent_again_through_stalls_outages_and_a_killed_collector(lab, inboxes):
    inboxes["lis"].replies[:], inboxes["ehr"].replies[:] = ["stall", "another"], [503, "stall"]
    inboxes["hook"].stop()
    review(lab, case := send(lab).json())
    until(lambda: inboxes["lis"].received and deliveries(lab, case)["hook", 1]["attempts"])
    lab.server.processes.end("collector", signal.SIGKILL)
    inboxes["hook"].start()
    lab.server.ensure("collector")
    assert set(settled(lab, case, 4).values()) == {"delivered"}
    assert (len(inboxes["lis"].received), len(set(inboxes["lis"].received))) == (3, 1)
    assert len({body for _, body in inboxes["ehr"].received}) == 1
    assert [json.loads(body)["version"] for _, body in inboxes["hook"].received] == [1, 2]


def test_a_rejection_is_listed_and_can_be_retried_and_the_patient_is_in_no_log_key_or_topic(lab, inboxes):
    inboxes["lis"].replies[:], inboxes["ehr"].replies[:] = ["AE"], ["page"]
    review(lab, case := send(lab, patient="MRN-77123", accession="ACC-77123").json())
    assert list(settled(lab, case, 4).values()).count("rejected") == 2
    listed = {each["destination"]: each for each in lab.clerk.get("deliveries").json()["deliveries"]}
    assert "AE about MRN-77123" in listed["lis"]["detail"]
    for each in listed.values():
        lab.clerk.post(f"deliveries/{each['id']}/retry").raise_for_status()
    assert set(settled(lab, case, 4).values()) == {"delivered"}

    server, config = lab.server, lab.server.config()
    texts = [server.processes.log(name).read_text() for name in server.processes.names()]
    texts += [lab.clerk.get(f"{server.address(f'{name}-metrics')}/metrics").text for name in ("gateway", "collector")]
    texts += open_store(config).keys("projects/lab")
    with closing(
        KafkaConsumer(bootstrap_servers=config.kafka_servers, auto_offset_reset="earliest", consumer_timeout_ms=2000)
    ) as reader:
        reader.subscribe(pattern="phenostream.*")
        texts += [record.value.decode(errors="replace") for record in reader]
    assert not [text for text in texts if "77123" in text or "Smith" in text]


def test_a_call_is_answered_while_the_screening_workers_are_held_up(lab, small, files, poison):
    with Rest(lab.server) as screener:
        poison.touch()
        try:
            run = screener.open(small["platemap"])
            for number in range(8):
                screener.post(
                    f"runs/{run}/fields",
                    files={"files": (f"poison-slow-{number}.tif", files[0].read_bytes())},
                    data={"well": "A01"},
                )
            assert send(lab).json()["call"] == DOTS
            assert screener.run(run)["ended"] < 4
        finally:
            poison.unlink()
        screener.delete(f"runs/{run}")


def test_the_page_uploads_shows_the_votes_and_takes_a_review(lab, page):
    page.goto(f"{lab.server.address('http')}/identify")
    page.fill("#token", lab.tokens["reviewer"])
    page.click("text=Sign in")
    for name, text in {"accession": "<b>A9</b>", "order": "O9", "patient": "P9"}.items():
        page.fill(f"[name={name}]", text)
    page.set_input_files("[name=files]", {"name": "a.png", "mimeType": "image/png", "buffer": png(RINGS)})
    page.click("#send")
    page.wait_for_selector("#pictures img")
    assert all(text in page.inner_text("#result") for text in (f"{RINGS} (preliminary)", "<b>A9</b>", "research use"))
    page.click("text=Sign as reviewer")
    page.wait_for_selector("text=Reviewed by Dr A|B")
    assert lab.clerk.get("cases").json()["cases"][0]["status"] == "final"
