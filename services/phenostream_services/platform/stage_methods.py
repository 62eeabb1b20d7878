"""The stages' typed calls. Each is served by its stage, and again by the gateway."""

from dataclasses import dataclass
from typing import Generic, TypeVar, cast

from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message import Message

from phenostream.v1 import anomaly_pb2, classification_pb2, detection_pb2, novelty_pb2, tiling_pb2

MOST_PICTURES = 200
"""Of one specimen."""

Request = TypeVar("Request", bound=Message)
Response = TypeVar("Response", bound=Message)


@dataclass(frozen=True)
class StageMethod(Generic[Request, Response]):
    stage: str
    name: str
    request: type[Request]
    response: type[Response]

    @property
    def service(self) -> ServiceDescriptor:
        services = self.request.DESCRIPTOR.file.services_by_name
        return cast("ServiceDescriptor", services[f"{self.stage.title()}Service"])


TILE = StageMethod("tiling", "Tile", tiling_pb2.TileRequest, tiling_pb2.TileResponse)
DETECT = StageMethod("detection", "Detect", detection_pb2.DetectRequest, detection_pb2.DetectResponse)
CLASSIFY = StageMethod(
    "classification", "Classify", classification_pb2.ClassifyRequest, classification_pb2.ClassifyResponse
)
SCORE_CELLS = StageMethod(
    "anomaly", "Score", anomaly_pb2.AnomalyServiceScoreRequest, anomaly_pb2.AnomalyServiceScoreResponse
)
FIT = StageMethod("novelty", "Fit", novelty_pb2.FitRequest, novelty_pb2.FitResponse)
SCORE_FEATURES = StageMethod(
    "novelty", "Score", novelty_pb2.NoveltyServiceScoreRequest, novelty_pb2.NoveltyServiceScoreResponse
)
