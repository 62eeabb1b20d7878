"""Reading a specimen's pictures by direct calls to the stages, so that no queue is in the way."""

import logging
import threading
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

import cv2
import numpy as np

from phenostream.data.errors import InputError
from phenostream.data.field_result import FieldResult
from phenostream.files.readers import READERS
from phenostream.running.client.chunks import with_data
from phenostream.v1 import classification_pb2, classification_pb2_grpc, tiling_pb2, tiling_pb2_grpc
from phenostream.v1.fields_pb2 import FieldSource, FieldTask, Part
from phenostream_services.platform.faults import Invalid, Refusal
from phenostream_services.platform.peers import Peer
from phenostream_services.platform.service import Service

log = logging.getLogger(__name__)
_SECONDS = 120
_AT_ONCE = 8


class Reader:
    def __init__(self, service: Service) -> None:
        self._service, self._room = service, threading.Semaphore(_AT_ONCE)
        self._peers = {
            "tiling": (tiling_pb2_grpc.TilingServiceStub, "Tile", tiling_pb2.TileRequest),
            "classification": (
                classification_pb2_grpc.ClassificationServiceStub,
                "Classify",
                classification_pb2.ClassifyRequest,
            ),
        }
        self._steps = [self._step(name) for name in self._peers]

    def _step(self, name: str) -> Callable[[FieldTask, bytes], bytes]:
        if self._service.name == "all":
            return lambda task, data: self._service.direct[name](task, [data])[1]
        stub, method, request = self._peers[name]
        peer = Peer(self._service.config, name, stub)
        return lambda task, data: peer.call(method, with_data(request(task=task), [data]), _SECONDS)

    def read(self, project: str, digest: str, number: int, name: str, data: bytes) -> FieldResult:
        """Files are often named after their patient, so the name goes no further."""
        if (suffix := PurePosixPath(name).suffix.lower()) not in READERS:
            raise Invalid(f"picture {number} is not a known kind of image ({', '.join(READERS)})")
        source = FieldSource(parts=[Part(file=f"picture {number}{suffix}", size=len(data))])
        task = FieldTask(project=project, assay="identify", models={"model": digest}, source=source, urgent=True)
        with self._room:
            for step in self._steps:
                data = step(task, data)
        return FieldResult.from_bytes(data)

    def warm(self, approved: Iterator[tuple[str, str]]) -> None:
        """Has the stages load each (project, digest), so that no patient's call waits for that."""
        picture = cv2.imencode(".jpg", np.zeros((16, 16, 3), np.uint8))[1].tobytes()
        for project, digest in approved:
            try:
                self.read(project, digest, 1, "warm.jpg", picture)
            except (Refusal, InputError) as error:
                log.warning("an approved model is not warm: %s", error)
