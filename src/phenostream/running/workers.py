"""Worker processes. A job that kills or hangs its process costs no other job."""

import gc
import json
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from queue import SimpleQueue
from types import TracebackType
from typing import Any, BinaryIO, TypeVar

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
_TICK_SECONDS = 1
_notice: BinaryIO | None = None
"""In a worker, the file whose first line tells the parent of the `time_limit` in force."""


class Crash(Exception):
    """A job killed its process each time, or did not finish."""

    def __init__(self, reason: str, subject: str = "") -> None:
        super().__init__(reason)
        self.subject = subject
        """That of the `time_limit` that was in force, if any."""


@contextmanager
def time_limit(seconds: float, reason: str, subject: str = "") -> Iterator[None]:
    """Within a job: if the block takes longer, its process is killed and the job ends in `Crash(reason, subject)`.

    The parent keeps the time, since a library that hangs may never let the interpreter run again.
    """

    def post(line: str) -> None:
        if _notice:
            _notice.seek(0)
            _notice.write(f"{line}\n".encode())

    post(json.dumps({"seconds": seconds, "reason": reason, "subject": subject, "since": time.monotonic()}))
    try:
        yield
    finally:
        post("")


def _limit_in_force(notice: Path | None) -> dict[str, Any] | None:
    if notice:
        with suppress(OSError, ValueError), notice.open("rb") as file:
            return dict(json.loads(file.readline()))
    return None


def _start(parent: int, prepare: Callable[[], None] | None, notice: Path | None) -> None:
    global _notice

    def end_with_the_parent() -> None:
        while os.getppid() == parent or os.name == "nt":
            time.sleep(1)
        if notice:
            shutil.rmtree(notice.parent, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_the_parent, daemon=True).start()
    _notice = notice.open("wb", buffering=0) if notice else None
    if prepare:
        gc.disable()  # What is imported lives as long as the process.
        prepare()
        gc.freeze()
        gc.enable()


class Workers:
    """`prepare` runs in each process as it starts, which is at once, while the caller gets on with other things.

    `seconds` limits every job as a whole. Without it, a job may limit its own parts with `time_limit`.
    """

    def __init__(
        self,
        count: int,
        prepare: Callable[[], None] | None = None,
        seconds: float | None = None,
        environment: dict[str, str] | None = None,
    ) -> None:
        self._prepare, self._seconds, self._environment = prepare, seconds, ENVIRONMENT | (environment or {})
        self._closed = False
        self._notices = None if seconds else Path(tempfile.mkdtemp(prefix="phenostream-"))
        # A pool for each process, so that it is known which job a crash belongs to.
        self._processes: list[Any] = []
        self._started: list[Future] = []
        self._free: SimpleQueue[int] = SimpleQueue()
        self._line = ThreadPoolExecutor(1, "worker")
        self.grow(count)

    def grow(self, count: int) -> None:
        """Have at least so many processes. Call it only while no job is running."""
        if count <= len(self._processes):
            return
        for index in range(len(self._processes), count):
            self._processes.append(self._new_process(index))
            self._started.append(self._processes[index].submit(int))
            self._free.put(index)
        self._line.shutdown()
        self._line = ThreadPoolExecutor(count, "worker")

    def _notice(self, index: int) -> Path | None:
        return self._notices / str(index) if self._notices else None

    def _new_process(self, index: int) -> Any:
        notice = self._notice(index)
        if notice:
            notice.write_bytes(b"")
        return loky.ProcessPoolExecutor(
            1, initializer=_start, initargs=(os.getpid(), self._prepare, notice), env=self._environment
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
                    overrun = self._wait(future, index)
                    if not overrun:
                        return future.result()
                    self._replace(index)
                    raise overrun
                except BrokenProcessPool:
                    limit = _limit_in_force(self._notice(index))
                    self._replace(index)
            subject = limit["subject"] if limit else ""
            raise Crash("its worker crashed; the file may be damaged, or too large for the memory", subject)
        finally:
            self._free.put(index)

    def _wait(self, future: Future, index: int) -> Crash | None:
        """Until the job has ended, or has overrun a limit."""
        if self._seconds:
            in_time = wait([future], self._seconds).done
            return None if in_time else Crash(f"it was not finished after {self._seconds:g} seconds")
        # Ticks are counted, not the clock, so that a run which was suspended for a while is not taken to have hung.
        limit, waited = None, 0
        while not wait([future], _TICK_SECONDS).done:
            before, limit = limit, _limit_in_force(self._notice(index))
            waited = waited + _TICK_SECONDS if limit == before else 0
            if limit and waited >= limit["seconds"]:
                return Crash(limit["reason"], limit["subject"])
        return None

    def _replace(self, index: int) -> None:
        self._processes[index].shutdown(kill_workers=True)
        if not self._closed:
            self._processes[index] = self._new_process(index)

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._closed = True
        self._line.shutdown(wait=False, cancel_futures=True)
        for process in self._processes:
            process.shutdown(kill_workers=True)
        if self._notices:
            shutil.rmtree(self._notices, ignore_errors=True)
