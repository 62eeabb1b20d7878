import json
from urllib.parse import parse_qs

import pytest
from fhir.resources.R4B.bundle import Bundle
from receivers import Http, Receiver

from phenostream.v1.clinical_pb2 import Case
from phenostream_services.clinical.fhir import bundle
from phenostream_services.clinical.transports import NotDelivered, Rejected, send
from phenostream_services.platform.config import Config, Destination

NO_MATCH = 'Invalid match URL "Patient?identifier=mrn|17" - No resources match this search'


def outcome(code, text):
    narrative = {"status": "generated", "div": f"<div>{'padding ' * 100}</div>"}
    issue = {"severity": "error", "code": code, "diagnostics": text}
    return {"resourceType": "OperationOutcome", "text": narrative, "issue": [issue]}


@pytest.mark.parametrize("version", [1, 2])
def test_a_patient_of_the_labs_own_system_is_referred_to_and_never_created(version):
    case = Case(
        id="c", patient="7,8|ë &name=x#$\\", accession="A", order="O", call="x", status="final", version=version
    )
    case.model.digest = "d"
    sent = Bundle.model_validate(bundle(case, "lab", {"patient": "https://lab.example/mrn?a=b"}))
    assert not [entry for entry in sent.entry if entry.request.url.startswith("Patient")]
    (reference,) = {entry.resource.subject.reference for entry in sent.entry if hasattr(entry.resource, "subject")}
    kind, query = reference.split("?")
    assert (kind, "#" in query) == ("Patient", False)
    assert parse_qs(query) == {"identifier": ["https://lab.example/mrn?a=b|7\\,8\\|ë &name=x#\\$\\\\"]}


@pytest.mark.parametrize(
    ("status", "answer", "expected"),
    [
        *((status, outcome("processing", NO_MATCH), Rejected) for status in (400, 404, 412, 500)),
        (500, outcome("not-found", "No such patient"), Rejected),
        (409, outcome("multiple-matches", "Two patients match"), Rejected),
        (500, outcome("exception", "The database is down"), NotDelivered),
        (409, outcome("conflict", "Another transaction won"), NotDelivered),
        (503, outcome("not-found", "No server is up"), NotDelivered),
    ],
)
def test_an_unknown_patient_is_a_rejection_with_its_reason_and_an_outage_is_not(status, answer, expected):
    receiver = Receiver(Http).start()
    receiver.replies.append((status, answer))
    to = Destination(name="a", kind="fhir", url=f"http://127.0.0.1:{receiver.port}")
    try:
        with pytest.raises(expected) as failure:
            send(Config(), to, "7", json.dumps({}).encode())
    finally:
        receiver.stop()
    assert str(failure.value) == f"HTTP {status} {answer['issue'][0]['diagnostics']}"
