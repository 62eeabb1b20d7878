"""From how a sample's cells behave to its condition."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from phenostream.assays.dynamics import states
from phenostream.assays.dynamics.tracked import Tracked
from phenostream.stages.classification.verdict import INCONCLUSIVE
from phenostream.stages.novelty import Scorer
from phenostream.stages.tracking import tracks
from phenostream.stats.votes import NaiveBayes, Vote, vote

INFECTED = "infected"


@dataclass(frozen=True)
class Behaviour:
    movie: Tracked
    scores: pd.Series
    spreading: pd.Series
    fractions: pd.Series
    """Of spreading cells, by frame."""
    tracks: pd.DataFrame

    @classmethod
    def of(cls, movie: Tracked, scorer: Scorer | None) -> "Behaviour":
        scores, spreading = states.judge(scorer, movie)
        fractions = spreading.astype(float).groupby(movie.cells["frame"]).mean().dropna()
        return cls(movie, scores, spreading, fractions, tracks.episodes(movie.cells, spreading, movie.interval))

    def instances(self, by: str) -> np.ndarray:
        """Times are skewed, so their logarithms are taken."""
        if by == "frames":
            return self.fractions.to_numpy()[:, None]
        columns = tracks.EPISODES if by == "tracks" else ["longest_spreading"]
        return np.log1p(tracks.long_enough(self.tracks)[columns].to_numpy(float))


@dataclass(frozen=True)
class Call:
    call: str = ""
    reason: str = ""
    votes: tuple[tuple[str, Vote], ...] = ()

    def rows(self, sample: str) -> list[dict[str, Any]]:
        return [
            {"sample": sample, "by": by, **asdict(each), "call": each.best if each.decides else INCONCLUSIVE}
            for by, each in self.votes
        ]


def fit_voters(known: list[Behaviour], control: str) -> dict[str, NaiveBayes]:
    """Frames tell all conditions apart, and tracks those that are not the control. Each needs all its conditions."""
    voters = {}
    for by in ("frames", "tracks", "longest"):
        conditions: dict[str, list[np.ndarray]] = defaultdict(list)
        for each in known:
            if by == "frames" or each.movie.sample.condition != control:
                conditions[each.movie.sample.condition] += [part for part in [each.instances(by)] if len(part)]
        if len(conditions) > 1 and all(conditions.values()):
            voters[by] = NaiveBayes.fit(dict(sorted(conditions.items())))
    return voters


def call_sample(voters: dict[str, NaiveBayes], control: str, sample: Behaviour) -> Call:
    """As the paper advises: infected or not from the frames, then which infection from each track's longest episode."""
    if "frames" not in voters:
        return Call()
    labels = {by: voter.predict(sample.instances(by)) for by, voter in voters.items() if len(sample.instances(by))}
    if "frames" not in labels:
        return Call(INCONCLUSIVE, "no cell could be judged")
    labels = {INFECTED: np.where(labels["frames"] == control, control, INFECTED), **labels}
    votes = {by: vote(each, in_time=by in ("frames", INFECTED)) for by, each in labels.items()}
    infections, listed = [name for name in voters["frames"].classes if name != control], tuple(votes.items())
    if not votes[INFECTED].decides:
        return Call(INCONCLUSIVE, "the frames do not settle whether it differs from the control", listed)
    if votes[INFECTED].best == control or len(infections) == 1:
        return Call(control if votes[INFECTED].best == control else infections[0], "", listed)
    if "longest" not in votes or not votes["longest"].decides:
        return Call(INCONCLUSIVE, "it differs from the control, but the tracks do not settle how", listed)
    return Call(votes["longest"].best, "", listed)


def donor_of(movie: Tracked) -> str:
    return movie.sample.replicate or f"sample {movie.sample.name}"


def cross_validate(known: list[Tracked], control: str) -> dict[str, Call]:
    """Each movie's call from a calibration and classifiers that saw nothing of its donor."""
    calls = {}
    for donor in dict.fromkeys(map(donor_of, known)):
        others = [movie for movie in known if donor_of(movie) != donor]
        controls = states.usable([movie for movie in others if movie.sample.control])
        scorer = states.calibrate(controls) if controls else None
        voters = fit_voters([Behaviour.of(movie, scorer) for movie in others], control)
        for movie in (movie for movie in known if donor_of(movie) == donor):
            if "frames" in voters and movie.sample.condition in voters["frames"].classes:
                calls[movie.name] = call_sample(voters, control, Behaviour.of(movie, scorer))
            else:
                calls[movie.name] = Call("", "no call: other donors must show its condition and the control")
    return calls
