"""Which files of an output folder are a run's own. All others are the user's."""

import csv
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from phenostream.data.errors import InputError
from phenostream.files.output.swap import FORMAT_VERSION, Digests, files_under, is_plain_file, is_unchanged

RECORD = "written.json"
NAMES_ONLY = "written"
"""The record of release 0.2.0: the names at the top of the folder, and no digests."""
UNKNOWN = "unknown"
"""In place of the digest of a result that has outlived such a record."""
_USUAL_IN_FOLDERS = (
    "reference/manifest.json",
    "reference/scorer.safetensors",
    "classifier/manifest.json",
    "classifier/scorer.safetensors",
    "ctc/*/res_track.txt",
    "ctc/*/mask[0-9]*.tif",
    "napari/[0-9][0-9]*-*.csv",
)


@dataclass(frozen=True)
class Recorded:
    """Results whose digests are known. A file that has changed since is the user's."""

    folder: Path
    digests: Digests

    def names(self) -> list[str]:
        return list(self.digests)

    def may_move(self, name: str) -> bool:
        """Whether the file is still as a run wrote it, as far as that can be told."""
        if self.digests.get(name) == UNKNOWN:
            return is_plain_file(self.folder, name)
        return is_unchanged(self.folder, name, self.digests.get(name))

    def digest(self, name: str) -> str:
        return self.digests[name]


@dataclass(frozen=True)
class Unrecorded:
    """Results whose digests are not known. The user may have edited any of them, so none may be deleted."""

    folder: Path
    tops: frozenset[str] | None
    """The files and folders that were written at the top, if that is known."""

    def names(self) -> list[str]:
        """The files that a run is likely to have written."""
        masks = {f"masks/{row.get('field')}.tif" for row in read_fields(self.folder)}
        tops = self.tops or frozenset()
        inside = [f"{top}/{name}" for top in tops for name in files_under(self.folder / top)]
        usual = [name for name in inside if _is_usual(name)]
        return [*tops, *masks, *usual]

    def may_move(self, name: str) -> bool:
        """Whether it is a plain file in a place where a run may have written it."""
        is_listed = self.tops is None or PurePosixPath(name).parts[0] in self.tops
        return is_listed and is_plain_file(self.folder, name)

    def digest(self, name: str) -> str:
        return UNKNOWN


def _is_usual(name: str) -> bool:
    path = PurePosixPath(name)
    return any(path.match(pattern) for pattern in _USUAL_IN_FOLDERS)


def earlier_results(folder: Path, work: Path) -> Recorded | Unrecorded:
    """What earlier runs left in `folder`, according to the record in its hidden folder `work`.

    Raises `InputError` if the record is from a newer release.
    """
    if (work / NAMES_ONLY).exists():
        listed = (work / NAMES_ONLY).read_text(encoding="utf-8", errors="replace").split()
        tops = frozenset(name for name in listed if name == Path(name).name and not name.startswith("."))
        return Unrecorded(folder, tops)
    if not work.is_dir():
        return Recorded(folder, {})
    try:
        record = json.loads((work / RECORD).read_bytes())
        version = int(record["format_version"])
        digests = dict(record["files"])
    except (FileNotFoundError, ValueError, TypeError, KeyError):
        has_results = (folder / "report.html").exists() or (folder / "run.json").exists()
        return Unrecorded(folder, None) if has_results else Recorded(folder, {})
    if version > FORMAT_VERSION:
        raise InputError(f"--out {folder} was written by a newer Phenostream; upgrade, or choose another folder")
    return Recorded(folder, digests)


def start_record(work: Path) -> None:
    """Say of a folder that no run has written to it yet."""
    (work / RECORD).write_text(json.dumps({"format_version": FORMAT_VERSION, "files": {}}), encoding="utf-8")


def read_fields(folder: Path) -> list[dict[str, str]]:
    """The rows of `fields.csv`, or none if it cannot be read."""
    with suppress(OSError, ValueError, csv.Error), (folder / "fields.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
    return []
