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


def _screen(results: "Results") -> None:
    summary = results.run["summary"]
    quality = "" if summary["z_prime"] is None else f"; Z' {summary['z_prime']:.2f}"
    say("{fields:,} fields, {objects:,} cells; {hits:,} of {wells:,} wells are hits".format(**summary) + quality)
    wells = results.wells
    for well in wells[wells["hit"]].nsmallest(5, "rank").itertuples():
        given = well.treatment + (f" {well.dose:g} {well.unit}" if well.dose > 0 else "")
        say(
            f"{well.rank:4.0f}. {well.Metadata_Plate} {well.Metadata_Well}  effect {well.effect:.2f}  "
            f"{well.outlier_fraction:4.0%} outliers  q {well.q_value:.0e}  {given}"
        )
    for plate in results.run["plates"]:
        if plate["note"]:
            say(f"Plate {plate['plate']}: {plate['note']}", problem=True)


def _detect(results: "Results") -> None:
    summary = results.run["summary"]
    counts = ", ".join(f"{count:,} {name}" for name, count in summary["classes"].items())
    say(f"{summary['fields']:,} fields: {counts}")


def _fitness(results: "Results") -> None:
    say(
        "{fields:,} pictures, {flagged_pictures:,} flagged; {populations:,} populations".format(
            **results.run["summary"]
        )
    )
    for row in results.populations.dropna(subset="proportion").head(10).itertuples():
        say(f"  {row.sample}: {row.proportion:.2f} ({row.low:.2f} to {row.high:.2f}), from {row.focal} of {row.total}")


def run_summary(results: "Results", out: Path) -> None:
    {"screen": _screen, "detect": _detect, "fitness": _fitness}[results.run["assay"]](results)
    fields = results.fields
    left_out = fields[(fields["status"] != "empty") & (fields["reason"] != "")]
    for field in left_out.head(5).itertuples():
        say(f"Left out {field.file}: {field.reason}", problem=True)
    if len(left_out) > 5:
        say(f"...and {len(left_out) - 5:,} more; see fields.csv", problem=True)
    for note in results.run.get("notes", ()):
        say(note, problem=True)
    if unused := Counter(results.run["unused"].values()):
        say("Files not used: " + ", ".join(f"{count:,} ({reason})" for reason, count in unused.most_common(5)))
    say(f"Report: {out / 'report.html'}")


def training_summary(manifest: dict[str, Any], out: Path) -> None:
    checked = manifest["validation"]
    masks = "" if checked["mask_ap50"] is None else f", mask AP50 {checked['mask_ap50']:.3f}"
    say("Trained on {objects:,} objects in {images:,} images, for {steps:,} steps".format(**manifest["training"]))
    say(f"On {checked['images']:,} validation images: box AP50 {checked['box_ap50']:.3f}{masks}")
    say(f"Model ({'int8' if checked['int8'] else 'float'}): {out}")


def evaluation_summary(facts: dict[str, Any], out: Path | None) -> None:
    for problem in facts["problems"][:10]:
        say(problem, problem=True)
    for kind in ("box", "mask"):
        if facts[kind]:
            say("{}: AP {ap:.3f}, AP50 {ap50:.3f}, AP75 {ap75:.3f}, recall {recall:.3f}".format(kind, **facts[kind]))
    say("At the thresholds: " + ", ".join(f"{name} {facts[name] or 0:.3f}" for name in ("precision", "recall", "f1")))
    say(
        "{correct:,} correct, {misclassifications:,} misclassified, {blind_spots:,} blind spots, "
        "{hallucinations:,} hallucinations, {double_counts:,} double counts".format(**facts)
    )
    if facts["comparison"]:
        say("Against the other data: chi-squared {chi2:.2f}, p = {p_value:.3g}".format(**facts["comparison"]))
    say(f"{len(facts['label_errors']):,} likely label errors" + (f"; report: {out / 'report.html'}" if out else ""))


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
