"""Removing what ended runs no longer need."""

from sqlalchemy import exists, select

from phenostream_services.platform import keys
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.runs import erase
from phenostream_services.platform.schema import dead_letters, runs
from phenostream_services.platform.store import Store, delete_folder

# A run with a dead letter keeps its measurements, since a replay summarises it again.
_UNTIDY = select(runs).where(
    (runs.c.state == "deleting")
    | runs.c.needs_cleaning
    & runs.c.state.in_(("done", "failed", "cancelled"))
    & ~exists().where(dead_letters.c.run_id == runs.c.id)
)


def clean(ledger: Ledger, store: Store) -> None:
    for run in ledger.rows(_UNTIDY.limit(4)):
        if run.state == "deleting":
            erase(ledger, store, run)
            continue
        delete_folder(store, keys.work(run.project, run.id))
        current = keys.results(run.project, run.id, run.revision or "none")
        store.delete([key for key in store.keys(keys.results(run.project, run.id)) if not key.startswith(current)])
        ledger.change(runs.update().where(runs.c.id == run.id).values(needs_cleaning=False))
        # A straggler may have asked for cleaning meanwhile. If a replay has reopened the run, its work must stay.
        if ledger.row(select(runs.c.id).filter_by(id=run.id, state="cancelled")):
            delete_folder(store, keys.work(run.project, run.id))
