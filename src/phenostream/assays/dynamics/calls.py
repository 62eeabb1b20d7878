"""From how a sample's cells behave to its condition."""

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
    """What the cells of one movie do: when each spreads, and for how long."""

    movie: Tracked
    scores: pd.Series
    """For each row of `movie.cells`, the distance from the controls' round cells."""
    spreading: pd.Series
    """For each row of `movie.cells`. It is missing where the cell could not be judged."""
    fractions: pd.Series
    """Of spreading cells, by frame."""
    tracks: pd.DataFrame
    """A row for each track, from `tracks.episodes`."""

    @classmethod
    def of(cls, movie: Tracked, scorer: Scorer | None) -> "Behaviour":
        """Without a scorer no cell is judged, and no frame has a fraction."""
        scores, spreading = states.judge(scorer, movie)
        fractions = spreading.astype(float).groupby(movie.cells["frame"]).mean().dropna()
        episodes = tracks.episodes(movie.cells, spreading, movie.interval)
        return cls(movie, scores, spreading, fractions, episodes)

    def instances(self, by: str) -> np.ndarray:
        """The (instance, feature) array that votes, where `by` is `frames`, `tracks` or `longest`.

        A frame's one feature is its fraction of spreading cells. A track has all the measures of its episodes, or
        only the length of the longest. Times are skewed, so their logarithms are taken.
        """
        if by == "frames":
            return self.fractions.to_numpy()[:, None]
        columns = tracks.EPISODES if by == "tracks" else ["longest_spreading"]
        return np.log1p(tracks.long_enough(self.tracks)[columns].to_numpy(float))


@dataclass(frozen=True)
class Call:
    """A sample's condition, or the reason why it has none, with the votes that led there."""

    call: str = ""
    reason: str = ""
    votes: tuple[tuple[str, Vote], ...] = ()

    def rows(self, sample: str) -> list[dict[str, Any]]:
        """A table row for each vote, with the call that this vote would make alone."""
        return [
            {"sample": sample, "by": by, **asdict(each), "call": each.best if each.decides else INCONCLUSIVE}
            for by, each in self.votes
        ]


def fit_voters(known: list[Behaviour], control: str) -> dict[str, NaiveBayes]:
    """A classifier for each kind of instance, from movies whose conditions are known.

    Frames tell all conditions apart, and tracks those that are not the `control`. A classifier is left out unless it
    has at least two conditions, and instances of every one.
    """
    voters = {}
    for by in ("frames", "tracks", "longest"):
        by_condition: dict[str, list[np.ndarray]] = {}
        for behaviour in known:
            condition = behaviour.movie.sample.condition
            if by != "frames" and condition == control:
                continue
            by_condition.setdefault(condition, [])
            instances = behaviour.instances(by)
            if len(instances):
                by_condition[condition].append(instances)
        if len(by_condition) > 1 and all(by_condition.values()):
            voters[by] = NaiveBayes.fit(dict(sorted(by_condition.items())))
    return voters


def call_sample(voters: dict[str, NaiveBayes], control: str, sample: Behaviour) -> Call:
    """As the paper advises: infected or not from the frames, then which infection from each track's longest episode."""
    if "frames" not in voters:
        return Call()
    labels = {}
    for by, voter in voters.items():
        instances = sample.instances(by)
        if len(instances):
            labels[by] = voter.predict(instances)
    if "frames" not in labels:
        return Call(INCONCLUSIVE, "no cell could be judged")

    control_or_infected = np.where(labels["frames"] == control, control, INFECTED)
    labels = {INFECTED: control_or_infected, **labels}
    votes = {by: vote(each, in_time=by in ("frames", INFECTED)) for by, each in labels.items()}
    listed = tuple(votes.items())
    if not votes[INFECTED].decides:
        return Call(INCONCLUSIVE, "the frames do not settle whether it differs from the control", listed)
    if votes[INFECTED].best == control:
        return Call(control, "", listed)

    infections = [name for name in voters["frames"].classes if name != control]
    if len(infections) == 1:
        return Call(infections[0], "", listed)
    if "longest" not in votes or not votes["longest"].decides:
        return Call(INCONCLUSIVE, "it differs from the control, but the tracks do not settle how", listed)
    return Call(votes["longest"].best, "", listed)


def donor_of(movie: Tracked) -> str:
    """A sample that names no donor counts as a donor of its own."""
    return movie.sample.replicate or f"sample {movie.sample.name}"


def cross_validate(known: list[Tracked], control: str) -> dict[str, Call]:
    """Each movie's call from a calibration and classifiers that saw nothing of its donor."""
    calls = {}
    for donor in dict.fromkeys(map(donor_of, known)):
        held_out = [movie for movie in known if donor_of(movie) == donor]
        others = [movie for movie in known if donor_of(movie) != donor]
        controls = states.usable([movie for movie in others if movie.sample.control])
        scorer = states.calibrate(controls) if controls else None
        voters = fit_voters([Behaviour.of(movie, scorer) for movie in others], control)
        for movie in held_out:
            if "frames" in voters and movie.sample.condition in voters["frames"].classes:
                calls[movie.name] = call_sample(voters, control, Behaviour.of(movie, scorer))
            else:
                calls[movie.name] = Call("", "no call: other donors must show its condition and the control")
    return calls
