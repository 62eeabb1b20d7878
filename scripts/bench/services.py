"""A warm stack beside a local run: processor time for each added field, latency when idle, and memory over time."""

import os
import sys
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import tifffile
from measure import PATTERN, PLATEMAP, need_data, run
from speed import turned_plates

import phenostream
from phenostream.simulation import Phenotype, simulate_field
from stack.stack import SERVICES, Stack


def family(stack, name):
    parent = stack.processes.find(name)
    return [parent, *parent.children(recursive=True)]


def seconds_used(stack):
    return np.array([sum(sum(each.cpu_times()[:2]) for each in family(stack, name)) for name in SERVICES])


def processor_time(stack, scratch, inputs):
    def screen(images, *options):
        arguments = ("screen", images, "--platemap", PLATEMAP, "--nuclei", 2, "--pattern", PATTERN)
        return run(sys.executable, "-m", "phenostream", *arguments, "--out", tempfile.mkdtemp(dir=scratch), *options)

    def remote(images):
        before = seconds_used(stack)
        client = screen(images, "--server", stack.address("gateway"))
        return np.array([*(seconds_used(stack) - before), client.processor, client.wall])

    (few, small), (many, large) = inputs.items()
    remote(small)
    *services, client, wall = 1000 * (-remote(small) + remote(large)) / (many - few)
    local = 1000 * (screen(large).processor - screen(small).processor) / (many - few)
    print("processor ms for each added field:", {name: round(ms) for name, ms in zip(SERVICES, services, strict=True)})
    print(f"  services {sum(services):.0f}, client {client:.0f}, local run {local:.0f}; wall {wall:.0f}")
    print(f"  against local: {sum(services) / local:.2f}, and {(sum(services) + client) / local:.2f} with the client")


def latency(stack, images):
    headers = {"Authorization": f"Bearer {stack.token}"}
    with httpx.Client(base_url=f"{stack.address('http')}/v1", headers=headers, trust_env=False) as rest:
        opened = rest.post("runs", files={"sheet": PLATEMAP.read_bytes()}, data={"settings": '{"nuclei": 2}'})
        path, seconds = f"runs/{opened.json()['id']}", []
        for count, first in enumerate(sorted(images.rglob("Channel1-*")), 1):
            files = [("files", (p.name, p.read_bytes())) for p in (first, first.with_name(f"Channel2{first.name[8:]}"))]
            time.sleep(0.3)
            start = time.perf_counter()
            form = {"channels": ["1", "2"], "well": first.stem[-4:]}
            rest.post(f"{path}/fields", files=files, data=form).raise_for_status()
            while rest.get(path).json()["ended"] < count:
                time.sleep(0.02)
            seconds.append(time.perf_counter() - start)
    print(
        "from REST upload to result: median {:.2f} s, 95th percentile {:.2f} s".format(
            *np.quantile(seconds, [0.5, 0.95])
        )
    )


def memory(stack, scratch):
    """Ten runs of 1,000 small simulated fields."""
    (images := scratch / "simulated").mkdir()
    rng = np.random.default_rng(0)
    for index in range(1000):
        name = f"P_{'ABCD'[index % 4]}{1 + index // 4 % 12:02}_s{index}.tif"
        tifffile.imwrite(images / name, simulate_field(rng, Phenotype(cells=8), 96)[0][0])
    print("MB after fields:", *(f"{name:>10}" for name in SERVICES))
    for done in range(1000, 10_001, 1000):
        phenostream.screen(images, PLATEMAP, server=stack.address("gateway"), out=scratch / "out")
        megabytes = (sum(each.memory_info().rss for each in family(stack, name)) >> 20 for name in SERVICES)
        print(f"{done:16}", *(f"{each:10}" for each in megabytes), flush=True)


def main(parts):
    need_data()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        inputs = {48 * count: turned_plates(scratch / f"in{count}", count) for count in (1, 4)}
        stack = Stack(scratch / "stack")
        try:
            os.environ["PHENOSTREAM_TOKEN"] = stack.up().token
            if "time" in parts:
                processor_time(stack, scratch, inputs)
                latency(stack, inputs[48])
            if "memory" in parts:
                memory(stack, scratch)
        finally:
            stack.destroy()


if __name__ == "__main__":
    main(sys.argv[1:] or ["time", "memory"])
