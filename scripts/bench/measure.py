"""What the benchmarks share: the real data, and timing a command with all its child processes."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

DATA = Path(os.environ.get("PHENOSTREAM_DATA", "../shared/data")).resolve()
MODELS = Path(__file__).resolve().parents[2] / ".bench"
PATTERN = r"Channel(?P<channel>\d)-\d+-(?P<row>[A-P])-(?P<column>\d+)"
PLATEMAP = DATA / "plate" / "platemap.csv"


def need_data():
    if not PLATEMAP.exists():
        sys.exit(f"The real data is not in {DATA}; see docs/figures.md and set PHENOSTREAM_DATA.")


@dataclass(frozen=True)
class Cost:
    processor: float
    wall: float
    megabytes: float


def run(*command):
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    environment = os.environ | one_thread | {"PYTHONWARNINGS": "ignore"}
    before, start, peak = os.times(), time.perf_counter(), 0
    process = psutil.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        time.sleep(0.05)
    if process.returncode:
        sys.exit(f"failed with status {process.returncode}: {command}")
    after = os.times()
    processor = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(processor, time.perf_counter() - start, peak / 2**20)


def trained(name, train):
    """A model's folder. It is made by `train(folder)` once, and kept in `.bench`."""
    if not (MODELS / name / "manifest.json").exists():
        train(MODELS / name)
    return MODELS / name
