"""Worker processes in separate pools, so that one kind of work never waits behind another."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from phenostream.models.network import THREADS, BackendDown
from phenostream.running.workers import Workers
from phenostream_services.platform.callers import check_waiting, current_caller
from phenostream_services.platform.faults import Unavailable

Result = TypeVar("Result")


class Pool:
    """It has no processes until it is started. In `all`, the stages share each pool."""

    def __init__(self, count: int, seconds: float, network_threads: int = 1) -> None:
        """`seconds` limits each call. `network_threads` is for each process."""
        self._count, self._seconds, self._network_threads = count, seconds, network_threads
        self._preparations: list[Callable[[], None]] = []
        self._callers_line = ThreadPoolExecutor(count, "caller")

    def prepared_by(self, prepare: Callable[[], None]) -> "Pool":
        """Says that a stage needs the pool. Each process will run `prepare` as it starts."""
        self._preparations.append(prepare)
        return self

    @property
    def is_needed(self) -> bool:
        return bool(self._preparations)

    def start(self, networks: Mapping[str, str]) -> Workers:
        """`networks` is the environment that tells the processes where networks run."""
        prepare = partial(_run_each, self._preparations)
        environment = {**networks, THREADS: str(self._network_threads)}
        self._workers = Workers(self._count, prepare, self._seconds, environment)
        return self._workers

    def call(self, work: Callable[..., Result], *arguments: object) -> Result:
        """From any thread. Calls take turns, and one whose gRPC caller has gone by then is dropped."""
        caller = current_caller()

        def take_turn() -> Result:
            check_waiting(caller)
            return self._workers.call(work, *arguments)

        try:
            # A job cannot be taken out of the workers' own line, so one that may be dropped waits in front of it.
            return self._callers_line.submit(take_turn).result() if caller else take_turn()
        except BackendDown as error:
            raise Unavailable(str(error)) from error


def _run_each(preparations: Iterable[Callable[[], None]]) -> None:
    for prepare in preparations:
        prepare()
