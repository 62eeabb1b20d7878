"""The gateway: the one service that users talk to, by gRPC or REST."""

import re

from phenostream.v1 import gateway_pb2
from phenostream_services.gateway import rest
from phenostream_services.gateway.api import Gateway
from phenostream_services.gateway.dispatch import Dispatcher
from phenostream_services.platform.access import Tokens
from phenostream_services.platform.service import Service

__all__ = ["mount"]


def mount(service: Service) -> None:
    dispatcher, tokens = Dispatcher(service), Tokens(service.ledger)
    gateway = Gateway(service, dispatcher.wake.set)
    service.before_ready += [lambda: tokens.create_first(service.config.home), dispatcher.recover]
    service.every(0.5, dispatcher.dispatch, dispatcher.wake)
    api = gateway_pb2.DESCRIPTOR.services_by_name["GatewayService"]
    methods = {m.name: getattr(gateway, re.sub("(?<=.)(?=[A-Z])", "_", m.name).lower()) for m in api.methods}
    service.server.add(api, methods, tokens.project)
    rest.mount(service, gateway, tokens)
