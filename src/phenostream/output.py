"""The output folder: one run at a time, and results that appear whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from phenostream.errors import InputError
from phenostream.images.discovery import WORK_FOLDER

# `run.json` goes first and comes back last, so a folder that has it holds one run's results and all of them.
RESULTS = (
    *("run.json", "report.html", "objects.parquet", "masks", "reference"),
    *("fields.csv", "wells.csv", "treatments.csv", "curves.csv", "counts.csv", "shares.csv", "comparisons.csv"),
    *("populations.csv", "pictures.csv", "detections.json", "evaluation.json"),
)


@dataclass(frozen=True)
class Output:
    folder: Path

    @property
    def work(self) -> Path:
        return self.folder / WORK_FOLDER

    @contextmanager
    def replacing_results(self) -> Iterator[Path]:
        """An empty folder, whose files replace the results if the block succeeds."""
        new, old = self.work / "new", self.work / "old"
        for folder in (new, old):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        try:
            yield new
            for name in RESULTS:
                if (self.folder / name).exists():
                    (self.folder / name).rename(old / name)
            for name in reversed(RESULTS):
                if (new / name).exists():
                    (new / name).rename(self.folder / name)
            shutil.rmtree(old)
        finally:
            shutil.rmtree(new, ignore_errors=True)


@contextmanager
def open_output(folder: Path) -> Iterator[Output]:
    output = Output(folder)
    foreign = [] if output.work.is_dir() else [name for name in RESULTS if (folder / name).exists()]
    if foreign:
        raise InputError(f"--out {folder} already holds {foreign[0]}, which would be replaced; choose another folder")
    try:
        output.work.mkdir(parents=True, exist_ok=True)
        with FileLock(output.work / "lock", blocking=False):
            yield output
    except Timeout as error:
        raise InputError(f"--out {folder} is in use by another run; wait for it or choose another folder") from error
    except OSError as error:
        raise InputError(f"cannot write the results to {folder}: {error.strerror or error}") from error
