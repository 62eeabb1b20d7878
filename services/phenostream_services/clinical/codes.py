"""How results are coded."""

import re

from phenostream.v1.clinical_pb2 import Approval, Case

LOINC, SNOMED = "http://loinc.org", "http://snomed.info/sct"
TEST = "42804-5", "Fungus identified in Isolate"
SPECIMEN = "119303007", "Microbial isolate specimen"
RESEARCH_USE = "For research use only. Not validated for diagnosis."
_ORGANISMS = {
    "Candida albicans": "53326005",
    "Candida auris": "3491000146109",
    "Candida glabrata": "444877006",
    "Candida haemulonii": "243452008",
    "Candida krusei": "76995003",
    "Saccharomyces cerevisiae": "58296003",
}


def name_key(name: str) -> str:
    return re.sub(r"[\s._-]+", " ", name).casefold().strip()


_BUILT_IN = {"inconclusive": "419984006"} | {
    name_key(form): code for name, code in _ORGANISMS.items() for form in (name, f"{name[0]} {name.split()[1]}")
}


def code_of(call: str, approval: Approval) -> str:
    """Empty unless the name is listed in full or as in `C. auris`. Nothing is guessed."""
    return (_BUILT_IN | {name_key(each.organism): each.snomed for each in approval.codes}).get(name_key(call), "")


def remarks(case: Case) -> list[str]:
    """What a reader of the result must also know."""
    finding, model = case.finding, case.model
    said = (
        f"{finding.call}: {finding.reason}"
        if finding.reason
        else f"{finding.call}, confidence {finding.confidence:.3f}"
    )
    lines = [
        case.use,
        f"Image analysis gave {said}.",
        f"Model {model.name}@{model.digest}, for {model.preparation} at {model.magnification}.",
        f"Reviewed by {case.reviewer}." if case.reviewer else "Not yet reviewed.",
        case.note,
    ]
    return [line for line in lines if line]
