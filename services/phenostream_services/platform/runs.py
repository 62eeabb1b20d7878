"""What the gateway and the collector both do with a run in the ledger."""

from functools import lru_cache

from sqlalchemy import Row, bindparam, select

from phenostream.assays import Recipe, Settings, find_assay
from phenostream.data.records import Record
from phenostream.running.client.messages import read_outcome, read_source
from phenostream.v1.fields_pb2 import FieldSource, FieldTask, Outcome
from phenostream_services.platform import keys
from phenostream_services.platform.config import Config
from phenostream_services.platform.faults import NotFound
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.models import stored_models
from phenostream_services.platform.schema import dead_letters, fields, runs, sheets
from phenostream_services.platform.settings import accepted_settings
from phenostream_services.platform.store import Store, delete_folder
from phenostream_services.platform.versions import VERSION

ACTIVE = ("open", "sealed")
RUN = select(runs).where(runs.c.id == bindparam("run"))
THIS_FIELD = (fields.c.run_id == bindparam("run")) & (fields.c.name == bindparam("field"))


@lru_cache(maxsize=16)
def sheet_of(ledger: Ledger, run_id: str, assay: str) -> object:
    row = ledger.row(select(sheets.c.name, sheets.c.content).where(sheets.c.run_id == run_id))
    if row is None:
        raise NotFound("no such run")
    return find_assay(assay).parse_sheet(row.name, row.content)


def analysis_recipe(config: Config, run: Row) -> Recipe[Settings]:
    """With the files of only those models that the analysis reads."""
    settings = accepted_settings(run.assay, run.settings)
    whole = find_assay(run.assay).analysis_models
    return Recipe(run.assay, settings, stored_models(config, run.project, run.models, whole))


def record_of(field: Row) -> Record:
    """Of a field that has ended."""
    source, outcome = FieldSource.FromString(field.source), Outcome.FromString(field.outcome)
    return Record(read_source(source), read_outcome(outcome), field.result)


def task_of(run: Row, field: Row, route: list[str], reference: str, urgent: bool) -> FieldTask:
    """With a provisional `reference`, the route goes on to the novelty service."""
    source = FieldSource.FromString(field.source)
    uploaded = "" if source.parts[0].object else keys.images(run.project, run.id, field.key)
    return FieldTask(
        project=run.project,
        run_id=run.id,
        field_key=field.key,
        source=source,
        assay=run.assay,
        settings=run.settings,
        models=run.models,
        route=[*route, "novelty"] if reference else route,
        input=uploaded if route else field.result,
        urgent=urgent,
        reference=reference,
        version=VERSION,
    )


def erase(ledger: Ledger, store: Store, run: Row) -> None:
    """Finish deleting a run. The row goes last, so that a crash here leaves nothing unaccounted for."""
    delete_folder(store, keys.run(run.project, run.id))
    ledger.change(runs.delete().where(runs.c.id == run.id))
    delete_folder(store, keys.run(run.project, run.id))  # What a straggler wrote meanwhile.


def replay(ledger: Ledger, letter: Row) -> None:
    """Put a dead letter's field back at the start of its route."""
    with ledger.transaction() as connection:
        reopen = runs.update().where(runs.c.id == letter.run_id, runs.c.state.in_((*ACTIVE, "done", "failed")))
        run = connection.execute(reopen.values(lease="", lease_until=0, attempts=0).returning(runs.c.state)).first()
        if not connection.execute(dead_letters.delete().where(dead_letters.c.id == letter.id)).rowcount or not run:
            return
        again = fields.update().where(THIS_FIELD, fields.c.status == "failed")
        again = again.values(status="pending", sends=0, due=0, outcome=None)
        count = connection.execute(again, {"run": letter.run_id, "field": letter.field}).rowcount
        counts = {"ended": runs.c.ended - count, "failed": runs.c.failed - count}
        connection.execute(reopen.values(state="open" if run.state == "open" else "sealed", reason="", **counts))
