"""A specimen's call from its pictures' votes, and those votes drawn over each picture."""

from dataclasses import dataclass

import cv2
import numpy as np

from phenostream.assays.identify.route import Votes
from phenostream.report import overlays
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream.stages.classification.verdict import CALLED, INCONCLUSIVE, TOO_FEW, Evidence, Rules, Verdict

STATES = {"unfamiliar": "#000000", "unread": "#ffffff", "blank": "#8a8f99"}


@dataclass(frozen=True)
class Call:
    call: str
    best: str
    confidence: float | None
    patches: int
    """That voted."""
    reason: str


def call_specimen(spec: ClassifierSpec, pictures: list[Votes]) -> Call:
    """Every picture has the weight of the patches that were read in it."""
    rules = Rules(**spec.rules)
    evidence = Evidence.joined([Evidence(each.scores, each.strangeness, each.focus) for each in pictures])
    unfit = [each for each in pictures if each.mismatch and not each.blank.all()]
    nothing = Verdict(TOO_FEW, 0, 0, np.zeros(len(spec.classes), int), 0)
    verdict = rules.decide(evidence) if len(evidence.focus) else nothing
    reason = rules.reason(verdict, spec.classes)
    if 4 * len(unfit) > len(pictures):
        reason = f"unlike the training data: {unfit[0].mismatch}"
    if verdict is nothing:
        return Call(INCONCLUSIVE, "", None, 0, reason)
    best, voted = spec.classes[verdict.best], int((evidence.strangeness <= rules.strange_patch).sum())
    return Call(
        best if verdict.finding == CALLED and not reason else INCONCLUSIVE, best, verdict.confidence, voted, reason
    )


def patch_states(spec: ClassifierSpec, votes: Votes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each patch: `voted` or one of `STATES`; its class, or -1; and its confidence."""
    rules, read = Rules(**spec.rules), np.flatnonzero(~votes.blank)[: len(votes.scores)]
    states = np.where(votes.blank, "blank", "unread").astype(object)
    states[read] = np.where(votes.strangeness > rules.strange_patch, "unfamiliar", "voted")
    classes, confidence = np.full(len(states), -1), np.full(len(states), np.nan)
    classes[read] = votes.scores.argmax(1)
    confidence[read] = rules.probabilities(rules.ballots(votes.scores), np.ones(len(read))).max(1)
    return states, np.where(states == "voted", classes, -1), np.where(states == "voted", confidence, np.nan)


def legend(classes: list[str]) -> dict[str, str]:
    return dict(zip(classes, overlays.colours(len(classes)), strict=True)) | STATES


def draw_votes(spec: ClassifierSpec, votes: Votes) -> bytes:
    """A JPEG. A patch that was read has a frame and a corner in its colour; the others are veiled."""
    image, colours = cv2.imdecode(votes.picture, cv2.IMREAD_COLOR), legend(spec.classes)
    scale = image.shape[1] / (votes.outcome.width or 1)
    for box, state, kind in zip(votes.boxes, *patch_states(spec, votes)[:2], strict=True):
        x0, y0, x1, y1 = np.rint(box * scale).astype(int).tolist()
        colour = tuple(bytes.fromhex(colours[spec.classes[kind] if kind >= 0 else state][1:]))[::-1]
        if state in ("unread", "blank"):
            window = image[y0 + 1 : y1 - 1, x0 + 1 : x1 - 1]
            window[:] = window * 0.45 + np.multiply(colour, 0.55)
        else:
            cv2.rectangle(image, (x0 + 2, y0 + 2), (x1 - 3, y1 - 3), colour, 2)
            cv2.rectangle(image, (x0 + 2, y0 + 2), (x0 + (x1 - x0) // 4, y0 + (x1 - x0) // 4), colour, cv2.FILLED)
    return overlays.jpeg(image)
