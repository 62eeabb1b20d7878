"""The stack. Everything listens on 127.0.0.1, on ports chosen at the first start and kept."""

import base64
import json
import secrets
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import grpc
import httpx
from grpc_health.v1 import health_pb2, health_pb2_grpc

from phenostream.running.client.channel import open_channel
from phenostream_services.platform.config import Config
from phenostream_services.platform.topics import STAGES
from stack import tools
from stack.processes import Processes

COMPONENTS = ("kafka", "minio", "postgres")
SERVICES = ("gateway", *STAGES, "collector")
_POSTGRES_USER = {"user": "nobody", "cwd": "/"} if tools.IS_ROOT else {}


def free_port(taken=()):
    """Below the range from which the system numbers outgoing connections, so that it is still free after a restart."""
    while True:
        port = 12_000 + secrets.randbelow(10_000)
        with suppress(OSError), ExitStack() as held:
            for each in (port, port + 10_000):  # SeaweedFS also takes the port 10,000 higher.
                held.enter_context(socket.create_server(("127.0.0.1", each)))
            if port not in taken:
                return port


class Stack:
    """With `secure`, every connection but PostgreSQL's uses TLS, and Kafka needs a password."""

    def __init__(self, folder, secure=False, **settings):
        self.folder, self.secure, self.settings = Path(folder).resolve(), secure, settings
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        self.processes = Processes(self.folder)
        self._file = self.folder / "state.json"
        new = {"id": secrets.token_hex(16), "password": secrets.token_hex(16), "ports": {}}
        self._state = json.loads(self._file.read_text()) if self._file.exists() else new
        self.password, self.certificate = self._state["password"], self.folder / "certs" / "public.crt"
        self._postgres = tools.CACHE / f"postgres-{self._state['id']}" if tools.IS_ROOT else self.folder / "postgres"
        for name in (*COMPONENTS, "controller", "http", *SERVICES, *(f"{name}-metrics" for name in SERVICES)):
            self.port(name)

    def port(self, name):
        ports = self._state["ports"]
        if name not in ports:
            ports[name] = free_port(ports.values())
            self._file.write_text(json.dumps(self._state, indent=1))
        return ports[name]

    def address(self, name):
        return f"{'https' if self.secure else 'http'}://127.0.0.1:{self.port(name)}"

    @property
    def token(self):
        return (self.folder / "home" / "token").read_text().strip()

    @property
    def service_token(self):
        return (self.folder / "home" / "service-token").read_text().strip()

    def environment(self):
        """The services' settings. A setting given as None is left out."""
        settings = {
            "home": self.folder / "home",
            "http_port": self.port("http"),
            **{f"{name}_address": self.address(name) for name in STAGES},
            "database_url": f"postgresql://phenostream:{self.password}@127.0.0.1:{self.port('postgres')}/postgres",
            "s3_url": self.address("minio"),
            "s3_access_key": "phenostream",
            "s3_secret_key": self.password,
            "kafka_servers": f"127.0.0.1:{self.port('kafka')}",
            "kafka_partitions": 4,
            "kafka_session_seconds": 6,
        }
        if self.secure:
            settings |= {"tls_cert": self.certificate, "tls_key": self.certificate.with_name("private.key")}
            settings |= {"ca_file": self.certificate, "kafka_protocol": "SASL_SSL"}
            settings |= {"kafka_username": "phenostream", "kafka_password": self.password}
        settings |= self.settings
        return {f"PHENOSTREAM_{name.upper()}": str(value) for name, value in settings.items() if value is not None}

    def config(self, **changes):
        given = {name.removeprefix("PHENOSTREAM_").lower(): value for name, value in self.environment().items()}
        return Config(**given | {"destinations": ()} | changes)

    def rest(self):
        headers = {"Authorization": f"Bearer {self.token}"}
        return httpx.Client(base_url=f"{self.address('http')}/v1", headers=headers, timeout=600, trust_env=False)

    def serve(self, *arguments):
        """What a `phenostream-serve` command prints."""
        command = [sys.executable, "-m", "phenostream_services", *arguments]
        return subprocess.check_output(command, env=self.environment(), text=True).strip()

    def up(self, components=COMPONENTS, services=SERVICES):
        """Start whatever is not running, and wait until it all answers."""
        if self.secure and not self.certificate.exists():
            self._make_certificate()
        for names in (components, services):
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(self.ensure, names))
        return self

    def ensure(self, name, seconds=120):
        """A service's second replica is named as in `detection-2`."""
        deadline, starts = time.monotonic() + seconds, 0
        while not (self.processes.find(name) and self._answers(name)):
            if not self.processes.find(name) and (starts := starts + 1) <= 5:
                getattr(self, f"_start_{name}", lambda: self._start_service(name))()
            elif starts > 5 or time.monotonic() > deadline:
                raise RuntimeError(f"{name} did not start:\n{self.processes.log(name).read_text()[-3000:]}")
            time.sleep(0.2)

    def down(self):
        names = self.processes.names()
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(self.processes.end, [name for name in names if name not in COMPONENTS]))
            list(
                pool.map(
                    lambda n: self.processes.end(n, signal.SIGINT if n == "postgres" else signal.SIGTERM), COMPONENTS
                )
            )

    def destroy(self):
        for name in self.processes.names():
            self.processes.end(name, signal.SIGQUIT if name == "postgres" else signal.SIGKILL)
        shutil.rmtree(self._postgres, ignore_errors=True)

    def _answers(self, name):
        with suppress(OSError, grpc.RpcError):
            if name == "postgres":
                check = [tools.program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(self.port(name))]
                return not subprocess.run(check, check=False).returncode
            if name == "kafka":
                socket.create_connection(("127.0.0.1", self.port(name)), 1).close()
                return True
            if name == "minio":
                context = ssl.create_default_context(cafile=self.certificate if self.secure else None)
                opener = urllib.request.build_opener(
                    urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
                )
                opener.open(f"{self.address(name)}/minio/health/cluster", timeout=2).close()
                return True
            with open_channel(self.address(name), self.certificate if self.secure else None) as channel:
                reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=2)
                return reply.status == reply.SERVING
        return False

    def _start_service(self, name):
        ports = {"PHENOSTREAM_GRPC_PORT": self.port(name), "PHENOSTREAM_METRICS_PORT": self.port(f"{name}-metrics")}
        command = [sys.executable, "-m", "phenostream_services", name.partition("-")[0]]
        self.processes.start(name, command, self.environment() | ports)

    def _start_minio(self):
        command = [tools.program("minio"), "server", self.folder / "minio", "--certs-dir", self.certificate.parent]
        command += ["--address", f"127.0.0.1:{self.port('minio')}"]
        quiet = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off"}
        self.processes.start(
            "minio", command, quiet | {"MINIO_ROOT_USER": "phenostream", "MINIO_ROOT_PASSWORD": self.password}
        )

    def _start_postgres(self):
        data, initdb = self._postgres / "data", tools.program("initdb")
        if not (data / "PG_VERSION").exists():
            self._postgres.mkdir(0o700, exist_ok=True)
            (password := self._postgres / "password").write_text(self.password)
            for path in (self._postgres, password) if tools.IS_ROOT else ():
                shutil.chown(path, "nobody")
            command = [
                initdb,
                "-D",
                data,
                "-U",
                "phenostream",
                "-A",
                "scram-sha-256",
                "--pwfile",
                password,
            ]
            subprocess.run(
                [*command, "-E", "UTF8", "--no-locale", "--no-sync"],
                check=True,
                stdout=subprocess.DEVNULL,
                **_POSTGRES_USER,
            )
        command = [tools.program("postgres"), "-D", data, "-h", "127.0.0.1", "-p", self.port("postgres"), "-k", ""]
        self.processes.start("postgres", command, **_POSTGRES_USER)

    def _start_kafka(self):
        broker, controller = (f"127.0.0.1:{self.port(name)}" for name in ("kafka", "controller"))
        protocol = "SASL_SSL" if self.secure else "PLAINTEXT"
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"BROKER://{broker},CONTROLLER://{controller}",
            "advertised.listeners": f"BROKER://{broker}",
            "listener.security.protocol.map": f"BROKER:{protocol},CONTROLLER:PLAINTEXT",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "BROKER",
            "log.dirs": self.folder / "kafka",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 500,
        }
        users = []
        if self.secure:
            login = "org.apache.kafka.common.security.scram.ScramLoginModule required"
            login += f' username="phenostream" password="{self.password}";'
            properties |= {
                "sasl.enabled.mechanisms": "SCRAM-SHA-512",
                "sasl.mechanism.inter.broker.protocol": "SCRAM-SHA-512",
                "listener.name.broker.scram-sha-512.sasl.jaas.config": login,
                **dict.fromkeys(("ssl.keystore.type", "ssl.truststore.type"), "PEM"),
                "ssl.keystore.location": self.certificate.with_name("both.pem"),
                "ssl.truststore.location": self.certificate,
            }
            users = ["--add-scram", f"SCRAM-SHA-512=[name=phenostream,password={self.password}]"]
        (file := self.folder / "kafka.properties").write_text("".join(f"{k}={v}\n" for k, v in properties.items()))
        java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", tools.kafka_classpath()]
        java += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        if not (self.folder / "kafka" / "meta.properties").exists():
            cluster = base64.urlsafe_b64encode(b"\x10" + bytes.fromhex(self._state["id"])[1:]).decode().rstrip("=")
            command = [*java, "kafka.tools.StorageTool", "format", "-t", cluster, "-c", file, *users]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        self.processes.start("kafka", [*java, "kafka.Kafka", file])

    def _make_certificate(self):
        key = self.certificate.with_name("private.key")
        key.parent.mkdir()
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost", "-days", "30"]
        command += ["-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost", "-keyout", key, "-out", self.certificate]
        subprocess.run(command, check=True, capture_output=True)
        key.with_name("both.pem").write_text(key.read_text() + self.certificate.read_text())


class OneComputer(Stack):
    """`phenostream-serve all`, with no Kafka, S3 or PostgreSQL."""

    def __init__(self, folder, **settings):
        nothing = dict.fromkeys(("database_url", "s3_url", "kafka_servers"))
        super().__init__(folder, **nothing | settings)

    def address(self, name):
        return super().address("all" if name == "gateway" else name)

    def up(self):
        return super().up((), ["all"])
