"""From patches' votes to a specimen's call, or the reason for none."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import betaln

INCONCLUSIVE = "inconclusive"
SURE = 0.95
"""Reading stops when the unread patches have this chance of leaving the call as it is."""
MOST_UNFAMILIAR = 0.25
"""The share of patches that may be debris."""
FEWEST_TO_STOP = 8
_FUTURES = 400
_UNSEEN = 0.2
"""The weight, in patches, of the chance that some class is in the picture but not in the patches read so far."""
CALLED, TOO_FEW, UNFAMILIAR, BLURRED, MIXED, DOUBTFUL = range(6)
FINDINGS = ("called", "too few patches", "unlike the training data", "poor focus", "possible mixture", "low confidence")


@dataclass(frozen=True)
class Evidence:
    """Of the patches that were read and are not blank."""

    scores: np.ndarray
    """(patch, class)."""
    strangeness: np.ndarray
    focus: np.ndarray

    def __getitem__(self, chosen: np.ndarray | slice) -> "Evidence":
        return Evidence(self.scores[chosen], self.strangeness[chosen], self.focus[chosen])

    @classmethod
    def none(cls, classes: int) -> "Evidence":
        return Evidence(np.empty((0, classes), np.float32), *np.empty((2, 0), np.float32))

    @classmethod
    def joined(cls, parts: list["Evidence"]) -> "Evidence":
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])))


@dataclass(frozen=True)
class Verdict:
    finding: int
    """`CALLED`, or what stands against a call."""
    best: int
    confidence: float
    """That `best` is right, if the specimen is one of the classes."""
    votes: np.ndarray
    other: int
    """The class with the most surprising number of votes."""


@dataclass(frozen=True)
class Rules:
    """What training fitted, on specimens that the classifier had not seen."""

    hard_votes: bool = False
    sharpness: float = 1.0
    halving: float = 0.0
    """The mean of n patches' scores counts for `sharpness × n / (n + halving)`."""
    threshold: float = 0.0
    fewest_patches: int = 1
    least_focus: float = 0.0
    strange_patch: float = 1e9
    strange_specimen: float = 1e9
    confusion: list[list[float]] = field(default_factory=list)
    dispersion: list[list[float]] = field(default_factory=list)
    """The share of a pure specimen's patches that vote for each other class is a beta variable with these two."""
    mixture_level: float = 0.0
    typical_scores: list[list[float]] = field(default_factory=list)

    def check(self, classes: int) -> None:
        tables = np.array([self.confusion, self.dispersion, self.typical_scores], float)
        numbers = [value for value in vars(self).values() if not isinstance(value, list)]
        if tables.shape != (3, classes, classes) or not np.isfinite([*tables.flat, *numbers]).all():
            raise ValueError("its rules do not fit its classes")

    def ballots(self, scores: np.ndarray) -> np.ndarray:
        return np.eye(scores.shape[1])[scores.argmax(1)] if self.hard_votes else scores

    def probabilities(self, total: np.ndarray, count: np.ndarray) -> np.ndarray:
        """From the sum of `count` ballots."""
        logits = self.sharpness * total / np.maximum(count + self.halving, 1e-9)[..., None]
        odds = np.exp(logits - logits.max(-1, keepdims=True))
        return odds / odds.sum(-1, keepdims=True)

    @cached_property
    def _beta(self) -> np.ndarray:
        share, weight = np.array(self.confusion), 1 / np.array(self.dispersion) - 1
        return np.array([share * weight, (1 - share) * weight])

    def surprise(self, votes: np.ndarray, best: np.ndarray) -> np.ndarray:
        """(specimen, class): the chance of so many votes for the class in a pure specimen of `best`."""
        chances, counts = np.ones(votes.shape), votes.sum(1)
        for count, kind in np.unique(np.column_stack([counts, best]), axis=0):
            these, k = (counts == count) & (best == kind), np.arange(count + 1)[:, None]
            a, b = self._beta[:, kind]
            mass = np.exp(betaln(k + a, count - k + b) - betaln(a, b) - betaln(k + 1, count - k + 1)) / (count + 1)
            chances[these] = np.take_along_axis(np.cumsum(mass[::-1], axis=0)[::-1], votes[these], 0)
            chances[these, kind] = 1
        return np.where(votes >= 2, chances, 1)

    def decide(self, evidence: Evidence) -> Verdict:
        findings, probabilities, votes, chances = self._judge(evidence, np.ones((1, len(evidence.scores)), int))
        best, other = int(probabilities.argmax()), int(chances.argmin())
        return Verdict(int(findings[0]), best, float(probabilities.max()), votes[0], other)

    def is_settled(self, evidence: Evidence, unread: int) -> bool:
        """Draws the unread patches many times over from those that were read (Pólya's urn), and judges each outcome."""
        read, classes = evidence.scores.shape
        if read < FEWEST_TO_STOP:
            return False
        usual = (np.full(classes, np.median(each)) for each in (evidence.strangeness, evidence.focus))
        possible = Evidence.joined([evidence, Evidence(np.array(self.typical_scores), *usual)])
        known, rng = np.arange(read + classes) < read, np.random.default_rng(0)
        futures = rng.multinomial(unread, rng.dirichlet(np.where(known, 1, _UNSEEN), _FUTURES))
        findings, probabilities, *_ = self._judge(possible, known + np.vstack([np.zeros(len(known), int), futures]))
        calls = np.where(findings == CALLED, probabilities.argmax(1), -1)
        return bool(np.mean(calls[1:] == calls[0]) >= SURE)

    def _judge(self, evidence: Evidence, copies: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each row of `copies` is a specimen, made of so many of each patch."""
        scores, read = evidence.scores, np.maximum(copies.sum(1), 1)
        voters = copies * (evidence.strangeness <= self.strange_patch)
        voting = voters.sum(1)
        voters = np.where(voting[:, None] > 0, voters, copies)  # There is then still a best class.
        votes = voters @ np.eye(scores.shape[1], dtype=int)[scores.argmax(1)]
        probabilities = self.probabilities(voters @ self.ballots(scores), voters.sum(1))
        chances = self.surprise(votes, probabilities.argmax(1))
        against = {
            BLURRED: copies @ (evidence.focus < self.least_focus) > read / 2,
            UNFAMILIAR: (copies @ evidence.strangeness / read > self.strange_specimen)
            | (copies.sum(1) - voting > MOST_UNFAMILIAR * read),
            TOO_FEW: voting < self.fewest_patches,
            MIXED: chances.min(1) < self.mixture_level,
            DOUBTFUL: probabilities.max(1) < self.threshold,
        }
        return np.select(list(against.values()), list(against), CALLED), probabilities, votes, chances

    def reason(self, verdict: Verdict, classes: list[str]) -> str:
        votes, best, other = verdict.votes, verdict.best, verdict.other
        return {
            CALLED: "",
            BLURRED: "poor focus: most patches are less sharp than any training specimen",
            UNFAMILIAR: "unlike the training data: another organism, debris, or no micrograph",
            TOO_FEW: f"too few usable patches: {votes.sum()}, where {self.fewest_patches} are needed",
            MIXED: f"possible mixture: {votes[best]} patches vote for {classes[best]} and {votes[other]} for "
            f"{classes[other]}; these are not abundances",
            DOUBTFUL: f"low confidence: {verdict.confidence:.1%}, where {self.threshold:.1%} is needed",
        }[verdict.finding]
