import hashlib
from contextlib import closing

import grpc
import httpx
import numpy as np
import pytest
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from lab import save, scene

from phenostream.data.field_result import FieldResult
from phenostream.running.client.channel import open_channel
from phenostream.running.client.chunks import with_data
from phenostream.stages.novelty import fit_scorer
from phenostream.v1.detection_pb2 import DetectRequest
from phenostream.v1.detection_pb2_grpc import DetectionServiceStub
from phenostream.v1.fields_pb2 import FieldSource, FieldTask, Part
from phenostream.v1.novelty_pb2 import FitRequest, ScoreRequest
from phenostream.v1.novelty_pb2_grpc import NoveltyServiceStub
from phenostream.v1.tiling_pb2 import TileRequest
from phenostream.v1.tiling_pb2_grpc import TilingServiceStub
from plates import measured

STUBS = {
    "tiling": lambda channel: TilingServiceStub(channel).Tile,
    "detection": lambda channel: DetectionServiceStub(channel).Detect,
    "novelty": lambda channel: NoveltyServiceStub(channel).Fit,
}


def call(stack, name, request, *data, token=None, method=None):
    token = token or (stack.folder / "home" / "service-token").read_text().strip()
    with closing(open_channel(stack.address(name))) as channel:
        stub = (method or STUBS[name])(channel)
        return b"".join(
            each.data for each in stub(with_data(request, data), metadata=[("authorization", f"Bearer {token}")])
        )


def refusal(*arguments, **options):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **options)
    return caught.value.code().name


def test_an_image_larger_than_a_message_goes_through_tiling_and_detection_as_it_does_locally(stack, tmp_path):
    save(path := tmp_path / "big.tif", pixels := np.tile(scene()[0], (1, 4, 4)))
    assert path.stat().st_size > 4 * 2**20
    task = FieldTask(assay="screen", source=FieldSource(parts=[Part(file="big.tif", size=path.stat().st_size)]))
    tiled = call(stack, "tiling", TileRequest(task=task), path.read_bytes())
    remote = FieldResult.from_bytes(call(stack, "detection", DetectRequest(task=task), tiled))
    np.testing.assert_array_equal(remote.objects.features, measured(pixels).objects.features)


def test_novelty_fits_and_scores_and_asks_for_a_scorer_that_it_lacks(stack):
    cells, names = np.random.default_rng(0).normal(size=(300, 3)).astype("<f4"), ["a", "b", "c"]
    scorer = fit_scorer("knn", names, cells, 0.05)
    request = FitRequest(method="knn", feature_names=names, control_outliers=0.05)
    assert call(stack, "novelty", request, cells.tobytes()) == scorer.to_bytes()

    score = {"method": lambda channel: NoveltyServiceStub(channel).Score}
    other = (scorer := fit_scorer("mahalanobis", names, cells, 0.05)).to_bytes()
    request = ScoreRequest(digest=hashlib.sha256(other).hexdigest())
    assert refusal(stack, "novelty", request, cells.tobytes(), **score) == "NOT_FOUND"
    request.scorer_size = len(other)
    assert call(stack, "novelty", request, other, cells.tobytes(), **score) == scorer.score(cells).tobytes()


def test_a_path_in_a_request_is_only_a_name(stack, tmp_path):
    save(path := tmp_path / "private.tif", scene()[0])
    task = FieldTask(assay="screen", source=FieldSource(parts=[Part(file=str(path))]), input=str(path))
    assert refusal(stack, "tiling", TileRequest(task=task)) == "INVALID_ARGUMENT"


@pytest.mark.parametrize(
    ("name", "request_type"), [("tiling", TileRequest), ("detection", DetectRequest), ("novelty", FitRequest)]
)
def test_each_stage_needs_the_service_token_and_has_reflection_and_metrics(stack, name, request_type):
    assert refusal(stack, name, request_type(), token=stack.token) == "UNAUTHENTICATED"
    assert refusal(stack, name, request_type(), b"garbage") == "INVALID_ARGUMENT"
    with closing(open_channel(stack.address(name))) as channel:
        assert f"phenostream.v1.{name.title()}Service" in ProtoReflectionDescriptorDatabase(channel).get_services()
    metrics = httpx.get(f"{stack.address(f'{name}-metrics')}/metrics", trust_env=False).text
    assert 'phenostream_requests_total{code="UNAUTHENTICATED"' in metrics


def test_everything_listens_on_loopback_only(stack):
    addresses = {
        connection.laddr.ip
        for name in stack.processes.names()
        for connection in stack.processes.find(name).net_connections()
        if connection.status == "LISTEN"
    }
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert addresses
