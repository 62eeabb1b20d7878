"""Reading a FHIR server's answer to a transaction."""

import json
from dataclasses import dataclass
from typing import Self

_LASTING = {"not-found", "multiple-matches", "invalid", "structure", "required", "value", "invariant", "business-rule"}
"""FHIR's issue types that blame the content, so that sending it again cannot help."""


@dataclass(frozen=True)
class Outcome:
    succeeded: bool = False
    reason: str = ""
    """What the server's errors say, if it gave an OperationOutcome."""
    is_lasting: bool = False

    @classmethod
    def of(cls, body: bytes) -> Self:
        """Anything but FHIR, such as a sign-in page, is a failure with no reason."""
        try:
            reply = json.loads(body)
            if reply.get("type") != "transaction-response":
                return cls._of_failure([reply])
            responses = [entry["response"] for entry in reply.get("entry", ())]
            failed = [each.get("outcome", {}) for each in responses if not each["status"].startswith("2")]
            return cls._of_failure(failed) if failed else cls(succeeded=True)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            return cls()

    @classmethod
    def _of_failure(cls, outcomes: list[dict]) -> Self:
        issues = [issue for outcome in outcomes for issue in outcome.get("issue", ())]
        errors = [issue for issue in issues if issue.get("severity") not in ("warning", "information")]
        texts = (text for each in errors for text in (each.get("details", {}).get("text"), each.get("diagnostics")))
        codes = [each.get("code", "") for each in errors]
        reason = "; ".join(filter(None, texts)) or ", ".join(codes)
        reason = reason.encode(errors="replace").decode()  # JSON can hold half a character, and the ledger cannot.
        # Some servers give every error one type, but quote the reference that they could not resolve.
        return cls(reason=reason, is_lasting=not _LASTING.isdisjoint(codes) or "Patient?" in reason)
