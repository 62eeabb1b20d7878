"""Exchanging some of a folder's files for new ones: all of them or none, even if the process is killed."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath

from phenostream.data.errors import InputError

FORMAT_VERSION = 1

Digests = dict[str, str]
"""The SHA-256 of files, by their paths from a folder, with `/` between the parts."""


def file_digest(path: Path) -> str:
    """The SHA-256 of its contents, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_under(folder: Path) -> list[str]:
    """The files at any depth, as sorted paths from `folder` with `/` between the parts."""
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def is_plain_file(folder: Path, name: str) -> bool:
    """Whether it is a file that lies in the folder itself, and is not reached through a link."""
    path = folder / name
    return path.is_file() and path.resolve() == folder.resolve() / name


def is_unchanged(folder: Path, name: str, digest: str | None) -> bool:
    """Whether it is a plain file with that digest. Without a digest, it counts as changed."""
    return bool(digest) and is_plain_file(folder, name) and file_digest(folder / name) == digest


def free_name(folder: Path, name: str) -> Path:
    """`name` in that folder, with a number if it is taken."""
    paths = (folder / (f"{name}-{number}" if number > 1 else name) for number in count(1))
    return next(path for path in paths if not os.path.lexists(path))


@dataclass(frozen=True)
class Swap:
    """An exchange of files in `folder`. The caller sees to it that only one process at a time uses `work`."""

    folder: Path
    work: Path
    """A hidden folder inside `folder`, so that files move by renaming."""
    keystone: str
    """The file that goes first and comes back last, so that a folder which has it is whole."""

    @property
    def new(self) -> Path:
        return self.work / "new"

    @property
    def journal(self) -> Path:
        """It exists while files are on the move."""
        return self.work / "swap.json"

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder for the files that are to arrive."""
        self.undo()
        shutil.rmtree(self.new, ignore_errors=True)
        self.new.mkdir(parents=True)
        try:
            yield self.new
        finally:
            shutil.rmtree(self.new, ignore_errors=True)

    def apply(
        self,
        arriving: Digests,
        leaving: Iterable[str],
        *,
        keep_in: Path | None = None,
        record: Path | None = None,
        staying: Digests | None = None,
    ) -> None:
        """The files that leave are deleted, or moved to the new folder `keep_in`.

        The swap counts from the moment that its journal goes. If `record` is given the journal is renamed to that,
        so the record's `files`, which are those `arriving` and `staying`, can never disagree with the folder.
        """
        aside = keep_in or self.work / f"replaced-{uuid.uuid4().hex[:8]}"
        leaving = self._keystone_last(leaving)[::-1]
        journal = {
            "format_version": FORMAT_VERSION,
            "files": (staying or {}) | arriving,
            "arriving": list(arriving),
            "leaving": leaving,
            "aside": aside.relative_to(self.folder).as_posix(),
        }
        self._write_journal(journal)
        try:
            for name in leaving:
                _move(name, self.folder, aside)
            for name in self._keystone_last(arriving):
                _move(name, self.new, self.folder)
            if record:
                self.journal.replace(record)
            else:
                self.journal.unlink()
        except BaseException:
            with suppress(OSError):  # The journal then stays, and the next swap starts by undoing this one.
                self.undo()
            raise
        _remove_empty_folders(self.folder, leaving)
        for replaced in self.work.glob("replaced-*"):
            shutil.rmtree(replaced, ignore_errors=True)

    def undo(self) -> None:
        """Put back the files of a swap that did not end. It may itself be cut short, and called again."""
        if not self.journal.exists():
            return
        journal = self._read_journal()
        aside = self.folder / journal["aside"]
        arriving = journal["arriving"]
        leaving = journal["leaving"]
        in_place = {name for name in leaving if not os.path.lexists(aside / name)}
        for name in reversed(self._keystone_last(arriving)):
            if name not in in_place and is_unchanged(self.folder, name, journal["files"][name]):
                (self.folder / name).unlink()
        for name in self._keystone_last(leaving):
            if is_plain_file(aside, name) and not os.path.lexists(self.folder / name):
                _move(name, aside, self.folder)
        self.journal.unlink()
        set_aside = [f"{journal['aside']}/{name}" for name in leaving]
        _remove_empty_folders(self.folder, [*arriving, *set_aside])

    def _write_journal(self, journal: dict) -> None:
        """It appears whole or not at all, and is on the disk before any file moves."""
        draft = self.journal.with_suffix(".partial")
        with draft.open("w", encoding="utf-8") as file:
            json.dump(journal, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.journal)

    def _read_journal(self) -> dict:
        try:
            journal = json.loads(self.journal.read_bytes())
            is_newer = journal["format_version"] > FORMAT_VERSION
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"{self.journal} is damaged; choose another folder") from error
        if is_newer:
            raise InputError(f"{self.folder} was written by a newer Phenostream; upgrade, or choose another folder")
        return dict(journal)

    def _keystone_last(self, names: Iterable[str]) -> list[str]:
        return sorted(names, key=lambda name: (name == self.keystone, name))


def _move(name: str, source: Path, target: Path) -> None:
    (target / name).parent.mkdir(parents=True, exist_ok=True)
    (source / name).rename(target / name)


def _remove_empty_folders(top: Path, files: Iterable[str]) -> None:
    folders = {parent for name in files for parent in PurePosixPath(name).parents[:-1]}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            (top / folder).rmdir()
