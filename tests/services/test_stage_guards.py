"""What every stage service has in common."""

from contextlib import closing

import grpc
import httpx
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from phenostream.running.client.channel import open_channel


@pytest.mark.parametrize("name", ["tiling", "detection", "classification", "anomaly", "novelty"])
def test_each_stage_needs_the_service_token_and_has_reflection_and_metrics(stack, name):
    def refusal(method, token):
        with pytest.raises(grpc.RpcError) as caught:
            channel.unary_unary(f"/{service}/{method.name}")(b"", metadata=[("authorization", f"Bearer {token}")])
        return caught.value.code().name

    service = f"phenostream.v1.{name.title()}Service"
    with closing(open_channel(stack.address(name))) as channel:
        reflected = ProtoReflectionDescriptorDatabase(channel)
        assert service in reflected.get_services()
        methods = DescriptorPool(reflected).FindServiceByName(service).methods
        assert {refusal(method, stack.token) for method in methods} == {"UNAUTHENTICATED"}
        assert {refusal(method, stack.service_token) for method in methods} == {"INVALID_ARGUMENT"}
    metrics = httpx.get(f"{stack.address(f'{name}-metrics')}/metrics", trust_env=False).text
    assert 'phenostream_requests_total{code="UNAUTHENTICATED"' in metrics
