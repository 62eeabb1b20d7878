"""What the commands print."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from phenostream.results import Results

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
                _say(f"{step}: {done:,} of {total:,}" if total else step, problem=True)

        yield line
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True), transient=True
    ) as bars:
        tasks: dict[str, Any] = {}

        def bar(step: str, done: int, total: int) -> None:
            if step not in tasks:
                tasks[step] = bars.add_task(escape(_printable(step)))
            bars.update(tasks[step], completed=done, total=total)

        yield bar


def _say(text: str, problem: bool = False) -> None:
    """Control characters in a file's name must not reach the terminal."""
    print(_printable(text), file=sys.stderr if problem else sys.stdout)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def screen_summary(results: "Results", out: Path) -> None:
    summary = results.run["summary"]
    quality = "" if summary["z_prime"] is None else f"; Z' {summary['z_prime']:.2f}"
    _say("{fields:,} fields, {objects:,} cells; {hits:,} of {wells:,} wells are hits".format(**summary) + quality)
    wells = results.wells
    for well in wells[wells["hit"]].nsmallest(5, "rank").itertuples():
        given = well.treatment + (f" {well.dose:g} {well.unit}" if well.dose > 0 else "")
        _say(
            f"{well.rank:4.0f}. {well.Metadata_Plate} {well.Metadata_Well}  effect {well.effect:.2f}  "
            f"{well.outlier_fraction:4.0%} outliers  q {well.q_value:.0e}  {given}"
        )
    fields = results.fields
    left_out = fields[(fields["status"] != "empty") & (fields["qc"] != "pass")]
    for field in left_out.head(5).itertuples():
        _say(f"Left out {field.file}: {field.reason}", problem=True)
    if len(left_out) > 5:
        _say(f"...and {len(left_out) - 5:,} more; see fields.csv", problem=True)
    for plate in results.run["plates"]:
        if plate["note"]:
            _say(f"Plate {plate['plate']}: {plate['note']}", problem=True)
    if unused := Counter(results.run["unused"].values()):
        _say("Files not used: " + ", ".join(f"{count:,} ({reason})" for reason, count in unused.most_common(5)))
    _say(f"Report: {out / 'report.html'}")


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
