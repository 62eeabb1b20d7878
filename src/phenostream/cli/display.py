"""What the commands print."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress() -> Iterator[Callable[[str, int, int], None]]:
    """Bars on a terminal; in a log, a line now and then."""
    if not sys.stderr.isatty():
        last, said = time.monotonic(), set()

        def line(step: str, done: int, total: int) -> None:
            nonlocal last
            if time.monotonic() - last >= _SECONDS_BETWEEN_LINES or (not total and step not in said):
                said.add(step)
                last = time.monotonic()
                say(f"{step}: {done:,} of {total:,}" if total else step, problem=True)

        yield line
        return

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True), transient=True
    ) as bars:
        tasks: dict[str, Any] = {}

        def bar(step: str, done: int, total: int) -> None:
            if not total:
                return bars.console.print(_printable(step), markup=False, highlight=False)
            if step not in tasks:
                tasks[step] = bars.add_task(step)
            bars.update(tasks[step], completed=done, total=total)
            return None

        yield bar


def say(text: str, problem: bool = False) -> None:
    """Control characters in a file's name must not reach the terminal."""
    print(_printable(text), file=sys.stderr if problem else sys.stdout)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def inspection(facts: dict[str, Any]) -> str:
    lines = []
    for series in facts.get("series", [])[:20]:
        sizes = " ".join(f"{axis}={size}" for axis, size in series["sizes"].items())
        scale = f"{series['pixel_size_um']:.4g} um a pixel" if series["pixel_size_um"] else "pixel size unknown"
        lines.append(f"{series['name'] or facts['file']}: {sizes}, {series['dtype']}, {scale}")
        lines += [f"  channels: {', '.join(series['channels'])}"] if series["channels"] else []
    if len(facts.get("series", [])) > 20:
        lines.append(f"...and {len(facts['series']) - 20:,} more series")
    if "plates" in facts:
        lines.append(
            f"{facts['fields']:,} fields; naming: {', '.join(facts['naming']) or 'none known, so each file is a field'}"
        )
        for plate in facts["plates"]:
            lines.append(f"Plate {plate['plate']}: {plate['fields']:,} fields")
            lines += [
                f"  {len(plate[k]):,} {k}: {_some(plate[k])}"
                for k in ("wells", "sites", "times", "channels")
                if plate[k]
            ]
        for title, files in (("Cannot be read", facts["problems"]), ("Not used", facts["unused"])):
            lines += [f"{title}: {file} ({reason})" for file, reason in list(files.items())[:20]]
            lines += [f"{title}: {len(files) - 20:,} more; --json lists them all"] if len(files) > 20 else []
    return "\n".join(map(_printable, lines))


def _some(names: list[str]) -> str:
    return ", ".join(names if len(names) <= 12 else [*names[:8], "...", *names[-2:]])
