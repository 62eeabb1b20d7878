"""Each movie's states and call: by a saved classifier, or by one fitted on the run's own known movies."""

from dataclasses import asdict, dataclass, field

import numpy as np

from phenostream.assays import Recipe
from phenostream.assays.dynamics import calls, states
from phenostream.assays.dynamics.calls import Behaviour, Call
from phenostream.assays.dynamics.classifier import SCORER, DynamicsClassifier
from phenostream.assays.dynamics.route import model_of
from phenostream.assays.dynamics.settings import DynamicsSettings
from phenostream.assays.dynamics.tracked import Tracked
from phenostream.models.bundle import Model
from phenostream.stages.classification.verdict import INCONCLUSIVE
from phenostream.stages.novelty import Scorer
from phenostream.stats.votes import NaiveBayes

_SAME_INTERVAL = 1.5


@dataclass(frozen=True)
class Judgement:
    behaviours: list[Behaviour]
    calls: dict[str, Call] = field(default_factory=dict)
    """By the movie's name."""
    stability: list[float] | float = np.nan
    validation: dict[str, int] = field(default_factory=dict)
    """How many of the known movies were called rightly, wrongly or not at all."""
    classifier: Model | None = None
    """The one that was fitted."""


def apply_classifier(model: Model, movies: list[Tracked]) -> Judgement:
    """A movie whose frames come at another rate than the classifier's gets no call."""
    saved = DynamicsClassifier.of(model)
    scorer = Scorer.from_bytes(model.files.get(SCORER, b""))
    voters = {by: NaiveBayes(**each) for by, each in saved.voters.items()}

    def call(behaviour: Behaviour) -> Call:
        movie = behaviour.movie
        if movie.frames and not 1 / _SAME_INTERVAL < movie.interval / saved.interval < _SAME_INTERVAL:
            return Call(
                INCONCLUSIVE, f"its frames are {movie.interval:g} s apart, and the classifier's {saved.interval:g}"
            )
        return calls.call_sample(voters, saved.control, behaviour)

    behaviours = [Behaviour.of(movie, scorer) for movie in movies]
    return Judgement(behaviours, {each.movie.name: call(each) for each in behaviours})


def fit_classifier(recipe: Recipe[DynamicsSettings], movies: list[Tracked]) -> Judgement:
    """Movies of a known condition are called by cross-validation, and the others by the fit on all of those."""
    controls = states.usable([movie for movie in movies if movie.sample.control])
    scorer = states.calibrate(controls) if controls else None
    behaviours = [Behaviour.of(movie, scorer) for movie in movies]
    if not scorer:
        return Judgement(behaviours)
    control = controls[0].sample.condition
    known = [each for each in behaviours if each.movie.sample.condition and len(each.fractions)]
    voters = calls.fit_voters(known, control) if control else {}
    found = {each.movie.name: calls.call_sample(voters, control, each) for each in behaviours}
    validation = {}
    if voters:
        known_movies = [each.movie for each in known]
        found |= calls.cross_validate(known_movies, control)
        validation = _validation(known_movies, found)
    saved = DynamicsClassifier(
        detector=model_of(recipe).digest,
        cell_size=recipe.settings.cell_size,
        interval=controls[0].interval,
        control=control,
        voters={by: asdict(voter) for by, voter in voters.items()},
        validation=validation,
    )
    classifier = saved.to_model({SCORER: scorer.to_bytes()})
    return Judgement(behaviours, found, states.stability(controls, movies), validation, classifier)


def _validation(known: list[Tracked], found: dict[str, Call]) -> dict[str, int]:
    called = [movie for movie in known if found[movie.name].call]
    right = sum(found[movie.name].call == movie.sample.condition for movie in called)
    inconclusive = sum(found[movie.name].call == INCONCLUSIVE for movie in called)
    return {"right": right, "inconclusive": inconclusive, "wrong": len(called) - right - inconclusive}
