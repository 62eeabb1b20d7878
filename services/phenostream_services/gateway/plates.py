"""A plate's wells: from the ledger while fields arrive, and from the results once the run is done."""

import json
from functools import lru_cache

from sqlalchemy import Row, select

from phenostream.assays import Settings, find_assay
from phenostream.assays.live import LivePlate, LiveScore, LiveView
from phenostream.files.instruments.names import natural
from phenostream.files.results import parse_table
from phenostream.v1 import gateway_pb2 as api
from phenostream.v1.fields_pb2 import ProvisionalScore
from phenostream_services.platform import keys
from phenostream_services.platform.faults import NotFound
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.runs import record_of, sheet_of
from phenostream_services.platform.schema import fields, plates
from phenostream_services.platform.store import Store, get


def plate_view(ledger: Ledger, store: Store, run: Row, name: str) -> api.Plate:
    """With no `name`, the first plate."""
    view = _view_of(run.assay)
    imaged = ledger.rows(select(fields.c.plate).where(fields.c.run_id == run.id).distinct())
    names = sorted((row.plate for row in imaged), key=natural)
    name = name or next(iter(names), "")
    if names and name not in names:
        raise NotFound(f"the run has no plate {name}")
    if run.state == "done":
        plate = _final(store, run.assay, keys.results(run.project, run.id, run.revision)).get(name, LivePlate([]))
    else:
        plate = _provisional(ledger, view, run, name)
    return api.Plate(plate=name, plates=names, provisional=run.state != "done", note=plate.note, wells=plate.wells)


def _view_of(assay: str) -> LiveView[Settings, object]:
    view = find_assay(assay).live_view()
    if view is None:
        raise NotFound(f"`{assay}` has no view of plates")
    return view


@lru_cache(maxsize=2)
def _final(store: Store, assay: str, folder: str) -> dict[str, LivePlate]:
    run = json.loads(get(store, f"{folder}/run.json"))
    return _view_of(assay).final(run, lambda name: parse_table(name, get(store, f"{folder}/{name}.csv"), run))


def _provisional(ledger: Ledger, view: LiveView[Settings, object], run: Row, name: str) -> LivePlate:
    rows = ledger.rows(select(fields).where(fields.c.run_id == run.id, fields.c.plate == name))
    messages = {row.name: ProvisionalScore.FromString(row.score or b"") for row in rows}
    scores = {field: LiveScore(each.cells, each.outliers, each.effect) for field, each in messages.items()}
    ended = [record_of(row) for row in rows if row.status != "pending"]
    waiting = {row.well for row in rows if row.status == "pending"}
    plate = view.so_far(sheet_of(ledger, run.id, run.assay), name, ended, waiting, scores)
    known = ledger.row(select(plates.c.note).where(plates.c.run_id == run.id, plates.c.plate == name))
    return LivePlate(plate.wells, known.note if known else plate.note)
