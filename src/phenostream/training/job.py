"""What every trainer is given, and how its model is saved. It can be imported without torch."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2

from phenostream.data.errors import InputError
from phenostream.models.bundle import Model, check_replaceable

CHECKPOINT_FILE = ".checkpoint"
MOST_PROBLEMS_KEPT = 200
"""In a manifest's list of the files and annotations that could not be used."""
_LOCK_FILE = ".lock"

Progress = Callable[[str, int, int], None]
"""Called with the name of a step, how much of it is done, and its total. With a total of 0, the name is a message."""


@dataclass(frozen=True)
class Job:
    data: Path
    out: Path
    val: Path | None
    deadline: float
    """In seconds on the monotonic clock."""
    steps: int | None
    seed: int
    credit: str
    axes: str | None
    threads: int
    requested_device: str | None
    progress: Progress

    @property
    def device(self) -> str:
        """The one that was requested, or else `cuda` where there is a GPU."""
        import torch

        return self.requested_device or ("cuda" if torch.cuda.is_available() else "cpu")

    def seconds_left(self) -> float:
        """Negative once the deadline has passed."""
        return self.deadline - time.monotonic()

    def tell(self, message: str) -> None:
        """Show the user a message between the progress reports."""
        self.progress(message, 0, 0)


def train_and_save(job: Job, train: Callable[[], Model]) -> Model:
    """Seed torch, call `train` with `job.out` locked against other trainings, and save its model there."""
    import torch
    from filelock import FileLock, Timeout

    device = job.requested_device
    if device not in (None, "cpu", "cuda") or (device == "cuda" and not torch.cuda.is_available()):
        raise InputError(f"--device {device}: no such device was found")
    check_replaceable(job.out)
    torch.set_num_threads(job.threads)
    cv2.setNumThreads(1)
    torch.manual_seed(job.seed)
    try:
        job.out.mkdir(parents=True, exist_ok=True)
        with FileLock(job.out / _LOCK_FILE, blocking=False):
            model = train()
            model.save(job.out)
            for name in (CHECKPOINT_FILE, _LOCK_FILE):
                with suppress(OSError):
                    (job.out / name).unlink()
    except Timeout as error:
        raise InputError(f"--out {job.out} is in use by another training") from error
    except OSError as error:
        raise InputError(f"cannot write the model to {job.out}: {error.strerror or error}") from error
    return model
