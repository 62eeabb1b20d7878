"""The classification service."""

from phenostream.v1 import classification_pb2
from phenostream_services.platform.service import Service
from phenostream_services.platform.stages import Stage


def mount(service: Service) -> None:
    Stage("classification", service.config).mount(service, classification_pb2, clinical=True)
