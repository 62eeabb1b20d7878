"""Each command as one Python function."""

import hashlib
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from phenostream.assays.screen import plan
from phenostream.assays.screen.local import LocalRun, prepare_worker
from phenostream.assays.screen.qc import Record
from phenostream.assays.screen.reference import parse_reference, read_reference_files
from phenostream.assays.screen.route import Outcome
from phenostream.assays.screen.settings import Settings
from phenostream.errors import InputError
from phenostream.images.discovery import discover
from phenostream.images.platemap import read_platemap
from phenostream.images.sources import read_flat_field
from phenostream.output import open_output
from phenostream.tiling.stage import check_flat_field
from phenostream.workers import Workers, usable_cores

if TYPE_CHECKING:
    from phenostream.results import Results

Place = str | PathLike[str]
Progress = Callable[[str, int, int], None]


def screen(
    images: Place,
    platemap: Place,
    *,
    out: Place = "results",
    nuclei: str | int | None = None,
    scorer: str = Settings.scorer,
    control_outliers: float = Settings.control_outliers,
    fdr: float = Settings.fdr,
    reference: Place | None = None,
    flat_field: Place | None = None,
    pattern: str | None = None,
    axes: str | None = None,
    threads: int | None = None,
    device: str = "cpu",
    progress: Progress = lambda step, done, total: None,
) -> "Results":
    """Rank the wells of one or more plates by how their cells differ from the negative controls.

    The arguments are the options of `phenostream screen`; `progress` is called with a step's name and its counts.
    Raises `InputError` if the run cannot start. A field that fails raises nothing, and has its reason in `fields`.
    """
    settings = Settings(None if nuclei is None else str(nuclei), axes, scorer, control_outliers, fdr)
    if device != "cpu":
        raise InputError(f"--device {device}: `screen` finds nuclei by threshold, which runs on the cpu only")
    if threads is not None and threads < 1:
        raise InputError(f"--threads {threads} is not 1 or more")
    wells = read_platemap(Path(platemap))
    saved = read_reference_files(Path(reference)) if reference else None
    normal = parse_reference(saved) if saved else None
    if not normal:
        plan.check_controls(wells)
    flat = Path(flat_field).resolve() if flat_field else None

    inventory = discover(Path(images), pattern, settings.axes)
    fields, unused = plan.place_fields(inventory, wells)
    if not normal:
        plan.check_controls(wells, fields)
    for sample in plan.check_channels(inventory, fields, settings):
        if flat:
            check_flat_field(read_flat_field(flat, settings.axes), sample.pixels)

    models = {"reference": hashlib.sha256(b"".join(saved.values())).hexdigest()} if saved else {}
    if flat and flat.is_file():
        models["flat_field"] = hashlib.sha256(flat.read_bytes()).hexdigest()
    given = {"images": Path(images).resolve().name, "platemap": Path(platemap).name, "pattern": pattern}
    facts = {"settings": given, "models": models, "unused": dict(sorted(unused.items()))}

    with open_output(Path(out)) as output:
        run = LocalRun(inventory.root.resolve(), output.work.resolve() / "fields", settings, flat)
        run.store.mkdir(exist_ok=True)
        records = []
        with Workers(min(threads or usable_cores(), len(fields)), prepare_worker) as workers:
            # pandas and pyarrow load while the workers start.
            from phenostream.assays.screen.summary import Screen, summarise
            from phenostream.results import read_results

            for source, record in workers.run(run.measure, fields):
                crash = Outcome("failed", "its worker crashed; the file may be damaged, or too large for the memory")
                records.append(record or Record(source, crash))
                progress("Measuring fields", len(records), len(fields))
        # One thread, so that the scores do not depend on the number of cores.
        with output.replacing_results() as folder, threadpool_limits(1):
            summarise(
                Screen(settings, wells, normal, facts),
                records,
                run.load,
                folder,
                progress=lambda done, total: progress("Scoring wells", done, total),
            )
        run.keep_only(records)
        return read_results(output.folder)
