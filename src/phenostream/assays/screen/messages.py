"""What the command says of a screen."""

from collections.abc import Iterator

import pandas as pd

from phenostream.assays import Message
from phenostream.data.results import Results

_WELLS_LISTED = 8


def describe(results: Results) -> Iterator[Message]:
    """The totals, the first hits and toxic wells, and each plate's notes."""
    yield Message(_totals(results))
    wells = results.wells
    for kind, called in (("hits", wells.query("hit")), ("toxic wells", wells.query("toxic and not hit"))):
        for _, well in called.nsmallest(_WELLS_LISTED, "rank").iterrows():
            yield Message(_well(well))
        if len(called) > _WELLS_LISTED:
            yield Message(f"      ...and {len(called) - _WELLS_LISTED:,} more {kind}; see wells.csv")
    for plate in results.run["plates"]:
        if plate["note"]:
            yield Message(f"Plate {plate['plate']}: {plate['note']}", is_problem=True)
        corrected = [f"{each['measure']} ({each['pattern']})" for each in plate["corrected"]]
        if corrected:
            yield Message(f"Plate {plate['plate']}: corrected for position: {', '.join(corrected)}")


def doubtful_fields(results: Results) -> list[str]:
    """Those that failed or failed QC, and those with an artefact. A field that is merely empty is not one."""
    fields = results.fields.query("reason != '' and (status != 'empty' or qc != '')")
    return [
        f"{'Flagged' if field.qc == 'artefact' else 'Left out'} {field.file}: {field.reason}"
        for field in fields.itertuples()
    ]


def _totals(results: Results) -> str:
    summary = results.run["summary"]
    counts = f"{summary['fields']:,} fields, {summary['objects']:,} cells"
    if summary["hits"] is None:
        return f"{counts}; not scored"
    hits = f"{summary['hits']:,} of {results.wells['hit'].notna().sum():,} wells are hits"
    toxic = f", {summary['toxic']:,} toxic" if summary["toxic"] else ""
    z_prime = "" if summary["z_prime"] is None else f"; Z' {summary['z_prime']:.2f}"
    return f"{counts}; {hits}{toxic}{z_prime}"


def _well(well: pd.Series) -> str:
    given = well["treatment"] + (f" {well['dose']:g} {well['unit']}" if well["dose"] > 0 else "")
    parts = [f"{well['rank']:4.0f}. {well['Metadata_Plate']} {well['Metadata_Well']}", given.strip()]
    if well["hit"]:
        parts.append(f"{well['evidence']}  q {well['q_value']:.0e}")
    if well["toxic"]:
        parts.append(f"toxic: {well['cell_loss']:.0%} fewer cells")
    return "  ".join(parts)
