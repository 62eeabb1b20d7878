"""The novelty service, standing in for the library's own fitting and scoring."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phenostream.running.client.chunks import with_data
from phenostream.stages.novelty import Scorer
from phenostream.v1.novelty_pb2 import FitRequest, ScoreRequest
from phenostream.v1.novelty_pb2_grpc import NoveltyServiceStub
from phenostream_services.platform.faults import NotFound
from phenostream_services.platform.peers import Peer
from phenostream_services.platform.service import Service


class RemoteNovelty:
    def __init__(self, service: Service) -> None:
        self._call = Peer(service.config, "novelty", NoveltyServiceStub).call

    def fit(self, method: str, names: Sequence[str], controls: np.ndarray, outliers: float) -> Scorer:
        request = FitRequest(method=method, feature_names=names, control_outliers=outliers)
        return self.adopt(Scorer.from_bytes(self._call("Fit", with_data(request, [_bytes(controls)]))))

    def adopt(self, scorer: Scorer) -> Scorer:
        digest = hashlib.sha256(scorer.to_bytes()).hexdigest()
        return _RemoteScorer(scorer.method, scorer.names, scorer.space, scorer.model, digest, self)

    def score(self, scorer: Scorer, digest: str, features: np.ndarray) -> np.ndarray:
        try:
            scores = self._call("Score", with_data(ScoreRequest(digest=digest), [_bytes(features)]))
        except NotFound:
            stored = scorer.to_bytes()
            request = ScoreRequest(digest=digest, scorer_size=len(stored))
            scores = self._call("Score", with_data(request, [stored, _bytes(features)]))
        return np.frombuffer(scores, "<f4")


@dataclass(frozen=True)
class _RemoteScorer(Scorer):
    digest: str
    service: RemoteNovelty

    def score(self, features: np.ndarray) -> np.ndarray:
        return self.service.score(self, self.digest, features)


def _bytes(cells: np.ndarray) -> bytes:
    return cells.astype("<f4", copy=False).tobytes()
