"""The novelty service, standing in for the library's own fitting and scoring."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import grpc
import numpy as np

from phenostream.client.channel import open_channel
from phenostream.client.chunks import with_data
from phenostream.novelty import Scorer
from phenostream.v1.novelty_pb2 import FitRequest, ScoreRequest
from phenostream.v1.novelty_pb2_grpc import NoveltyServiceStub
from phenostream_services.platform.access import service_token
from phenostream_services.platform.faults import Code, NotFound, Unavailable
from phenostream_services.platform.service import Service

_PASSING = (Code.UNAVAILABLE, Code.DEADLINE_EXCEEDED, Code.RESOURCE_EXHAUSTED, Code.CANCELLED, Code.UNAUTHENTICATED)


class RemoteNovelty:
    def __init__(self, service: Service) -> None:
        self._stub = NoveltyServiceStub(open_channel(service.config.novelty_address, service.config.ca_file))
        self._metadata = [("authorization", f"Bearer {service_token(service.config)}")]

    def _call(self, method: Callable, requests: Iterator[Any]) -> bytes:
        try:
            return b"".join(response.data for response in method(requests, metadata=self._metadata, timeout=900))
        except grpc.RpcError as error:
            kind = (
                NotFound
                if error.code() == Code.NOT_FOUND
                else Unavailable
                if error.code() in _PASSING
                else RuntimeError
            )
            raise kind(f"the novelty service: {error.details()}") from error

    def fit(self, method: str, names: Sequence[str], controls: np.ndarray, outliers: float) -> Scorer:
        request = FitRequest(method=method, feature_names=names, control_outliers=outliers)
        return self.adopt(Scorer.from_bytes(self._call(self._stub.Fit, with_data(request, [_bytes(controls)]))))

    def adopt(self, scorer: Scorer) -> Scorer:
        digest = hashlib.sha256(scorer.to_bytes()).hexdigest()
        return _RemoteScorer(scorer.method, scorer.names, scorer.space, scorer.model, digest, self)

    def score(self, scorer: Scorer, digest: str, features: np.ndarray) -> np.ndarray:
        try:
            scores = self._call(self._stub.Score, with_data(ScoreRequest(digest=digest), [_bytes(features)]))
        except NotFound:
            stored = scorer.to_bytes()
            request = ScoreRequest(digest=digest, scorer_size=len(stored))
            scores = self._call(self._stub.Score, with_data(request, [stored, _bytes(features)]))
        return np.frombuffer(scores, "<f4")


@dataclass(frozen=True)
class _RemoteScorer(Scorer):
    digest: str
    service: RemoteNovelty

    def score(self, features: np.ndarray) -> np.ndarray:
        return self.service.score(self, self.digest, features)


def _bytes(cells: np.ndarray) -> bytes:
    return cells.astype("<f4", copy=False).tobytes()
