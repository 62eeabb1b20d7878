"""The chart on a real API server, its services as it renders them, and the dashboards on their metrics."""

import json
import math
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import cv2
import grpc
import httpx
import pytest
import yaml
from cluster import CHART, Cluster, run
from cultures import DOTS, micrograph
from facility import SECRET, assert_same_files, until
from grpc_health.v1 import health_pb2, health_pb2_grpc
from lab import ROOT, missing, write_map, write_plate
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from receivers import Http, Receiver

import phenostream
from phenostream.running.client.channel import open_channel
from stack.stack import SERVICES, free_port
from stack.tools import Missing, cluster_program, program, prometheus_program

DEPLOY = ROOT / "deploy"
EVERYTHING = (
    "--set=ingress.enabled=true,monitoring.serviceMonitor=true,monitoring.rules=true,monitoring.dashboards=true"
)


@pytest.fixture(scope="module", autouse=True)
def _programs():
    try:
        cluster_program("helm"), prometheus_program("promtool")
    except Missing as error:
        missing(str(error))


def test_the_gpu_values_render_alone_and_scale_as_promised(tmp_path):
    (rendered := tmp_path / "all.yaml").write_text(
        run("helm", "template", "x", CHART, "-f", CHART / "values-gpu.yaml").stdout
    )
    found = {
        (each["kind"], each["metadata"]["labels"]["app.kubernetes.io/component"]): each["spec"]
        for each in yaml.safe_load_all(rendered.read_text())
    }
    least = {name: spec["minReplicaCount"] for (kind, name), spec in found.items() if kind == "ScaledObject"}
    assert least == dict.fromkeys(("tiling", "detection", "classification", "anomaly", "novelty"), 1)
    for name in SERVICES:
        pod, on_gpu = found["Deployment", name]["template"]["spec"], name in ("detection", "classification", "anomaly")
        (container,) = pod["containers"]
        marks = (
            pod["nodeSelector"],
            pod["tolerations"],
            container["resources"]["limits"].get("nvidia.com/gpu"),
            container["image"].endswith("-gpu"),
        )
        assert list(map(bool, marks)) == [on_gpu] * 4
        assert ({"name": "PHENOSTREAM_DEVICE", "value": "cuda"} in container["env"]) == on_gpu
        assert ("replicas" in found["Deployment", name]) == (name not in least)
    subprocess.run([Path(sys.executable).with_name("kubernetes-validate"), "--strict", "--quiet", rendered], check=True)


@pytest.mark.parametrize(
    "wrong", ["kafka.server=x", "services.tiling.replicas=-1", "services.classification.autoscaling.min=0"]
)
def test_wrong_values_are_refused(wrong):
    assert run("helm", "template", "x", CHART, "-f", CHART / "values-gpu.yaml", "--set", wrong, check=False).returncode


def test_the_compose_file_has_every_service_and_publishes_on_loopback_only(monkeypatch):
    monkeypatch.setenv("PHENOSTREAM_PASSWORD", "x")
    services = yaml.safe_load(run("docker-compose", "-f", DEPLOY / "compose.yaml", "config").stdout)["services"]
    assert {name: services[name]["command"] for name in SERVICES} == {
        name: ["phenostream-serve", name] for name in SERVICES
    }
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", ())} == {"127.0.0.1"}


def test_every_alert_has_a_passing_test_and_a_runbook():
    folder = DEPLOY / "prometheus"
    subprocess.run([prometheus_program("promtool"), "test", "rules", folder / "rules.test.yml"], check=True)
    subprocess.run([prometheus_program("promtool"), "check", "config", folder / "prometheus.yml"], check=True)
    for rule in yaml.safe_load((folder / "rules.yml").read_text())["groups"][0]["rules"]:
        assert f"alertname: {rule['alert']}\n" in (folder / "rules.test.yml").read_text()
        assert f"\n## {rule['alert'].removeprefix('Phenostream')}\n" in (ROOT / "docs" / "alerts.md").read_text()


def is_serving(port):
    with suppress(grpc.RpcError), open_channel(f"127.0.0.1:{port}") as channel:
        return health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=2).status == 1
    return False


@pytest.fixture(scope="module")
def installed(_stack, tmp_path_factory):
    """Beside the other tests' services, with topics, a bucket and a database of its own."""
    stack, folder, inbox = _stack.up(), tmp_path_factory.mktemp("cluster"), Receiver(Http).start()
    settings, ports = stack.environment(), [inbox.port]
    database = settings["PHENOSTREAM_DATABASE_URL"]
    subprocess.run([program("psql"), "-q", database, "-c", "CREATE DATABASE chart"], check=True)
    for _ in range(2 * len(SERVICES) + 2):
        ports.append(free_port(ports))
    values = {
        "listenHost": "127.0.0.1",
        "httpPort": ports.pop(),
        "kafka": {"servers": settings["PHENOSTREAM_KAFKA_SERVERS"], "prefix": "chart", "partitions": 1},
        "s3": {"url": settings["PHENOSTREAM_S3_URL"], "bucket": "chart"},
        "clinical": {"secret": "clinical"},
        "tracing": {"endpoint": f"http://127.0.0.1:{inbox.port}"},
        "settings": {"THREADS": 1},
        "services": {name: {"grpcPort": ports.pop(), "metricsPort": ports.pop()} for name in SERVICES},
    }
    hook = {
        "name": "hook",
        "kind": "webhook",
        "url": f"http://127.0.0.1:{inbox.port}",
        "secret": SECRET,
        "preliminary": True,
    }
    stored = {
        "phenostream-s3": {"access-key": "phenostream", "secret-key": stack.password},
        "phenostream-database": {"url": database.removesuffix("postgres") + "chart"},
        "phenostream-service-token": {"token": "between the services"},
        "phenostream": {"password": stack.password},
        "clinical": {"destinations": json.dumps([hook])},
    }
    (file := folder / "values.yaml").write_text(yaml.safe_dump(values))
    cluster = Cluster(folder)
    try:
        cluster.prepare()
        for name, data in stored.items():
            cluster.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
        assert "violate" not in cluster.helm("install", "phenostream", CHART, "-f", file)
        yield SimpleNamespace(cluster=cluster, values=values, file=file, inbox=inbox, spare_port=ports.pop())
    finally:
        cluster.stop()
        inbox.stop()


@pytest.mark.slow
def test_it_upgrades_to_gpus_rolls_back_and_its_pods_are_restricted(installed):
    cluster = installed.cluster
    before = {name: each["spec"] for name, each in cluster.get("deployments").items()}
    assert "violate" not in cluster.helm(
        "upgrade", "phenostream", CHART, "-f", installed.file, "-f", CHART / "values-gpu.yaml", EVERYTHING
    )
    counts = {
        kind: len(cluster.get(kind))
        for kind in ("scaledobjects", "ingresses", "networkpolicies", "pdb", "prometheusrules")
    }
    assert list(counts.values()) == [5, 2, 7, 7, 1]
    assert len(cluster.get("configmaps")["phenostream-dashboards"]["data"]) == 3
    pod = cluster.get("deployments")["phenostream-detection"]["spec"]["template"]["spec"]
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": pod}, "--dry-run=server")
    cluster.helm("rollback", "phenostream", 1)
    assert {name: each["spec"] for name, each in cluster.get("deployments").items()} == before
    assert not cluster.get("scaledobjects")


def test_the_strimzi_values_name_what_its_example_makes():
    values = CHART / "examples" / "strimzi-values.yaml"
    rendered = run("helm", "template", "x", CHART, "-f", CHART / "values-gpu.yaml", "-f", values).stdout
    _, kafka, user = yaml.safe_load_all((CHART / "examples" / "strimzi.yaml").read_text())
    wanted = {"password": user["metadata"]["name"], "ca": f"{kafka['metadata']['name']}-cluster-ca-cert"}
    signing = [each["spec"] for each in yaml.safe_load_all(rendered) if each["kind"] == "TriggerAuthentication"]
    assert [{ref["parameter"]: ref["name"] for ref in each["secretTargetRef"]} for each in signing] == [wanted] * 5
    assert f"bootstrap.phenostream.svc:{kafka['spec']['kafka']['listeners'][0]['port']}" in rendered


@pytest.fixture(scope="module")
def traffic(installed, textures, tmp_path_factory):
    """Every service started as the chart renders it, watched by Prometheus, after a plate and a clinical call."""
    cluster, values, folder = installed.cluster, installed.values, tmp_path_factory.mktemp("traffic")
    deployments = cluster.get("deployments")
    processes = {name: cluster.process_of(deployments[f"phenostream-{name}"]) for name in SERVICES}
    for name, process in processes.items():
        cluster.processes.start(name, process["args"], process["env"] | {"OTEL_BSP_SCHEDULE_DELAY": 200})
    targets = [
        {"targets": [f"127.0.0.1:{each['metricsPort']}"], "labels": {"component": name}}
        for name, each in values["services"].items()
    ]
    scraping = {
        "global": {"scrape_interval": "1s"},
        "scrape_configs": [{"job_name": "phenostream", "static_configs": targets}],
    }
    (folder / "prometheus.yml").write_text(yaml.safe_dump(scraping))
    flags = {
        "config.file": folder / "prometheus.yml",
        "storage.tsdb.path": folder / "series",
        "web.listen-address": f"127.0.0.1:{installed.spare_port}",
    }
    cluster.processes.start("prometheus", [prometheus_program("prometheus"), *(f"--{k}={v}" for k, v in flags.items())])
    for each in deployments.values():
        until(
            lambda each=each: is_serving(
                each["spec"]["template"]["spec"]["containers"][0]["readinessProbe"]["grpc"]["port"]
            )
        )

    def query(expression):
        found = httpx.get(
            f"http://127.0.0.1:{installed.spare_port}/api/v1/query", params={"query": expression}, trust_env=False
        )
        return [
            value
            for each in found.raise_for_status().json()["data"]["result"]
            if math.isfinite(value := float(each["value"][1]))
        ]

    until(lambda: query("count(phenostream_lag)") == [13])
    gateway = processes["gateway"]
    command = [gateway["args"][0], "token", "create", "default", "--person", "Ada", "--role", "administrator"]
    token = subprocess.check_output(command, env=gateway["env"], text=True).strip()
    plate = {
        "images": write_plate(folder / "images"),
        "platemap": write_map(folder / "map.csv", "B02,positive,,", "B03,positive,,"),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PHENOSTREAM_TOKEN", token)
        phenostream.screen(
            **plate, out=folder / "there", server=f"127.0.0.1:{values['services']['gateway']['grpcPort']}"
        )
    with httpx.Client(
        base_url=f"http://127.0.0.1:{values['httpPort']}/v1",
        headers={"Authorization": f"Bearer {token}"},
        timeout=60,
        trust_env=False,
    ) as rest:
        files = [("files", (path.name, path.read_bytes())) for path in textures.iterdir()]
        digest = rest.post("models", data={"name": "m"}, files=files).json()["digest"]
        rest.post("approvals", json={"digest": digest, "preparation": "any", "magnification": "any"})
        picture = {"files": ("a.png", cv2.imencode(".png", micrograph([DOTS]))[1].tobytes())}
        case = rest.post("identify", data=dict.fromkeys(("accession", "order", "patient"), "1"), files=picture).json()
    return SimpleNamespace(plate=plate, folder=folder, case=case, query=query)


@pytest.mark.slow
def test_the_services_as_rendered_screen_a_plate_and_deliver_a_clinical_result(installed, traffic):
    assert_same_files(phenostream.screen(**traffic.plate, out=traffic.folder / "here").folder, traffic.folder / "there")
    assert traffic.case["call"] == DOTS
    until(lambda: any("webhook-id" in headers for headers, _ in installed.inbox.received))


@pytest.mark.slow
def test_every_panel_has_data_after_real_traffic(traffic):
    boards = [json.loads(path.read_text()) for path in (DEPLOY / "grafana" / "dashboards").glob("*.json")]
    panels = [panel for board in boards for panel in board["panels"] if not panel["title"].startswith("GPU")]

    def empty():
        return [
            p["title"] for p in panels if not traffic.query(p["targets"][0]["expr"].replace("$__rate_interval", "5m"))
        ]

    with suppress(AssertionError):
        until(lambda: not empty(), 15)
    assert (len(boards), empty()) == (3, [])


@pytest.mark.slow
def test_one_field_is_one_trace_across_the_services(installed, traffic):
    def spans():
        batches = (
            ExportTraceServiceRequest.FromString(body)
            for headers, body in installed.inbox.received
            if "webhook-id" not in headers
        )
        every = [
            span
            for batch in batches
            for source in batch.resource_spans
            for scope in source.scope_spans
            for span in scope.spans
        ]
        first = (span for span in every if span.name == "dispatch" and "P1_B03_s1" in str(span.attributes))
        return {span.name for root in first for span in every if span.trace_id == root.trace_id}

    until(lambda: spans() >= {"dispatch", "tiling", "detection", "collector"}, 15)
