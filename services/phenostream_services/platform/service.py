"""One process's life: start its parts, say that it is ready, and drain on SIGTERM."""

import logging
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any

from google.protobuf.descriptor import ServiceDescriptor
from prometheus_client import start_http_server

from phenostream import stages
from phenostream.data.errors import InputError
from phenostream.models.cores import usable_cores
from phenostream.models.host import hosting
from phenostream.models.network import THREADS
from phenostream.running.workers import Workers
from phenostream.v1.fields_pb2 import FieldTask
from phenostream_services.platform import access, observability, tracing
from phenostream_services.platform.bus import LANES, open_bus
from phenostream_services.platform.config import GRPC_PORTS, Config
from phenostream_services.platform.consumer import Consumer, Handler, patiently
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.rpc import Server
from phenostream_services.platform.store import open_store

log = logging.getLogger(__name__)


def _preload(service: str) -> None:
    for stage in ("tiling", "detection", "classification", "anomaly") if service == "all" else [service]:
        stages.preload(stage)


class Service:
    """What a service's `mount` adds its API and its loops to. `all` mounts every service on one of these."""

    def __init__(self, name: str, config: Config) -> None:
        self.name, self.config = name, config
        self.stop = threading.Event()
        self.threads = config.threads or usable_cores()
        self.bus, self.store = open_bus(config), open_store(config)
        self.server = Server(config, GRPC_PORTS[name] if config.grpc_port is None else config.grpc_port)
        self.before_ready: list[Callable[[], object]] = [self.store.prepare, self.bus.prepare]
        self.closing = ExitStack()
        self.direct: dict[str, Callable[[FieldTask, list[bytes]], tuple[FieldTask, bytes]]] = {}
        """The stages that run in this process."""
        tracing.start(name, self.closing)
        self._loops: list[threading.Thread] = []
        self._broken = False

    @cached_property
    def ledger(self) -> Ledger:
        ledger = Ledger(self.config)
        self.before_ready.append(ledger.migrate)
        return ledger

    @cached_property
    def workers(self) -> Workers:
        return self._start_workers(self.threads, partial(_preload, self.name), {})

    @cached_property
    def clinical_worker(self) -> Workers:
        """One process that no screen's field ever occupies, and that may use every core."""
        return self._start_workers(1, partial(_preload, self.name), {THREADS: str(min(self.threads, 4))})

    @cached_property
    def _networks(self) -> dict[str, str]:
        if self.name == "tiling":
            return {}
        host = hosting(self.config.device, observability.BATCHES.observe, self.config.model_memory_bytes)
        return self.closing.enter_context(host)

    def _start_workers(self, count: int, prepare: Callable[[], None], environment: dict[str, str]) -> Workers:
        workers = Workers(count, prepare, self.config.field_seconds, self._networks | environment)
        self.before_ready.append(workers.wait_until_ready)
        return self.closing.enter_context(workers)

    def add_stage_api(self, service: ServiceDescriptor, methods: dict[str, Callable]) -> None:
        self.server.add(service, methods, partial(access.check_service_token, access.service_token(self.config)))

    def consume(self, topic: str, handle: Handler, threads: int, handle_all: Any = None) -> None:
        self.in_background(Consumer(self.bus, self.store, topic, handle, threads, self.stop, handle_all).run)

    def consume_stage(self, stage: str, handle: Handler, threads: int | None = None, handle_all: Any = None) -> None:
        for lane in LANES:
            self.consume(f"{stage}.{lane}", handle, threads or self.threads, handle_all)

    def in_background(self, loop: Callable[[], object]) -> None:
        """`loop` runs until `stop`. If it dies the process ends, so that it is restarted and never sits half alive."""

        def guarded() -> None:
            try:
                loop()
            except BaseException:
                log.exception("a loop died; stopping")
                self._broken = True
                self.stop.set()

        self._loops.append(threading.Thread(target=guarded))

    def every(self, seconds: float, chore: Callable[[], object], wake: threading.Event) -> None:
        """At that interval, and whenever `wake` is set."""

        def loop() -> None:
            while not self.stop.is_set():
                wake.clear()
                patiently(self.stop, chore)
                wake.wait(seconds)

        self.in_background(loop)

    def run(self) -> int:
        """Returns the exit status."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.stop.set())
        with self.closing:
            self._serve_metrics()
            self.server.start()
            if all(patiently(self.stop, step) for step in self.before_ready):
                for loop in self._loops:
                    loop.start()
                self.server.set_ready(True)
                log.info("ready; gRPC on %s:%d", self.config.host, self.server.port)
                while not self.stop.wait(1):
                    pass
                log.info("draining")
                self.server.set_ready(False)
                for loop in self._loops:
                    loop.join()
            self.server.stop(10)
        return int(self._broken)

    def _serve_metrics(self) -> None:
        port = GRPC_PORTS[self.name] - 40_000 if self.config.metrics_port is None else self.config.metrics_port
        try:
            start_http_server(port, self.config.host)
        except OSError as error:
            raise InputError(f"cannot serve metrics on port {port}; set PHENOSTREAM_METRICS_PORT ({error})") from error
