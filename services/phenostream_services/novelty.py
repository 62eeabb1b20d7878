"""The novelty service: fits and scores for the collector, and gives fields their provisional scores."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import numpy as np
from cachetools import LRUCache

from phenostream.assays import find_assay
from phenostream.assays.screen import ScreenSettings
from phenostream.data.field_result import FieldResult
from phenostream.models.bundle import Model
from phenostream.running.client.chunks import cut
from phenostream.stages.novelty import Scorer, fit_scorer
from phenostream.v1 import novelty_pb2 as api
from phenostream.v1.fields_pb2 import FieldTask
from phenostream_services.platform.bus import addressed
from phenostream_services.platform.faults import Invalid, NotFound
from phenostream_services.platform.pieces import at_most, first_and_data
from phenostream_services.platform.service import Service
from phenostream_services.platform.store import Store, get

MOST_BYTES = 2**30


@lru_cache(maxsize=16)
def _reference(store: Store, key: str) -> Model:
    return Model.from_bytes(get(store, key))


def _cells(data: bytes, features: int) -> np.ndarray:
    if not features or len(data) % (4 * features):
        raise Invalid(f"the data is not float32 rows of {features} features")
    return np.frombuffer(data, "<f4").reshape(-1, features)


def mount(service: Service) -> None:
    scorers: LRUCache[str, Scorer] = LRUCache(32)
    lock = threading.Lock()

    def on_message(payload: bytes) -> list[tuple[str, bytes]]:
        task = FieldTask.FromString(payload)
        with suppress(NotFound):  # The run has ended, and its provisional scores are of no more use.
            view = find_assay(task.assay).live_view()
            assert view
            result = FieldResult.from_bytes(get(service.store, task.input))
            score = view.score(result, _reference(service.store, task.reference))
            task.score.cells, task.score.outliers, task.score.effect = score.cells, score.outliers, score.effect
        del task.route[0]
        return [addressed(task)]

    def fit(project: str, requests: Iterator[api.FitRequest]) -> Iterator[api.FitResponse]:
        first, data = first_and_data(requests)
        ScreenSettings.parse({"scorer": first.method, "control_outliers": first.control_outliers})
        controls = _cells(b"".join(at_most(MOST_BYTES, data)), len(first.feature_names))
        if len(controls) < 10:
            raise Invalid("a fit needs at least 10 cells")
        scorer = fit_scorer(first.method, list(first.feature_names), controls, first.control_outliers)
        stored = scorer.to_bytes()
        with lock:
            scorers[hashlib.sha256(stored).hexdigest()] = scorer
        return (api.FitResponse(data=piece) for piece in cut(stored))

    def score(project: str, requests: Iterator[api.ScoreRequest]) -> Iterator[api.ScoreResponse]:
        first, pieces = first_and_data(requests)
        data = b"".join(at_most(MOST_BYTES, pieces))
        with lock:
            if first.scorer_size:
                stored = data[: first.scorer_size]
                scorers[hashlib.sha256(stored).hexdigest()] = Scorer.from_bytes(stored)
            scorer = scorers.get(first.digest)
        if scorer is None:
            raise NotFound("this replica does not hold that scorer; send it along")
        scores = scorer.score(_cells(data[first.scorer_size :], len(scorer.names)))
        return (api.ScoreResponse(data=piece) for piece in cut(scores.astype("<f4").tobytes()))

    service.consume_stage("novelty", on_message)
    service.add_stage_api(api.DESCRIPTOR.services_by_name["NoveltyService"], {"Fit": fit, "Score": score})
