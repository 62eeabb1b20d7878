import json
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from facility import Rest, assert_same_files, screen_on, until
from lab import MOVED, NORMAL, write_map, write_plate

import phenostream
from phenostream_services.platform.bus import addressed, open_bus
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.runs import task_of
from phenostream_services.platform.schema import dead_letters, fields, runs
from phenostream_services.platform.store import open_store
from stack.stack import COMPONENTS


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    """48 wells, with the results of a local run."""
    folder = tmp_path_factory.mktemp("plate")
    wells = {f"{row}{column:02}": MOVED if column == 12 else NORMAL for row in "ABCD" for column in range(1, 13)}
    given = {"images": write_plate(folder / "images", wells), "platemap": write_map(folder / "map.csv")}
    return given, phenostream.screen(**given, out=folder / "local").folder


def disturbed(server, plate, out, disturb, when=lambda run: run.ended >= 10):
    """Screen the plate on the server, calling `disturb` in mid-run, and check that nothing was lost or doubled."""
    given, local = plate
    ledger = Ledger(server.config())
    before = {run.id for run in ledger.rows(runs.select())}
    with ThreadPoolExecutor(1) as pool:
        results = pool.submit(screen_on, server, **given, out=out)
        run = until(lambda: next((r for r in ledger.rows(runs.select()) if r.id not in before and when(r)), None))
        ledger.engine.dispose()
        assert run.state != "done"
        disturb()
        assert_same_files(local, results.result(300).folder)
    (run,) = ledger.rows(runs.select().filter_by(id=run.id))
    assert (run.accepted, run.ended, run.failed) == (48, 48, 0)
    assert len(ledger.rows(fields.select().filter_by(run_id=run.id, status="ok"))) == 48
    ledger.engine.dispose()


def victims(*always, slow):
    return pytest.mark.parametrize("victim", [*always, *(pytest.param(name, marks=pytest.mark.slow) for name in slow)])


def kill_and_restart(server, name):
    server.processes.end(name, signal.SIGKILL)
    server.ensure(name)


@victims(*COMPONENTS, "detection", slow=["gateway", "tiling", "novelty", "collector"])
def test_sigkill_in_mid_run_loses_no_field_and_changes_no_table(stack, plate, tmp_path, victim):
    disturbed(stack, plate, tmp_path, lambda: kill_and_restart(stack, victim))


@victims("gateway", slow=["minio", "postgres"])
def test_the_client_rides_out_sigkill_during_its_upload(stack, plate, tmp_path, victim):
    disturbed(stack, plate, tmp_path, lambda: kill_and_restart(stack, victim), lambda run: run.accepted >= 3)


def test_sigkill_during_the_summary_changes_no_table(stack, plate, tmp_path):
    disturbed(stack, plate, tmp_path, lambda: kill_and_restart(stack, "collector"), lambda run: run.lease)


def test_one_computer_picks_up_its_unfinished_run_after_a_crash(one_computer, plate, tmp_path):
    disturbed(one_computer, plate, tmp_path, lambda: kill_and_restart(one_computer, "all"))


def test_a_second_worker_joins_takes_work_and_drains_on_sigterm(stack, plate, tmp_path):
    def log():
        return [json.loads(line) for line in stack.processes.log("detection-2").read_text().splitlines()]

    def join_and_leave():
        # The first worker is held still meanwhile, so that work remains however long the second takes to start.
        (first := stack.processes.find("detection")).suspend()
        stack.ensure("detection-2")
        first.resume()
        until(lambda: any(line.get("field", "").startswith("P1_") and line["run"] for line in log()))
        stack.processes.end("detection-2", signal.SIGTERM)

    disturbed(stack, plate, tmp_path, join_and_leave)
    assert "draining" in [line["message"] for line in log()]
    assert "error" not in [line["level"] for line in log()]


@pytest.fixture
def poisoned(poison):
    poison.touch()
    yield poison
    poison.unlink(missing_ok=True)


def test_a_file_that_crashes_its_worker_is_a_failed_field_and_its_dead_letter_can_be_replayed(
    server, rest, small, files, poisoned
):
    run = rest.open(small["platemap"], files)
    rest.upload(
        run, shutil.copy(files[0], small["images"] / "poison-worker.tif"), well="C01", plate="P1"
    ).raise_for_status()
    rest.finish(run)
    assert "worker crashed" in rest.fields(run)["poison-worker"]["reason"]
    (letter,) = [each for each in rest.get("dead-letters").json()["dead_letters"] if each["run_id"] == run]
    assert letter["field"] == "poison-worker"

    poisoned.unlink()
    rest.post(f"dead-letters/{letter['id']}/replay").raise_for_status()
    rest.finish(run)
    assert (rest.run(run)["failed"], rest.wells(run)["C01"]["status"]) == (0, "ok")
    assert letter not in rest.get("dead-letters").json()["dead_letters"]


def test_a_file_that_kills_the_whole_service_ends_as_a_failed_field_not_a_loop(stack, small, files, poisoned):
    with Rest(stack) as rest:
        run = rest.open(small["platemap"], files)
        fatal = shutil.copy(files[0], small["images"] / "poison-service.tif")
        rest.upload(run, fatal, well="C01", plate="P1").raise_for_status()
        until(lambda: stack.ensure("tiling") or rest.run(run)["ended"] == 8, 200)
        assert rest.run(run)["failed"] == 1
        assert "died 3 times" in rest.fields(run)["poison-service"]["reason"]


def test_work_that_outlasts_the_poll_interval_is_done_once(stack, small, files, poisoned):
    slow = [shutil.copy(files[0], small["images"] / f"poison-slow{z}.tif") for z in range(4)]
    with Rest(stack) as rest:
        run = rest.open(small["platemap"])
        rest.upload(run, *slow, well="A01", field="slow").raise_for_status()
        until(lambda: rest.run(run)["ended"])
        assert rest.fields(run)["slow"]["status"] == "ok"
    handled = [json.loads(line) for line in stack.processes.log("tiling").read_text().splitlines() if run in line]
    assert [line["seconds"] > 7 for line in handled] == [True]


def test_a_message_that_is_not_a_task_is_a_dead_letter_and_blocks_nothing(stack, small):
    config = stack.config()
    open_bus(config).publish([("detection.urgent", b"\xff\xff garbage")])
    ledger = Ledger(config)
    (letter,) = until(lambda: ledger.rows(dead_letters.select().filter_by(project="")))
    assert (letter.topic, letter.payload) == ("detection.urgent", b"\xff\xff garbage")
    assert screen_on(stack, **small).complete
    ledger.engine.dispose()


def test_a_late_duplicate_changes_nothing_and_leaves_nothing_behind(stack, small, files):
    config = stack.config()
    ledger, store = Ledger(config), open_store(config)
    with Rest(stack) as rest:
        rest.finish(run := rest.open(small["platemap"], files))
        work = f"projects/default/runs/{run}/work"
        until(lambda: not list(store.keys(work)))
        before = rest.run(run)
        rows = (
            ledger.row(table.select().where(column == run))
            for table, column in ((runs, runs.c.id), (fields, fields.c.run_id))
        )
        task = task_of(*rows, ["tiling", "detection"], "", True)
        seen = stack.processes.log("collector").read_text().count(run)
        open_bus(config).publish([addressed(task)])
        until(lambda: stack.processes.log("collector").read_text().count(run) > seen)
        until(lambda: not list(store.keys(work)))
        assert rest.run(run) == before
    ledger.engine.dispose()
