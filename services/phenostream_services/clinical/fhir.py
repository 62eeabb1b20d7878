"""A case as a FHIR R4 transaction. Sending it twice changes nothing."""

import re
import uuid
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from phenostream.v1.clinical_pb2 import Case
from phenostream_services.clinical import codes

MEDIA_TYPE = "application/fhir+json"
_TERMS = "http://terminology.hl7.org/CodeSystem"


def _concept(system: str, code: str, text: str) -> dict[str, Any]:
    return {"coding": [{"system": system, "code": code}], "text": text} if code else {"text": text}


def _instant(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def _searched(text: str) -> str:
    """Escaped for FHIR's search, in which a comma means "or", and then for a URL."""
    return quote(re.sub(r"[\\|,$]", r"\\\g<0>", text), safe="")


def _search(identifier: dict[str, str]) -> str:
    return f"identifier={_searched(identifier['system'])}%7C{_searched(identifier['value'])}"


def bundle(case: Case, project: str, systems: dict[str, str]) -> dict[str, Any]:
    """`systems` may name the lab's own identifier systems for `patient`, `accession` and `order`."""
    entries = []

    def identifier(kind: str, value: str) -> dict[str, str]:
        return {"system": systems.get(kind, f"urn:phenostream:{project}:{kind}"), "value": value}

    def add(resource: str, known_by: dict[str, str], changes: bool = False, **members: Any) -> dict[str, str]:
        """A result that `changes` is created at first, and updated by each later version."""
        search = _search(known_by)
        request = {"method": "POST", "url": resource, "ifNoneExist": search}
        if changes and case.version > 1:
            request = {"method": "PUT", "url": f"{resource}?{search}"}
        url = uuid.uuid5(uuid.NAMESPACE_URL, f"{case.id}/{resource}").urn
        entries.append(
            {
                "fullUrl": url,
                "resource": {"resourceType": resource, "identifier": [known_by], **members},
                "request": request,
            }
        )
        return {"reference": url}

    if "patient" in systems:
        # Only the lab creates its patients. A conditional reference to none, or several, fails the transaction.
        patient = {"reference": f"Patient?{_search(identifier('patient', case.patient))}"}
    else:
        patient = add("Patient", identifier("patient", case.patient))
    accession = identifier("accession", case.accession)
    kind = _concept(codes.SNOMED, *codes.SPECIMEN)
    specimen = add("Specimen", accession, accessionIdentifier=accession, type=kind, subject=patient)
    device = add(
        "Device",
        identifier("model", case.model.digest),
        deviceName=[{"name": f"Phenostream {case.model.name}", "type": "model-name"}],
        version=[{"value": case.model.digest}],
    )
    shared = {
        "basedOn": [{"type": "ServiceRequest", "identifier": identifier("order", case.order)}],
        "status": case.status,
        "code": _concept(codes.LOINC, *codes.TEST),
        "subject": patient,
        "effectiveDateTime": _instant(case.received),
        "issued": _instant(case.issued),
    }
    observation = add(
        "Observation",
        identifier("observation", case.id),
        changes=True,
        **shared,
        category=[_concept(f"{_TERMS}/observation-category", "laboratory", "Laboratory")],
        valueCodeableConcept=_concept(codes.SNOMED, case.code, case.call),
        # A note is Markdown, in which users' text must not become markup.
        note=[{"text": re.sub(r"[\\`*_\[\]<>&#!|~]", r"\\\g<0>", line)} for line in codes.remarks(case)],
        specimen=specimen,
        device=device,
    )
    add(
        "DiagnosticReport",
        identifier("report", case.id),
        changes=True,
        **shared,
        **({"resultsInterpreter": [{"display": case.reviewer}]} if case.reviewer else {}),
        category=[_concept(f"{_TERMS}/v2-0074", "LAB", "Laboratory")],
        specimen=[specimen],
        result=[observation],
        conclusion=f"{case.call}. {case.use}",
    )
    return {"resourceType": "Bundle", "type": "transaction", "entry": entries}
