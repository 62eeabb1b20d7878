"""The gateway and the collector, each alone on real Kafka, S3 and PostgreSQL: how many fields a second they pass."""

import tempfile
import time
from pathlib import Path

from sqlalchemy import func, select

from phenostream.v1.fields_pb2 import Outcome
from phenostream_services.platform.bus import addressed, open_bus
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.runs import task_of
from phenostream_services.platform.schema import fields, runs
from stack.stack import Stack

COUNT = 20_000


def timed(title, stack, name, count, work, done):
    process = stack.processes.find(name)
    before, began = sum(process.cpu_times()[:2]), time.perf_counter()
    work()
    while not done():
        time.sleep(0.1)
    spent = sum(process.cpu_times()[:2]) - before
    print(
        f"{title}: {count / (time.perf_counter() - began):,.0f} fields a second; {1000 * spent / count:.2f} "
        "processor ms each",
        flush=True,
    )


def main(stack, rest):
    ledger = Ledger(stack.config())

    def open_run():
        return rest.post("runs", data={"assay": "detect", "models": '{"model": "nuclei"}'}).json()["id"]

    def published(run, count):
        return lambda: (
            ledger.rows(select(func.count()).where(fields.c.run_id == run, fields.c.sends > 0))[0][0] == count
        )

    def upload():
        for number in range(1000):
            rest.post(f"runs/{first}/fields", files={"files": (f"{number}.tif", bytes(2**20))}).raise_for_status()

    def refer():
        for start in range(0, COUNT, 500):
            batch = [
                {"parts": [{"object": f"projects/default/incoming/{n}.tif", "size": 2**21}]}
                for n in range(start, start + 500)
            ]
            rest.post(f"runs/{second}/references/batch", json=batch).raise_for_status()

    first, second = open_run(), open_run()
    timed("gateway, uploads of 1 MB one after another", stack, "gateway", 1000, upload, published(first, 1000))
    timed("gateway, references in batches of 500", stack, "gateway", COUNT, refer, published(second, COUNT))

    stack.processes.end("gateway")
    stack.ensure("collector")
    (run,) = ledger.rows(select(runs).filter_by(id=second))
    tasks = [
        task_of(run, field, [], "", urgent=False) for field in ledger.rows(select(fields).filter_by(run_id=second))
    ]
    for task in tasks:
        task.outcome.CopyFrom(Outcome(status="ok", objects=100, version=task.version))
    bus, messages = open_bus(stack.config()), list(map(addressed, tasks))
    time.sleep(5)
    timed(
        "collector",
        stack,
        "collector",
        COUNT,
        lambda: bus.publish(messages),
        lambda: ledger.row(select(runs).filter_by(id=second)).ended == COUNT,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(Path(folder), fields_in_flight=COUNT, max_backlog=2 * COUNT, resend_seconds=3600)
        try:
            with stack.up(services=["gateway"]).rest() as rest:
                main(stack, rest)
        finally:
            stack.destroy()
