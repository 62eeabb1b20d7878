"""The output folder: one run at a time, and results that appear whole or not at all."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from phenostream.errors import InputError
from phenostream.images.discovery import WORK_FOLDER

_USUAL = (
    *("run.json", "report.html", "objects.parquet", "masks", "reference"),
    *("fields.csv", "wells.csv", "treatments.csv", "curves.csv", "counts.csv", "shares.csv", "comparisons.csv"),
    *("populations.csv", "pictures.csv", "detections.json", "evaluation.json"),
)
"""In a folder of results these names are always a run's own. Any other is so only if a run listed it as written."""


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
            listing = self.work / "written"
            # `run.json` goes first and comes back last, so a folder that has it holds all of one run's results.
            ours = [*_USUAL, *(listing.read_text().split() if listing.exists() else ())]
            written = sorted((path.name for path in new.iterdir()), key="run.json".__eq__)
            _check_free(self.folder, [name for name in written if name not in ours])
            listing.write_text(" ".join({*ours, *written}))
            for name in ours:
                if name == Path(name).name and (self.folder / name).exists():
                    (self.folder / name).rename(old / name)
            for name in written:
                (new / name).rename(self.folder / name)
            listing.write_text(" ".join(written))
            shutil.rmtree(old)
        finally:
            shutil.rmtree(new, ignore_errors=True)


def _check_free(folder: Path, names: Iterable[str]) -> None:
    if foreign := [name for name in names if (folder / name).exists()]:
        raise InputError(f"--out {folder} already holds {foreign[0]}, which would be replaced; choose another folder")


@contextmanager
def open_output(folder: Path) -> Iterator[Output]:
    output = Output(folder)
    _check_free(folder, () if output.work.is_dir() else _USUAL)
    try:
        output.work.mkdir(parents=True, exist_ok=True)
        with FileLock(output.work / "lock", blocking=False):
            yield output
    except Timeout as error:
        raise InputError(f"--out {folder} is in use by another run; wait for it or choose another folder") from error
    except OSError as error:
        raise InputError(f"cannot write the results to {folder}: {error.strerror or error}") from error
