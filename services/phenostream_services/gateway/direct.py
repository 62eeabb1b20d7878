"""Direct calls: the stages' own calls, offered to a project under its names for its models."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from phenostream.v1.anomaly_pb2 import AnomalyServiceScoreRequest, AnomalyServiceScoreResponse
from phenostream.v1.classification_pb2 import ClassifyRequest, ClassifyResponse
from phenostream.v1.detection_pb2 import DetectRequest, DetectResponse
from phenostream.v1.novelty_pb2 import FitRequest, FitResponse, NoveltyServiceScoreRequest, NoveltyServiceScoreResponse
from phenostream.v1.tiling_pb2 import TileRequest, TileResponse
from phenostream_services.gateway.models import Models
from phenostream_services.platform import stage_methods as methods
from phenostream_services.platform.faults import Busy
from phenostream_services.platform.peers import Stages
from phenostream_services.platform.pieces import check_size
from phenostream_services.platform.service import Service
from phenostream_services.platform.stage_methods import Request, Response, StageMethod

MOST_CALLS_OF_A_PROJECT = 32
"""So that one project cannot take every place."""
MOST_CALLS = 64
MOST_HELD_BYTES = 2**30
"""These two limit the calls that a gateway holds at once, so that threads and memory remain for clinical calls."""


class DirectCalls:
    """Each method takes the caller's project and a request."""

    def __init__(self, service: Service, stages: Stages) -> None:
        self._stages = stages
        self._models = Models(service.config, service.ledger, service.store)
        self._most_bytes = service.config.max_call_bytes
        self._held_calls: Counter[str] = Counter()
        self._held_bytes = 0
        self._lock = threading.Lock()

    @property
    def handlers(self) -> dict[StageMethod, Callable]:
        return {
            methods.TILE: self.tile,
            methods.DETECT: self.detect,
            methods.CLASSIFY: self.classify,
            methods.SCORE_CELLS: self.score_cells,
            methods.FIT: self.fit,
            methods.SCORE_FEATURES: self.score_features,
        }

    def tile(self, project: str, request: TileRequest) -> TileResponse:
        return self._call(project, methods.TILE, request)

    def detect(self, project: str, request: DetectRequest) -> DetectResponse:
        if request.model:
            request.model = self._models.for_stage(project, request.model)
        return self._call(project, methods.DETECT, request)

    def classify(self, project: str, request: ClassifyRequest) -> ClassifyResponse:
        request.model = self._models.for_stage(project, request.model)
        request.clinical = False
        return self._call(project, methods.CLASSIFY, request)

    def score_cells(self, project: str, request: AnomalyServiceScoreRequest) -> AnomalyServiceScoreResponse:
        request.model = self._models.for_stage(project, request.model)
        if request.detector:
            request.detector = self._models.for_stage(project, request.detector)
        return self._call(project, methods.SCORE_CELLS, request)

    def fit(self, project: str, request: FitRequest) -> FitResponse:
        return self._call(project, methods.FIT, request)

    def score_features(self, project: str, request: NoveltyServiceScoreRequest) -> NoveltyServiceScoreResponse:
        if request.reference:
            request.reference = self._models.for_stage(project, request.reference)
        return self._call(project, methods.SCORE_FEATURES, request)

    def _call(self, project: str, method: StageMethod[Request, Response], request: Request) -> Response:
        # A newer stage might read a model's name from a field that this gateway does not know to look up.
        request.DiscardUnknownFields()
        size = request.ByteSize()
        check_size(size, self._most_bytes)
        with self._holding(project, size):
            return self._stages.call(method, request)

    @contextmanager
    def _holding(self, project: str, size: int) -> Iterator[None]:
        with self._lock:
            is_full = self._held_calls.total() >= MOST_CALLS or self._held_bytes + size > MOST_HELD_BYTES
            if is_full or self._held_calls[project] >= MOST_CALLS_OF_A_PROJECT:
                raise Busy("too many direct calls are waiting; try again, or send the images as a run")
            self._held_calls[project] += 1
            self._held_bytes += size
        try:
            yield
        finally:
            with self._lock:
                self._held_calls[project] -= 1
                self._held_bytes -= size
