"""The anomaly service."""

from phenostream.v1 import anomaly_pb2
from phenostream_services.platform.service import Service
from phenostream_services.platform.stages import Stage


def mount(service: Service) -> None:
    Stage("anomaly", service.config).mount(service, anomaly_pb2)
