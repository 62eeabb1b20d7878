"""What the commands print."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_SECONDS_BETWEEN_LINES = 10
_MOST_LISTED = 20


@contextmanager
def progress() -> Iterator[Callable[[str, int, int], None]]:
    """Bars on a terminal; in a log, a line now and then.

    It yields a function of a step's name, the amount done and the total. A step whose total is 0 is only announced.
    """
    if not sys.stderr.isatty():
        last = time.monotonic()
        said = set()

        def line(step: str, done: int, total: int) -> None:
            nonlocal last
            is_due = time.monotonic() - last >= _SECONDS_BETWEEN_LINES
            is_new_announcement = not total and step not in said
            if is_due or is_new_announcement:
                said.add(step)
                last = time.monotonic()
                say(f"{step}: {done:,} of {total:,}" if total else step, problem=True)

        yield line
        return

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bars:
        tasks: dict[str, Any] = {}

        def bar(step: str, done: int, total: int) -> None:
            if not total:
                bars.console.print(_printable(step), markup=False, highlight=False)
                return
            if step not in tasks:
                tasks[step] = bars.add_task(step)
            bars.update(tasks[step], completed=done, total=total)

        yield bar


def say(text: str, problem: bool = False) -> None:
    """Print one line, to stderr if it is a `problem`. Control characters, as a file's name may hold, become `?`."""
    print(_printable(text), file=sys.stderr if problem else sys.stdout)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def inspection(facts: dict[str, Any]) -> str:
    """What `inspect` prints: the series in a file, or the plates in a folder and the files that were passed over."""
    lines = _series_lines(facts)
    if "plates" in facts:
        lines += _plate_lines(facts)
        lines += _file_lines("Cannot be read", facts["problems"])
        lines += _file_lines("Not used", facts["unused"])
    return "\n".join(map(_printable, lines))


def _series_lines(facts: dict[str, Any]) -> list[str]:
    all_series = facts.get("series", [])
    lines = []
    for series in all_series[:_MOST_LISTED]:
        sizes = " ".join(f"{axis}={size}" for axis, size in series["sizes"].items())
        scale = f"{series['pixel_size_um']:.4g} um a pixel" if series["pixel_size_um"] else "pixel size unknown"
        lines.append(f"{series['name'] or facts['file']}: {sizes}, {series['dtype']}, {scale}")
        if series["channels"]:
            lines.append(f"  channels: {', '.join(series['channels'])}")
    if len(all_series) > _MOST_LISTED:
        lines.append(f"...and {len(all_series) - _MOST_LISTED:,} more series")
    return lines


def _plate_lines(facts: dict[str, Any]) -> list[str]:
    naming = ", ".join(facts["naming"]) or "none known, so each file is a field"
    lines = [f"{facts['fields']:,} fields; naming: {naming}"]
    for plate in facts["plates"]:
        lines.append(f"Plate {plate['plate']}: {plate['fields']:,} fields")
        for kind in ("wells", "sites", "times", "channels"):
            if names := plate[kind]:
                lines.append(f"  {len(names):,} {kind}: {_some(names)}")
    return lines


def _file_lines(title: str, reasons: dict[str, str]) -> list[str]:
    lines = [f"{title}: {file} ({reason})" for file, reason in list(reasons.items())[:_MOST_LISTED]]
    if len(reasons) > _MOST_LISTED:
        lines.append(f"{title}: {len(reasons) - _MOST_LISTED:,} more; --json lists them all")
    return lines


def _some(names: list[str]) -> str:
    return ", ".join(names if len(names) <= 12 else [*names[:8], "...", *names[-2:]])
