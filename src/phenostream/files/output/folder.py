"""The output folder: one run at a time, results that appear whole or not at all, and no loss of a user's file."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout

from phenostream.data.errors import InputError
from phenostream.files.discovery import WORK_FOLDER
from phenostream.files.output.ownership import (
    NAMES_ONLY,
    RECORD,
    UNKNOWN,
    Recorded,
    Unrecorded,
    earlier_results,
    read_fields,
    start_record,
)
from phenostream.files.output.swap import Swap, file_digest, files_under, free_name, is_unchanged

EARLIER_RESULTS = "earlier-results"
"""Where results go that cannot be shown to be unchanged, instead of being deleted."""
_HIDDEN_BY_WORK_FOLDER = ("masks", "detections.json")
"""Beside a work folder these are taken for results, and no longer for a person's annotations."""


class NotReplaced(InputError):
    """The folder holds what it held before."""


class NothingMeasured(NotReplaced):
    """Every field failed, and there are better results to keep."""


@dataclass(frozen=True)
class Output:
    folder: Path
    inputs: set[Path] = field(default_factory=set)
    """The files and the models' folders that the run reads. They are never removed or replaced."""

    @property
    def work(self) -> Path:
        return self.folder / WORK_FOLDER

    @property
    def swap(self) -> Swap:
        return Swap(self.folder, self.work, "run.json")

    def check_room(self, names: Iterable[str]) -> None:
        """Raises `InputError` if these results could not be written. `ctc/` stands for the earlier results in `ctc`."""
        names = list(names)
        folders = tuple(name for name in names if name.endswith("/"))
        with _explaining_errors(self.folder):
            earlier, inputs = earlier_results(self.folder, self.work), _identities(self.inputs)
            files = [name for name in names if not name.endswith("/")]
            files += [name for name in earlier.names() if name.startswith(folders)]
            self._making_way(self._outside_input_folders(files, inputs), earlier, inputs)

    def check_parents(self, names: Iterable[str]) -> None:
        """Raises `InputError` if a file or a link lies where one of these results needs a folder."""
        for parent in {parent for name in names for parent in PurePosixPath(name).parents[:-1]}:
            if (self.folder / parent).is_symlink() or (self.folder / parent).is_file():
                raise self._in_the_way(str(parent), "is not an ordinary folder")

    @contextmanager
    def replacing_results(self) -> Iterator[Path]:
        """An empty folder, whose files replace the results if the block succeeds."""
        with self.swap.staging() as new:
            yield new
            self._check_worth_keeping(new)
            try:
                self._replace(new)
            except OSError as error:
                raise NotReplaced(self._why_not_replaced(error)) from error

    def _replace(self, new: Path) -> None:
        earlier, inputs = earlier_results(self.folder, self.work), _identities(self.inputs)
        names = self._outside_input_folders(files_under(new), inputs)
        arriving = {name: file_digest(new / name) for name in names}
        replaced = self._making_way(names, earlier, inputs)
        outdated = {name for name in set(earlier.names()) - replaced if earlier.may_move(name)}
        staying = {name: earlier.digest(name) for name in outdated if self._is_input(name, inputs)}
        leaving = replaced | outdated.difference(staying)
        kept = free_name(self.folder, EARLIER_RESULTS) if UNKNOWN in map(earlier.digest, leaving) else None
        self.swap.apply(arriving, leaving, keep_in=kept, record=self.work / RECORD, staying=staying)
        (self.work / NAMES_ONLY).unlink(missing_ok=True)
        if kept:  # So that its masks are not taken for images.
            (kept / WORK_FOLDER).mkdir()

    def _making_way(self, names: list[str], earlier: Recorded | Unrecorded, inputs: Collection[tuple]) -> set[str]:
        """The earlier results that lie where these are to go. Anything else that lies there is an error."""
        self.check_parents(names)
        written = set(earlier.names())
        spellings = {name.casefold(): name for name in written}
        found = set()
        for name in names:
            if not os.path.lexists(self.folder / name):
                continue
            if _identity(self.folder / name) in inputs:
                raise self._in_the_way(name, "this run reads")
            # Windows and macOS find a file whatever the case of its letters.
            known = name if name in written else spellings.get(name.casefold(), name)
            if _identity(self.folder / known) != _identity(self.folder / name) or not earlier.may_move(known):
                raise self._in_the_way(name, "was changed after its run" if name in written else "no run wrote")
            found.add(known)
        return found

    def _in_the_way(self, name: str, why: str) -> NotReplaced:
        return NotReplaced(
            f"--out {self.folder} already holds {name}, which {why}, and a new result would replace it; "
            "move or rename it, or choose another folder"
        )

    def _outside_input_folders(self, names: list[str], inputs: Collection[tuple]) -> list[str]:
        """A model that the run was given stays, in place of the one that the run would save there."""
        tops = {name.partition("/")[0] for name in names if "/" in name}
        given = tuple(f"{top}/" for top in tops if _identity(self.folder / top) in inputs)
        return [name for name in names if not name.startswith(given)]

    def _is_input(self, name: str, inputs: Collection[tuple]) -> bool:
        return any(_identity(self.folder / each) in inputs for each in (name, name.partition("/")[0]))

    def _check_worth_keeping(self, new: Path) -> None:
        fields = read_fields(new)
        if not _all_failed(fields) or _all_failed(read_fields(self.folder)):
            return
        if (self.folder / "report.html").exists() or (self.folder / "run.json").exists():
            file, reason = fields[0]["file"], fields[0]["reason"]
            raise NothingMeasured(
                f"every field failed, so the earlier results in {self.folder} are kept; "
                f"the first was {file}: {reason.removeprefix(f'{Path(file).name}: ')}"
            )

    def _why_not_replaced(self, error: OSError) -> str:
        name = Path(error.filename).name if error.filename else "a file"
        state = "will be put back by the next run" if self.swap.journal.exists() else "are unchanged"
        return (
            f"cannot replace {name} in {self.folder} ({error.strerror or error}), and the earlier results {state}; "
            "close any program that has it open, such as Excel, and run again"
        )


def _all_failed(fields: list[dict[str, str]]) -> bool:
    return {row.get("status") for row in fields} == {"failed"}


def _identity(path: Path) -> tuple | None:
    """The same for every path to a file. The size and time are for shares that do not number their files."""
    with suppress(OSError):
        facts = path.stat()
        return facts.st_dev, facts.st_ino, facts.st_size, facts.st_mtime_ns
    return None


def _identities(paths: Iterable[Path]) -> set[tuple]:
    return set(filter(None, map(_identity, paths)))


@contextmanager
def _explaining_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except Timeout as error:
        raise InputError(f"--out {folder} is in use by another run; wait for it or choose another folder") from error
    except OSError as error:
        file = Path(error.filename or folder)
        named = "" if file == folder or WORK_FOLDER in file.parts else f"{file.name}: "
        raise InputError(f"cannot write the results to {folder}: {named}{error.strerror or error}") from error


def _check_hides_nothing(output: Output) -> None:
    for name in () if output.work.is_dir() else _HIDDEN_BY_WORK_FOLDER:
        if (output.folder / name).exists():
            raise InputError(
                f"--out {output.folder} already holds {name}, which would be taken for results; choose another folder"
            )


def restore_results(folder: Path) -> None:
    """If a run was killed while it replaced the results, put the earlier ones back."""
    with _explaining_errors(folder):
        if Output(folder).swap.journal.exists():
            with open_output(folder):
                pass


def check_output(folder: Path, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
    """Before long work, and creating nothing: raises `InputError` if these results could not be written there."""
    restore_results(folder)
    output = Output(folder, set(inputs))
    with _explaining_errors(folder):
        _check_hides_nothing(output)
    output.check_room(names)


@contextmanager
def open_output(folder: Path, inputs: Iterable[Path] = ()) -> Iterator[Output]:
    output = Output(folder, set(inputs))
    with _explaining_errors(folder):
        _check_hides_nothing(output)
        is_new = not output.work.is_dir()
        output.work.mkdir(parents=True, exist_ok=True)
        with FileLock(output.work / "lock", blocking=False):
            if is_new:
                start_record(output.work)
            output.swap.undo()
            yield output


@contextmanager
def replacing_report(folder: Path) -> Iterator[Path]:
    """An empty folder, whose files replace those of the same names among finished results. All others stay."""
    output = Output(folder)
    with _explaining_errors(folder):
        if not output.work.is_dir():  # The results were downloaded or copied, and nothing vouches for them.
            output.work.mkdir()
            start_record(output.work)
    with open_output(folder), output.swap.staging() as new:
        yield new
        earlier = earlier_results(folder, output.work)
        drawn = {name: file_digest(new / name) for name in files_under(new)}
        arriving = {name: digest for name, digest in drawn.items() if not is_unchanged(folder, name, digest)}
        output.check_parents(arriving)
        leaving = [name for name in arriving if os.path.lexists(folder / name)]
        are_own = all(earlier.may_move(name) and earlier.digest(name) != UNKNOWN for name in leaving)
        kept = None if are_own else free_name(folder, EARLIER_RESULTS)
        staying = {name: earlier.digest(name) for name in earlier.names()} | drawn
        output.swap.apply(arriving, leaving, keep_in=kept, record=output.work / RECORD, staying=staying)
