import io
import json
import signal
import ssl
import subprocess
import sys
from contextlib import suppress

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from facility import Rest, assert_same_files, running, screen_on, until
from lab import ROOT, missing

import phenostream
from phenostream_services.platform.bus import open_bus
from phenostream_services.platform.config import Config
from phenostream_services.platform.faults import NotFound, Unavailable
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.schema import metadata
from phenostream_services.platform.store import delete_folder, get, open_store, put
from stack import tools
from stack.processes import Processes
from stack.stack import Stack, free_port


def program(name):
    try:
        return tools.program(name)
    except tools.Missing as error:
        return missing(str(error))


@pytest.fixture
def seaweedfs(tmp_path):
    ports = []
    for _ in range(4):
        ports.append(free_port(ports))
    identity = {"name": "test", "credentials": [{"accessKey": "test", "secretKey": "secret"}], "actions": ["Admin"]}
    (tmp_path / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [program("weed"), "server", f"-dir={tmp_path}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += ["-master.telemetry=false", "-master.peers=none", "-volume.max=100", "-master.volumeSizeLimitMB=100"]
    command += ["-s3.port.iceberg=0", f"-s3.config={tmp_path / 's3.json'}"]
    command += [f"-{part}.port={port}" for part, port in zip(("master", "volume", "filer", "s3"), ports, strict=True)]
    (processes := Processes(tmp_path)).start("weed", command, cwd=tmp_path)
    yield Config(s3_url=f"http://127.0.0.1:{ports[3]}", s3_access_key="test", s3_secret_key="secret")
    processes.end("weed", signal.SIGKILL)


@pytest.fixture(params=["folder", "minio", "seaweedfs"])
def store(request, tmp_path):
    configs = {
        "folder": lambda: Config(home=tmp_path),
        "minio": lambda: request.getfixturevalue("stack").config(),
        "seaweedfs": lambda: request.getfixturevalue("seaweedfs"),
    }
    store = open_store(configs[request.param]())

    def ready():
        with suppress(Unavailable):
            store.prepare()
            put(store, "ready", b"1")
            return True

    until(ready)
    return store


def test_a_store_keeps_objects_whole_lists_by_folder_and_deletes(store):
    large = bytes(range(256)) * 140_000
    store.write("t/a/large", io.BytesIO(large), len(large))
    for key, data in {"t/a/é b+%.tif": b"first", "t/a/empty": b"", "t/ab/other": b"x"}.items():
        put(store, key, data)
    put(store, "t/a/é b+%.tif", b"second")
    assert (get(store, "t/a/large") == large, store.size("t/a/large")) == (True, len(large))
    assert (get(store, "t/a/é b+%.tif"), get(store, "t/a/empty")) == (b"second", b"")
    assert sorted(store.keys("t/a")) == ["t/a/empty", "t/a/large", "t/a/é b+%.tif"]
    delete_folder(store, "t/a")
    store.delete(["t/a/large"])
    assert list(store.keys("t")) == ["t/ab/other"]
    for read in (store.size, lambda key: get(store, key)):
        with pytest.raises(NotFound):
            read("t/a/large")


def test_the_migrations_build_the_schema_that_the_code_uses(server):
    (ledger := Ledger(server.config())).migrate()
    with ledger.transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    ledger.engine.dispose()


def test_a_plate_goes_through_with_tls_everywhere_and_a_password_for_kafka(tmp_path, small, monkeypatch):
    with running(Stack(tmp_path / "stack", secure=True, threads=1)) as stack:
        monkeypatch.setenv("PHENOSTREAM_CA_FILE", str(stack.certificate))
        assert_same_files(
            screen_on(stack, **small).folder, phenostream.screen(**small | {"out": tmp_path / "local"}).folder
        )
        with Rest(stack, verify=ssl.create_default_context(cafile=stack.certificate)) as rest:
            assert rest.get("runs").json()["runs"][0]["state"] == "done"
        with pytest.raises(Unavailable):
            open_bus(stack.config(kafka_password="wrong")).prepare()
        with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
            open_store(stack.config(ca_file=None)).prepare()


def test_the_protos_pass_buf_lint():
    subprocess.run([program("buf"), "lint", ROOT / "protos"], check=True)


def test_the_generated_code_is_not_stale(tmp_path):
    protos = sorted((ROOT / "protos").rglob("*.proto"))
    outputs = [f"--{kind}_out={tmp_path}" for kind in ("python", "pyi", "grpc_python")]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'protos'}", *outputs, *protos], check=True)
    fresh, kept = (
        {p.name: p.read_text() for p in (top / "phenostream" / "v1").glob("*_pb2*")} for top in (tmp_path, ROOT / "src")
    )
    assert fresh == kept, "run `make protos`"
