"""Worker processes. A job that kills or hangs its process costs no other job."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from queue import SimpleQueue
from types import TracebackType
from typing import Any, TypeVar

import loky

Job = TypeVar("Job")
Result = TypeVar("Result")

ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"),
    # glibc would hand each freed image back to the kernel, and fault it in again for the next field.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
}
_TRIES = 2


class Crash(Exception):
    """A job killed its process each time, or did not finish."""


def usable_cores() -> int:
    """Within the container's CPU quota and the process's affinity."""
    return int(loky.cpu_count())


def _start(parent: int, prepare: Callable[[], None] | None) -> None:
    def end_with_the_parent() -> None:
        while os.getppid() == parent or os.name == "nt":
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_the_parent, daemon=True).start()
    if prepare:
        prepare()


class Workers:
    """`prepare` runs in each process as it starts, which is at once, while the caller gets on with other things."""

    def __init__(
        self,
        count: int,
        prepare: Callable[[], None] | None = None,
        seconds: float | None = None,
        environment: dict[str, str] | None = None,
    ) -> None:
        self._prepare, self._seconds, self._environment = prepare, seconds, ENVIRONMENT | (environment or {})
        self._closed = False
        # A pool for each process, so that it is known which job a crash belongs to.
        self._processes = [self._new_process() for _ in range(count)]
        self._started = [process.submit(int) for process in self._processes]
        self._free: SimpleQueue[int] = SimpleQueue()
        for index in range(count):
            self._free.put(index)
        self._line = ThreadPoolExecutor(count, "worker")

    def _new_process(self) -> Any:
        return loky.ProcessPoolExecutor(
            1, initializer=_start, initargs=(os.getpid(), self._prepare), env=self._environment
        )

    def wait_until_ready(self) -> None:
        for started in self._started:
            started.result()

    def call(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """From any thread. Calls are served in the order in which they came."""
        return self._line.submit(self._on_a_free_process, work, arguments).result()

    def run(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[tuple[Job, Result | Crash]]:
        """Each job with its result, as they finish."""
        waiting = iter(jobs)
        running: dict[Future, Job] = {}
        while True:
            for job in islice(waiting, 2 * len(self._processes) - len(running)):
                running[self._line.submit(self._on_a_free_process, work, (job,))] = job
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                error = future.exception()
                yield running.pop(future), error if isinstance(error, Crash) else future.result()

    def _on_a_free_process(self, work: Callable[..., Result], arguments: tuple) -> Result:
        index = self._free.get()
        try:
            for _ in range(_TRIES):
                try:
                    future = self._processes[index].submit(work, *arguments)
                    if wait([future], self._seconds).done:
                        return future.result()
                    self._replace(index)
                    raise Crash(f"it was not finished after {self._seconds:g} seconds")
                except BrokenProcessPool:
                    self._replace(index)
            raise Crash("its worker crashed; the file may be damaged, or too large for the memory")
        finally:
            self._free.put(index)

    def _replace(self, index: int) -> None:
        self._processes[index].shutdown(kill_workers=True)
        if not self._closed:
            self._processes[index] = self._new_process()

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._closed = True
        self._line.shutdown(wait=False, cancel_futures=True)
        for process in self._processes:
            process.shutdown(kill_workers=True)
