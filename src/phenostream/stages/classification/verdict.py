"""From patches' votes to a specimen's call, or the reason for none."""

from dataclasses import MISSING, dataclass, field, fields
from functools import cached_property

import numpy as np
from scipy.special import betaln

INCONCLUSIVE = "inconclusive"
SURE = 0.95
"""Reading stops when the unread patches have this chance of leaving the call as it is."""
MOST_UNFAMILIAR = 0.25
"""The share of patches that may be debris."""
FEWEST_TO_STOP = 8
"""Reading never stops before this many patches."""
_LARGEST_NUMBER = 1e20
"""In the rules. Its products with scores stay within float32."""
_FUTURES = 400
"""How many times the unread patches are simulated."""
_UNSEEN = 0.2
"""The weight, in patches, of the chance that some class is in the picture but not in the patches read so far."""
CALLED, TOO_FEW, UNFAMILIAR, BLURRED, MIXED, DOUBTFUL = range(6)
FINDINGS = ("called", "too few patches", "unlike the training data", "poor focus", "possible mixture", "low confidence")


@dataclass(frozen=True)
class Evidence:
    """What the classifier measured in a specimen's patches: those that were read and are not blank."""

    scores: np.ndarray
    """(patch, class)."""
    strangeness: np.ndarray
    """Each patch's distance from the training patches."""
    focus: np.ndarray

    def __getitem__(self, chosen: np.ndarray | slice) -> "Evidence":
        return Evidence(self.scores[chosen], self.strangeness[chosen], self.focus[chosen])

    @classmethod
    def none(cls, classes: int) -> "Evidence":
        """The evidence of no patches."""
        return cls(np.empty((0, classes), np.float32), np.empty(0, np.float32), np.empty(0, np.float32))

    @classmethod
    def joined(cls, parts: list["Evidence"]) -> "Evidence":
        """The patches of one or more `parts`, in order."""
        return cls(
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.strangeness for part in parts]),
            np.concatenate([part.focus for part in parts]),
        )


@dataclass(frozen=True)
class Verdict:
    """What the rules make of one specimen. `best` and `other` are indices of classes."""

    finding: int
    """`CALLED`, or what stands against a call."""
    best: int
    confidence: float
    """The probability that `best` is right, if the specimen is one of the classes."""
    votes: np.ndarray
    """The number of patches that vote for each class."""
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
    """The least confidence for a call."""
    fewest_patches: int = 1
    least_focus: float = 0.0
    strange_patch: float = 1e9
    """A patch that is stranger than this does not vote."""
    strange_specimen: float = 1e9
    """A specimen whose patches are stranger than this on average gets no call."""
    confusion: list[list[float]] = field(default_factory=list)
    dispersion: list[list[float]] = field(default_factory=list)
    """Both are (true class, voted class). The share of a pure specimen's patches that vote for a class follows a beta
    distribution, with `confusion` as its mean."""
    mixture_level: float = 0.0
    """The p-value below which votes for a second class mean a possible mixture."""
    typical_scores: list[list[float]] = field(default_factory=list)
    """For each class, the mean scores of the patches that vote for it."""

    def check(self, classes: int) -> None:
        """Raises `ValueError` unless the tables are for this many classes and every number is of a sane size."""
        tables = np.array([self.confusion, self.dispersion, self.typical_scores], float)
        numbers = [float(getattr(self, each.name)) for each in fields(self) if each.default is not MISSING]
        if tables.shape != (3, classes, classes) or not (np.abs([*tables.flat, *numbers]) <= _LARGEST_NUMBER).all():
            raise ValueError("its rules do not fit its classes")

    def ballots(self, scores: np.ndarray) -> np.ndarray:
        """What each patch adds to its specimen's (class,) total: its scores or, with `hard_votes`, 1 for the best."""
        return np.eye(scores.shape[1])[scores.argmax(1)] if self.hard_votes else scores

    def probabilities(self, total: np.ndarray, count: np.ndarray) -> np.ndarray:
        """(..., class) calibrated probabilities, from each specimen's `total` of `count` ballots."""
        logits = self.sharpness * total / np.maximum(count + self.halving, 1e-9)[..., None]
        odds = np.exp(logits - logits.max(-1, keepdims=True))
        return odds / odds.sum(-1, keepdims=True)

    @cached_property
    def _beta(self) -> np.ndarray:
        """(2, true class, voted class): the two shape parameters of each beta distribution."""
        share = np.array(self.confusion)
        concentration = 1 / np.array(self.dispersion) - 1
        return np.array([share * concentration, (1 - share) * concentration])

    def surprise(self, votes: np.ndarray, best: np.ndarray) -> np.ndarray:
        """(specimen, class) p-values: the probability of at least so many `votes` in a pure specimen of class `best`.

        It is 1 for `best` itself, and for a class with a single vote.
        """
        p_values = np.ones(votes.shape)
        counts = votes.sum(1)
        for count, kind in np.unique(np.column_stack([counts, best]), axis=0):
            alike = (counts == count) & (best == kind)
            # The beta-binomial probability of k votes, as (k, class).
            k = np.arange(count + 1)[:, None]
            a, b = self._beta[:, kind]
            mass = np.exp(betaln(k + a, count - k + b) - betaln(a, b) - betaln(k + 1, count - k + 1)) / (count + 1)
            upper_tail = np.cumsum(mass[::-1], axis=0)[::-1]
            p_values[alike] = np.take_along_axis(upper_tail, votes[alike], 0)
            p_values[alike, kind] = 1
        return np.where(votes >= 2, p_values, 1)

    def decide(self, evidence: Evidence) -> Verdict:
        """The verdict on one specimen. It names a best class even where something stands against a call."""
        each_once = np.ones((1, len(evidence.scores)), int)
        findings, probabilities, votes, p_values = self._judge(evidence, each_once)
        return Verdict(
            finding=int(findings[0]),
            best=int(probabilities.argmax()),
            confidence=float(probabilities.max()),
            votes=votes[0],
            other=int(p_values.argmin()),
        )

    def is_settled(self, evidence: Evidence, unread: int) -> bool:
        """Whether reading the `unread` patches would very likely leave the outcome as it is.

        It draws them many times over from the patches that were read (Pólya's urn), and judges each such future.
        """
        read, classes = evidence.scores.shape
        if read < FEWEST_TO_STOP:
            return False
        # The urn also holds a typical patch of each class, which may yet turn up.
        typical = Evidence(
            np.array(self.typical_scores),
            np.full(classes, np.median(evidence.strangeness)),
            np.full(classes, np.median(evidence.focus)),
        )
        urn = Evidence.joined([evidence, typical])
        was_read = np.arange(read + classes) < read
        rng = np.random.default_rng(0)
        shares = rng.dirichlet(np.where(was_read, 1, _UNSEEN), _FUTURES)
        futures = was_read + rng.multinomial(unread, shares)

        findings, probabilities, _, _ = self._judge(urn, np.vstack([was_read, futures]))
        calls = np.where(findings == CALLED, probabilities.argmax(1), -1)
        present_call, future_calls = calls[0], calls[1:]
        return bool(np.mean(future_calls == present_call) >= SURE)

    def _judge(self, evidence: Evidence, copies: np.ndarray) -> tuple[np.ndarray, ...]:
        """Judges many specimens at once. Each row of `copies` is one, made of so many copies of each patch.

        Returns each specimen's finding, and its probabilities, votes and mixture p-values as (specimen, class).
        """
        scores = evidence.scores
        read = np.maximum(copies.sum(1), 1)
        familiar = copies * (evidence.strangeness <= self.strange_patch)
        familiar_count = familiar.sum(1)
        # Where no patch is familiar they all vote, so that there is still a best class.
        voters = np.where(familiar_count[:, None] > 0, familiar, copies)
        votes = voters @ np.eye(scores.shape[1], dtype=int)[scores.argmax(1)]
        probabilities = self.probabilities(voters @ self.ballots(scores), voters.sum(1))
        p_values = self.surprise(votes, probabilities.argmax(1))

        blurred_count = copies @ (evidence.focus < self.least_focus)
        unfamiliar_count = copies.sum(1) - familiar_count
        mean_strangeness = copies @ evidence.strangeness / read
        # The first of these that holds is the finding.
        objections = {
            BLURRED: blurred_count > read / 2,
            UNFAMILIAR: (mean_strangeness > self.strange_specimen) | (unfamiliar_count > MOST_UNFAMILIAR * read),
            TOO_FEW: familiar_count < self.fewest_patches,
            MIXED: p_values.min(1) < self.mixture_level,
            DOUBTFUL: probabilities.max(1) < self.threshold,
        }
        findings = np.select(list(objections.values()), list(objections), CALLED)
        return findings, probabilities, votes, p_values

    def reason(self, verdict: Verdict, classes: list[str]) -> str:
        """Why the specimen is inconclusive, in words for its report. Empty for a specimen that was called."""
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
