"""Working on images that are already in memory. No decoder can crash on them, so no process is needed."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Self, TypeVar

from threadpoolctl import ThreadpoolController

from phenostream.models.runtime import on_device

Job = TypeVar("Job")
Result = TypeVar("Result")


@cache
def _numerical_libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (It brings a BLAS of its own, which must be loaded to be found.)

    return ThreadpoolController()


class Threads:
    """What a run needs of `Workers`, in this process. Linear algebra has one thread, as there, for the same results."""

    def __init__(self, count: int, device: str) -> None:
        self._count = count
        self._device = device

    def grow(self, count: int) -> None:
        self._count = max(self._count, count)

    def call(self, work: Callable[..., Result], *arguments: object) -> Result:
        with on_device(self._device):
            return work(*arguments)

    def run(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[tuple[Job, Result]]:
        """Each job with its result, in order."""
        listed = list(jobs)
        pool = ThreadPoolExecutor(self._count)
        try:
            yield from zip(listed, pool.map(partial(self.call, work), listed), strict=True)
        finally:
            pool.shutdown(cancel_futures=True)

    def __enter__(self) -> Self:
        self._limits = _numerical_libraries().limit(limits=1)
        return self

    def __exit__(self, *error: object) -> None:
        self._limits.restore_original_limits()
