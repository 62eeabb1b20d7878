"""One process's life: start its parts, say that it is ready, and drain on SIGTERM."""

import logging
import signal
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING

from prometheus_client import start_http_server

from phenostream.data.errors import InputError
from phenostream.models.cores import usable_cores
from phenostream.models.host import hosting
from phenostream_services.platform import observability, tracing
from phenostream_services.platform.bus import open_bus
from phenostream_services.platform.config import GRPC_PORTS, Config
from phenostream_services.platform.consumer import BatchHandler, Consumer, Handler, patiently
from phenostream_services.platform.credentials import check_service_token, service_token
from phenostream_services.platform.pools import Pool
from phenostream_services.platform.rpc import Server
from phenostream_services.platform.stage_methods import Request, Response, StageMethod
from phenostream_services.platform.store import open_store
from phenostream_services.platform.topics import LANES

if TYPE_CHECKING:
    from phenostream_services.platform.ledger import Ledger

log = logging.getLogger(__name__)
_MOST_CLINICAL_THREADS = 4
_WITHOUT_NETWORKS = ("gateway", "tiling", "novelty", "collector")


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
        self.stage_calls: dict[StageMethod, Callable] = {}
        """Those of the stages that run in this process."""
        self.field_pool = Pool(self.threads, config.field_seconds)
        self.call_pool = Pool(config.call_workers, config.call_seconds)
        self.clinical_pool = Pool(1, config.call_seconds, min(self.threads, _MOST_CLINICAL_THREADS))
        tracing.start(name, self.closing)
        self._loops: list[threading.Thread] = []
        self._broken = False

    @cached_property
    def ledger(self) -> "Ledger":
        """The stages have none, and so never load its libraries."""
        from phenostream_services.platform.ledger import Ledger

        ledger = Ledger(self.config)
        self.before_ready.append(ledger.migrate)
        return ledger

    def offer(self, calls: Mapping[StageMethod, Callable]) -> None:
        """Serve a stage's direct calls, each a function of its request. In `all`, the gateway alone serves them."""
        self.stage_calls.update(calls)
        if self.name != "all":
            handlers: dict[StageMethod, Callable] = {method: partial(self._answer_peer, method) for method in calls}
            self.server.add_stage_methods(handlers, partial(check_service_token, service_token(self.config)))

    def answer(self, method: StageMethod[Request, Response], request: Request) -> Response:
        """A direct call to a stage that runs in this process."""
        response: Response = self.stage_calls[method](request)
        digest = getattr(response, "model_digest", "")
        observability.note_models(method.stage, {"model": digest} if digest else {})
        return response

    def _answer_peer(self, method: StageMethod[Request, Response], project: str, request: Request) -> Response:
        return self.answer(method, request)

    def consume(self, topic: str, handle: Handler, threads: int, handle_all: BatchHandler | None = None) -> None:
        self.in_background(Consumer(self.bus, self.store, topic, handle, threads, self.stop, handle_all).run)

    def consume_stage(
        self, stage: str, handle: Handler, threads: int | None = None, handle_all: BatchHandler | None = None
    ) -> None:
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
            self._start_pools()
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

    def _start_pools(self) -> None:
        networks: dict[str, str] = {}
        if self.name not in _WITHOUT_NETWORKS:
            host = hosting(self.config.device, observability.BATCHES.observe, self.config.model_memory_bytes)
            networks = self.closing.enter_context(host)
        for pool in (self.field_pool, self.call_pool, self.clinical_pool):
            if pool.is_needed:
                workers = self.closing.enter_context(pool.start(networks))
                self.before_ready.append(workers.wait_until_ready)

    def _serve_metrics(self) -> None:
        port = GRPC_PORTS[self.name] - 40_000 if self.config.metrics_port is None else self.config.metrics_port
        try:
            start_http_server(port, self.config.host)
        except OSError as error:
            raise InputError(f"cannot serve metrics on port {port}; set PHENOSTREAM_METRICS_PORT ({error})") from error
