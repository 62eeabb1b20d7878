"""A specimen's call, from its pictures' votes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phenostream.data.field_result import FieldResult
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream.stages.classification.verdict import CALLED, INCONCLUSIVE, TOO_FEW, Evidence, Rules, Verdict
from phenostream.stages.classification.votes import evidence_of


@dataclass(frozen=True)
class Call:
    call: str
    best: str
    confidence: float | None
    patches: int
    """That voted."""
    reason: str


def call_specimen(spec: ClassifierSpec, pictures: Sequence[FieldResult]) -> Call:
    """From the route's results. Every picture has the weight of the patches that were read in it."""
    rules = Rules(**spec.rules)
    evidence = Evidence.joined([evidence_of(each.objects) for each in pictures])
    has_evidence = len(evidence.focus) > 0
    verdict = rules.decide(evidence) if has_evidence else Verdict(TOO_FEW, 0, 0, np.zeros(len(spec.classes), int), 0)
    reason = rules.reason(verdict, spec.classes)
    unfit = [each for each in pictures if each.details["mismatch"] and not each.objects["blank"].all()]
    if 4 * len(unfit) > len(pictures):
        reason = f"unlike the training data: {unfit[0].details['mismatch']}"
    if not has_evidence:
        return Call(INCONCLUSIVE, "", None, 0, reason)
    best = spec.classes[verdict.best]
    call = best if verdict.finding == CALLED and not reason else INCONCLUSIVE
    voted = int((evidence.strangeness <= rules.strange_patch).sum())
    return Call(call, best, verdict.confidence, voted, reason)
