"""The gateway: the one service that users talk to, by gRPC or REST."""

import re

from phenostream.v1 import clinical_pb2, gateway_pb2
from phenostream_services.clinical.api import Clinic
from phenostream_services.gateway import rest
from phenostream_services.gateway.api import Gateway
from phenostream_services.gateway.direct import DirectCalls
from phenostream_services.gateway.dispatch import Dispatcher
from phenostream_services.platform.access import Tokens
from phenostream_services.platform.peers import Stages
from phenostream_services.platform.service import Service

__all__ = ["mount"]


def mount(service: Service) -> None:
    dispatcher = Dispatcher(service)
    tokens = Tokens(service.ledger)
    stages = Stages(service)
    gateway = Gateway(service, dispatcher.wake.set)
    clinic = Clinic(service, stages)
    direct = DirectCalls(service, stages)
    service.before_ready += [lambda: tokens.create_first(service.config.home), dispatcher.recover]
    service.every(0.5, dispatcher.dispatch, dispatcher.wake)
    for protos, calls, authorise in ((gateway_pb2, gateway, tokens.project), (clinical_pb2, clinic, tokens.caller)):
        (api,) = protos.DESCRIPTOR.services_by_name.values()
        methods = {m.name: getattr(calls, re.sub("(?<=.)(?=[A-Z])", "_", m.name).lower()) for m in api.methods}
        service.server.add(api, methods, authorise)
    service.server.add_stage_methods(direct.handlers, tokens.project)
    rest.mount(service, rest.build_app(service.config, gateway, clinic, direct, tokens))
