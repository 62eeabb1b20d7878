"""A plate's wells: from the ledger while fields arrive, and from the results once the run is done."""

import io
import json
from functools import lru_cache
from typing import Any

import pandas as pd
from sqlalchemy import Row, select

from phenostream.assays.screen.plate import Plate, group_plates
from phenostream.assays.screen.wells import counted_row
from phenostream.files import results
from phenostream.files.instruments.names import natural
from phenostream.files.sheets.plates import lay_out
from phenostream.v1 import gateway_pb2 as api
from phenostream.v1.fields_pb2 import ProvisionalScore
from phenostream_services.platform import keys
from phenostream_services.platform.faults import NotFound
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.runs import record_of, sheet_of
from phenostream_services.platform.schema import fields, plates
from phenostream_services.platform.store import Store, get

_COLUMNS = ["control", "treatment", "status", "cells", "outlier_fraction", "effect", "hit", "toxic"]


def plate_view(ledger: Ledger, store: Store, run: Row, name: str) -> api.Plate:
    if run.assay != "screen":
        raise NotFound("only a screen has plates")
    imaged = ledger.rows(select(fields.c.plate).where(fields.c.run_id == run.id).distinct())
    names = sorted((row.plate for row in imaged), key=natural)
    name = name or next(iter(names), "")
    if names and name not in names:
        raise NotFound(f"the run has no plate {name}")
    if run.state != "done":
        note = ledger.row(select(plates.c.note).where(plates.c.run_id == run.id, plates.c.plate == name))
        wells = _provisional(ledger, run, name)
        return api.Plate(plate=name, plates=names, provisional=True, note=note.note if note else "", wells=wells)
    table, notes = _final(store, keys.results(run.project, run.id, run.revision))
    rows = table[table["Metadata_Plate"] == name].to_dict("records")
    return api.Plate(plate=name, plates=names, note=notes.get(name, ""), wells=map(_well, rows))


@lru_cache(maxsize=2)
def _final(store: Store, folder: str) -> tuple[pd.DataFrame, dict[str, str]]:
    table = results.read_table(io.BytesIO(get(store, f"{folder}/wells.csv")))
    notes = {plate["plate"]: plate["note"] for plate in json.loads(get(store, f"{folder}/run.json"))["plates"]}
    return table.reindex(columns=["Metadata_Plate", "Metadata_Well", *_COLUMNS]), notes


def _well(row: dict[str, Any]) -> api.Well:
    return api.Well(well=row["Metadata_Well"], **{name: row[name] for name in _COLUMNS if pd.notna(row.get(name))})


def _provisional(ledger: Ledger, run: Row, name: str) -> list[api.Well]:
    platemap = [well for well in sheet_of(ledger, run.id, run.assay) if well.plate in ("", name)]
    rows = ledger.rows(select(fields).where(fields.c.run_id == run.id, fields.c.plate == name))
    scores = {row.name: ProvisionalScore.FromString(row.score or b"") for row in rows}
    waiting = {row.well for row in rows if row.status == "pending"}
    ended = group_plates([record_of(row) for row in rows if row.status != "pending"], platemap)
    layout = lay_out(platemap, {(name, row.well) for row in rows}).get(name, {})
    plate = Plate(name, layout, ended[0].records if ended else {})
    wells = []
    for well in layout:
        row = counted_row(plate, well) | {"hit": False, "toxic": False}
        counted = [scores[record.source.field] for record in plate.scorable(well)]
        if cells := sum(score.cells for score in counted):
            row["outlier_fraction"] = sum(score.outliers for score in counted) / cells
            row["effect"] = sum(score.effect * score.cells for score in counted) / cells
        wells.append(_well(row | ({"status": "pending"} if well in waiting else {})))
    return wells
