"""What every trainer is given, and how its model is saved."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import cv2
import torch
from filelock import FileLock, Timeout

from phenostream.data.errors import InputError
from phenostream.models.bundle import Model, check_replaceable


@dataclass(frozen=True)
class Job:
    data: Path
    out: Path
    val: Path | None
    deadline: float
    """On the monotonic clock."""
    steps: int | None
    seed: int
    credit: str
    axes: str | None
    threads: int
    device: str | None
    progress: Callable[[str, int, int], None]

    @property
    def where(self) -> str:
        return self.device or ("cuda" if torch.cuda.is_available() else "cpu")


AnyJob = TypeVar("AnyJob", bound=Job)


def train_and_save(job: AnyJob, train: Callable[[AnyJob], Model]) -> Model:
    if job.device not in (None, "cpu", "cuda") or (job.device == "cuda" and not torch.cuda.is_available()):
        raise InputError(f"--device {job.device}: no such device was found")
    check_replaceable(job.out)
    torch.set_num_threads(job.threads)
    cv2.setNumThreads(1)
    torch.manual_seed(job.seed)
    try:
        job.out.mkdir(parents=True, exist_ok=True)
        with FileLock(job.out / ".lock", blocking=False):
            model = train(job)
            model.save(job.out)
            for name in (".checkpoint", ".lock"):
                with suppress(OSError):
                    (job.out / name).unlink()
    except Timeout as error:
        raise InputError(f"--out {job.out} is in use by another training") from error
    except OSError as error:
        raise InputError(f"cannot write the model to {job.out}: {error.strerror or error}") from error
    return model
