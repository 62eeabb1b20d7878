"""A case as an HL7 v2.5.1 ORU^R01 message, and reading the acknowledgement."""

import re
from datetime import UTC, datetime

from phenostream.v1.clinical_pb2 import Case
from phenostream_services.clinical import codes
from phenostream_services.platform.config import Destination

_ESCAPES = {"|": "F", "^": "S", "&": "T", "~": "R", "\\": "E"}
_STATUS = {"preliminary": "P", "final": "F", "corrected": "C"}


def escape(text: str) -> str:
    return re.sub(
        r"[|^&~\\\x00-\x1f\x7f]", lambda found: f"\\{_ESCAPES.get(found[0], f'X{ord(found[0]):02X}')}\\", text
    )


def _time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y%m%d%H%M%S%z}"


def _segment(name: str, fields: dict[int, str | tuple[str, ...]]) -> str:
    """Fields by their numbers. A tuple is a field's components."""
    values = (fields.get(number, "") for number in range(3 if name == "MSH" else 1, max(fields) + 1))
    texts = ("^".join(map(escape, value if isinstance(value, tuple) else [value])).rstrip("^") for value in values)
    return "|".join(["MSH|^~\\&" if name == "MSH" else name, *texts]) + "\r"


def message(case: Case, control_id: str, to: Destination) -> str:
    test, status, received = (*codes.TEST, "LN"), _STATUS[case.status], _time(case.received)
    organism = (case.code, case.call, "SCT") if case.code else ("", case.call)
    parties = {3: "PHENOSTREAM", 4: to.sending_facility, 5: to.receiving_application, 6: to.receiving_facility}
    header: dict = {7: _time(case.issued), 9: ("ORU", "R01", "ORU_R01"), 10: control_id, 11: "P", 12: "2.5.1"}
    segments = [
        _segment("MSH", parties | header | {18: "UNICODE UTF-8"}),
        # The name is required, and is not known here: its type says so.
        _segment("PID", {1: "1", 3: (case.patient, "", "", to.assigning_authority, "MR"), 5: (*[""] * 6, "U")}),
        _segment(
            "OBR",
            {
                1: "1",
                2: case.order,
                3: case.accession,
                4: test,
                7: received,
                22: _time(case.issued),
                24: "MYC",
                25: status,
            },
        ),
        _segment(
            "OBX",
            {
                1: "1",
                2: "CWE",
                3: test,
                4: "1",
                5: organism,
                11: status,
                14: received,
                16: ("", case.reviewer),
                18: (case.model.digest[:16], "PHENOSTREAM"),
            },
        ),
        *(_segment("NTE", {1: str(number), 2: "L", 3: line}) for number, line in enumerate(codes.remarks(case), 1)),
        _segment("SPM", {1: "1", 2: ("", case.accession), 4: (*codes.SPECIMEN, "SCT")}),
    ]
    return "".join(segments)


def acknowledgement(frame: bytes) -> tuple[str, str, str]:
    """Its code, the control id that it answers, and what it says. All are empty if it is no acknowledgement."""
    text = frame.decode(errors="replace")
    if not text.startswith("MSH") or len(text) < 8:
        return "", "", ""
    segments = [line.split(text[3]) for line in re.split(r"[\r\n]+", text)]
    answer = next((each for each in segments if each[0] == "MSA"), ["MSA"])
    _, code, control_id, said = [*answer, "", "", ""][:4]
    errors = (field for each in segments if each[0] == "ERR" for field in each[1:])
    return code.strip().upper(), control_id.strip(), " ".join(filter(None, (said, *errors)))
