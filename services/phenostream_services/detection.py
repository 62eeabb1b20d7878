"""The detection service."""

from phenostream.v1 import detection_pb2
from phenostream_services.platform.service import Service
from phenostream_services.platform.stages import Stage


def mount(service: Service) -> None:
    Stage("detection", service.config).mount(service, detection_pb2)
