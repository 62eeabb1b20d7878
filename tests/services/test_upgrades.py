"""Runs that another release began, or is working on too."""

import io
import sqlite3
import zipfile
from contextlib import closing

import pandas as pd
import pytest
from cultures import write
from facility import OneComputer, Rest, running, until
from lab import ROOT, scene

import phenostream
from phenostream.models.bundle import read_model
from phenostream.v1.fields_pb2 import Outcome
from phenostream_services.platform import keys
from phenostream_services.platform.bus import addressed, open_bus
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.runs import task_of
from phenostream_services.platform.schema import fields, runs
from phenostream_services.platform.store import get, open_store, put
from phenostream_services.platform.versions import VERSION

STORED = ROOT / "tests" / "stored" / "0.2.0"


@pytest.fixture
def upgraded(tmp_path):
    """This release, started on what 0.2.0 left behind when it was killed."""
    server = OneComputer(tmp_path / "server", threads=1)
    home = server.folder / "home"
    with zipfile.ZipFile(STORED / "server.zip") as packed:
        packed.extractall(home)
    with closing(sqlite3.connect(home / "ledger.sqlite")) as database:
        database.executescript((home / "ledger.sql").read_text())
    store = open_store(server.config())
    store.prepare()
    model = read_model(STORED / "autoencoder")
    put(store, keys.model("default", model.digest), model.to_bytes())
    with running(server):
        yield server


def test_runs_that_0_2_0_left_unfinished_end_with_the_right_results_and_done_ones_stay(upgraded, tmp_path):
    ledger, store = Ledger(upgraded.config()), open_store(upgraded.config())
    with Rest(upgraded, "stored") as rest:
        ids = {run["name"]: run["id"] for run in rest.get("runs").json()["runs"]}
        done = ids.pop("done")
        assert [well for well, row in rest.wells(done).items() if row["hit"]] == ["B03"]
        assert b"B03" in rest.get(f"runs/{done}/results/wells.csv").raise_for_status().content

        (letter,) = rest.get("dead-letters").json()["dead_letters"]
        rest.post(f"dead-letters/{letter['id']}/replay").raise_for_status()
        scores = {}
        for name, run in ids.items():
            rest.finish(run)
            assert [rest.run(run)[count] for count in ("accepted", "ended", "failed")] == [2, 2, 0], name
            objects = pd.read_parquet(io.BytesIO(rest.get(f"runs/{run}/results/objects.parquet").content))
            scores |= {f"{run}-{row.field}": row.score for row in objects.itertuples()}
            for field in ledger.rows(fields.select().filter_by(run_id=run)):
                (tmp_path / f"{run}-{field.name}.png").write_bytes(get(store, keys.images("default", run, field.key)))
    ledger.engine.dispose()
    local = phenostream.score(sorted(tmp_path.glob("*.png")), STORED / "autoencoder", threads=1).objects
    assert scores == dict(zip(local["field"], local["score"], strict=True))


def test_a_newer_releases_task_or_measurement_fails_no_field(stack, tmp_path):
    ledger = Ledger(stack.config())

    def logged(service, text):
        return any(run in line and text in line for line in stack.processes.log(service).read_text().splitlines())

    def change_field(**values):
        ledger.change(fields.update().filter_by(run_id=run).values(values))

    with Rest(stack) as rest:
        run = rest.post("runs", data={"assay": "detect", "models": '{"model": "nuclei"}'}).json()["id"]
        rest.upload(run, write(tmp_path / "a.png", scene()[0][0])).raise_for_status()
        until(lambda: rest.run(run)["ended"])
        field = ledger.row(fields.select().filter_by(run_id=run))
        this_run = runs.update().filter_by(id=run)

        # As if a newer gateway had just sent it.
        change_field(status="pending", outcome=None, due=1e12)
        ledger.change(this_run.values(ended=0))
        for service, route in (("detection", ["detection"]), ("collector", [])):
            task = task_of(ledger.row(runs.select().filter_by(id=run)), field, route, "", urgent=True)
            task.version, task.outcome.status = VERSION + 1, "failed"
            open_bus(stack.config()).publish([addressed(task)])
            until(lambda service=service: logged(service, "left to be sent again"))
        assert rest.fields(run)["a"]["status"] == "pending"
        change_field(due=0)
        until(lambda: rest.fields(run)["a"]["status"] == "ok")

        # As if a newer stage had measured it.
        change_field(outcome=Outcome(status="ok", details='{"new": 1}', version=VERSION + 1).SerializeToString())
        rest.post(f"runs/{run}/seal").raise_for_status()
        until(lambda: logged("collector", "a newer release") and not ledger.row(runs.select().filter_by(id=run)).lease)
        assert rest.run(run)["state"] == "sealed"
        change_field(outcome=field.outcome)
        ledger.change(this_run.values(lease_until=0))
        rest.finish(run)
        assert rest.run(run)["failed"] == 0
    ledger.engine.dispose()
