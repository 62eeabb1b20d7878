"""All six assays on the stack while its parts are killed at random; then every field is accounted for.

`python soak.py [MINUTES]`.
"""

import filecmp
import os
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from measure import need_data
from sqlalchemy import func, select
from workloads import WORKLOADS

import phenostream
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.schema import dead_letters, fields, runs
from stack.stack import COMPONENTS, SERVICES, Stack


def assay(workload, scratch, name, **options):
    given = {**workload.settings, **workload.sheet, **workload.models(), "pattern": workload.pattern}
    return getattr(phenostream, workload.assay)(
        scratch / workload.assay, **given, out=scratch / f"{workload.assay}-{name}", **options
    ).folder


def keep_running(workload, scratch, server, stop):
    """Returns how many runs it made, and in how many a table differed from the local run's."""
    done = differed = 0
    while not stop.is_set():
        done += 1
        try:
            there = assay(workload, scratch, "there", server=server)
        except phenostream.InputError as error:  # The gateway was down when the run was to start.
            print(f"  {workload.assay}: {error}", flush=True)
            differed += "cannot reach" not in str(error)
            stop.wait(3)
            continue
        tables = [path.name for path in (scratch / f"{workload.assay}-here").glob("*.*") if path.is_file()]
        differed += filecmp.cmpfiles(scratch / f"{workload.assay}-here", there, tables, shallow=False)[0] != tables
        stop.wait(30)
    return done, differed


def main(stack, scratch, minutes):
    rng, stop, killed = np.random.default_rng(), threading.Event(), Counter()
    for workload in WORKLOADS.values():
        workload.write(scratch / workload.assay, workload.usual, rng)
        assay(workload, scratch, "here")
    with ThreadPoolExecutor(len(WORKLOADS)) as pool:
        clients = {
            name: pool.submit(keep_running, each, scratch, stack.address("gateway"), stop)
            for name, each in WORKLOADS.items()
        }
        end = time.monotonic() + 60 * minutes
        while time.monotonic() < end:
            time.sleep(rng.uniform(10, 40))
            stack.processes.end(victim := str(rng.choice([*SERVICES, *COMPONENTS])), signal.SIGKILL)
            killed[victim] += 1
            stack.up()
        stop.set()
        outcomes = {name: each.result() for name, each in clients.items()}
    ledger = Ledger(stack.config())
    states, ends = (
        dict(ledger.rows(select(column, func.count()).group_by(column))) for column in (runs.c.state, fields.c.status)
    )
    accepted, letters = (
        ledger.rows(select(func.sum(runs.c.accepted)))[0][0],
        len(ledger.rows(select(dead_letters.c.id))),
    )
    print(f"killed: {dict(killed)}\ntries, and those that went wrong: {outcomes}\nruns: {states}")
    print(f"{accepted} fields accepted; ended: {ends}; dead letters: {letters}")
    return (
        ends.get("ok", 0) + ends.get("empty", 0) != accepted or letters or any(wrong for _, wrong in outcomes.values())
    )


if __name__ == "__main__":
    need_data()
    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(Path(folder, "stack"), threads=1)
        try:
            os.environ["PHENOSTREAM_TOKEN"] = stack.up().token
            sys.exit(bool(main(stack, Path(folder), float(sys.argv[1]) if sys.argv[1:] else 20)))
        finally:
            stack.destroy()
