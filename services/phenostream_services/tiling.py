"""The tiling service."""

from phenostream.v1 import tiling_pb2
from phenostream_services.platform.service import Service
from phenostream_services.platform.stages import Stage


def mount(service: Service) -> None:
    Stage("tiling", service.config).mount(service, tiling_pb2, clinical=True)
