"""The detection service."""

from collections.abc import Iterator

from phenostream.client.chunks import cut
from phenostream.v1 import detection_pb2
from phenostream.v1.detection_pb2 import DetectRequest, DetectResponse
from phenostream_services.platform.service import Service
from phenostream_services.platform.stages import Stage


def mount(service: Service) -> None:
    call = Stage("detection", service.config).mount(service)

    def detect(project: str, requests: Iterator[DetectRequest]) -> Iterator[DetectResponse]:
        task, output = call(requests)
        yield DetectResponse(outcome=task.outcome)
        yield from (DetectResponse(data=piece) for piece in cut(output))

    service.add_stage_api(detection_pb2.DESCRIPTOR.services_by_name["DetectionService"], {"Detect": detect})
