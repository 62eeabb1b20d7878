"""Worker processes. A job that kills its process costs no other job."""

import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool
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


def usable_cores() -> int:
    """Within the container's CPU quota and the process's affinity."""
    return int(loky.cpu_count())


def _start(prepare: Callable[[], None] | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if prepare:
        prepare()


class Workers:
    """`prepare` runs in each process as it starts, which is at once, while the caller gets on with other things."""

    def __init__(self, count: int, prepare: Callable[[], None] | None = None) -> None:
        self._count, self._prepare = count, prepare
        self._pool = self._new_pool()

    def _new_pool(self) -> Any:
        pool = loky.ProcessPoolExecutor(self._count, initializer=_start, initargs=(self._prepare,), env=ENVIRONMENT)
        pool.submit(int)
        return pool

    def _restart(self) -> None:
        self._pool.shutdown(kill_workers=True)
        self._pool = self._new_pool()

    def run(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[tuple[Job, Result | None]]:
        """Each job with its result, as they finish. The result is None for a job that kills its process."""
        waiting = deque(jobs)
        running: dict[Future, Job] = {}
        while waiting or running:
            try:
                while waiting and len(running) < 2 * self._count:
                    future = self._pool.submit(work, waiting[0])
                    running[future] = waiting.popleft()
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    result = future.result()
                    yield running.pop(future), result
            except BrokenProcessPool:
                # Any of these may be the cause, so each gets the pool to itself.
                suspects, running = list(running.values()), {}
                self._restart()
                for job in suspects:
                    yield job, self._alone(work, job)

    def _alone(self, work: Callable[[Job], Result], job: Job) -> Result | None:
        try:
            return self._pool.submit(work, job).result()
        except BrokenProcessPool:
            self._restart()
            return None

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._pool.shutdown(kill_workers=True)
