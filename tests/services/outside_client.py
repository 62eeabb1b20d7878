"""A client that has only the code generated from the `.proto` files. It makes the calls on its standard input."""

import importlib
import importlib.util
import json
import os
import sys

import grpc
from google.protobuf.json_format import MessageToDict, ParseDict

assert importlib.util.find_spec("phenostream.data") is None, "the library is within reach"

answers = []
with grpc.insecure_channel(sys.argv[1], [("grpc.enable_http_proxy", 0)]) as channel:
    for stage, method, values in json.load(sys.stdin):
        service = f"{stage.title()}Service"
        messages = importlib.import_module(f"phenostream.v1.{stage}_pb2")
        stub = getattr(importlib.import_module(f"phenostream.v1.{stage}_pb2_grpc"), f"{service}Stub")(channel)
        request_type = messages.DESCRIPTOR.services_by_name[service].methods_by_name[method].input_type.name
        request = ParseDict(values, getattr(messages, request_type)())
        answer = getattr(stub, method)(request, metadata=[("authorization", f"Bearer {os.environ['TOKEN']}")])
        answers.append(
            MessageToDict(answer, preserving_proto_field_name=True, always_print_fields_with_no_presence=True)
        )
json.dump(answers, sys.stdout)
