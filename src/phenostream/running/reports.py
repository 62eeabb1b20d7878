"""Writing a run's results, and drawing its report from them."""

from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path

from phenostream.assays.options import Settings
from phenostream.assays.registry import find_assay
from phenostream.assays.runs import Run
from phenostream.data.errors import InputError
from phenostream.data.results import Results
from phenostream.data.schemas import PREVIEWS
from phenostream.files.output.folder import replacing_report, restore_results
from phenostream.files.results import read_results, write_results
from phenostream.report.rendering import write_page
from phenostream.running.temporary import keep_until_exit

_STILL_WATCHING = "The folder is still being watched, so these results will change."


def conclude(run: Run[Settings, object], folder: Path, draw: bool = True) -> Results:
    """Analyse a run whose fields have ended, into an empty folder. With `draw`, the report is made too."""
    assay = find_assay(run.recipe.assay)
    outcomes = [record.outcome for record in run.records]
    known_before = {
        "assay": assay.name,
        "settings": asdict(run.settings),
        "origin": dict(sorted(run.origin.items())),
        "models": run.model_digests,
        "summary": {
            "fields": len(outcomes),
            "failed_fields": sum(outcome.status == "failed" for outcome in outcomes),
            "objects": sum(outcome.objects for outcome in outcomes),
        },
        "notes": [_STILL_WATCHING] if "state" in run.origin else [],
        "unused": dict(sorted(run.unused.items())),
    }
    for_analysis = replace(run, recipe=run.recipe.running_only(assay.analysis_models))
    write_results(folder, [*assay.tables(), PREVIEWS], assay.analyse(for_analysis), known_before)
    results = read_results(folder)
    if draw:
        write_page(assay.page(results), folder)
    return results


def render(results: Results | str | PathLike[str]) -> Path:
    """Draw `report.html` and `figures/` again, from a run's tables and previews alone. Returns the report's path.

    A report or a figure that was changed since it was drawn is moved to `earlier-results`, and not lost.
    """
    folder = results.folder if isinstance(results, Results) else Path(results)
    restore_results(folder)
    stored = read_results(folder)
    if stored.run.get("assay") == "morph":
        raise InputError(f"{folder}: the report of `morph` cannot be redrawn; run `morph` again")
    if "assay" not in stored.run:
        raise InputError(f"{folder}: run.json names no assay, so these are not an assay's results")
    if "text_columns" not in stored.run:
        raise InputError(
            f"{folder}: results of Phenostream 0.2.0 and before hold their pictures only in report.html, so it is "
            "left untouched; run the assay again for a report that can be redrawn"
        )
    assay = find_assay(stored.run["assay"])
    with replacing_report(folder) as new:
        for schema in (*assay.tables(), PREVIEWS):
            if not (folder / schema.file).exists():
                raise InputError(f"{folder}: {schema.file} is missing, so the report is left untouched")
        try:
            write_page(assay.page(read_results(folder)), new)
        except (KeyError, AttributeError, TypeError, ValueError, NameError) as error:
            raise InputError(
                f"{folder}: the tables are not as the run wrote them ({error}), so the report is left untouched"
            ) from error
    keep_until_exit(folder)
    return folder / "report.html"
