"""Every assay through every interface, on a small input and on one ten times as large, beside its baseline.

`python speed.py [ASSAY...]`. Through the services, times are those of Phenostream's own processes on a warm stack.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import baselines
import numpy as np
from measure import DATA, PLATEMAP, Cost, need_data, run
from workloads import WORKLOADS

from phenostream.files.discovery import discover
from phenostream_services.platform.store import open_store, put
from stack.stack import SERVICES, Stack

PEERS = Path(__file__).with_name("peers.py")


def family(stack):
    parents = [stack.processes.find(name) for name in SERVICES]
    return [each for parent in parents for each in (parent, *parent.children(recursive=True))]


def on_stack(stack, work):
    """What the services spend on `work`, and what it says that its client spent."""
    before, began = sum(sum(each.cpu_times()[:2]) for each in family(stack)), time.perf_counter()
    client = work() or 0
    wall, after = time.perf_counter() - began, family(stack)
    return Cost(
        sum(sum(each.cpu_times()[:2]) for each in after) - before + client,
        wall,
        max(each.memory_info().rss for each in after) / 2**20,
    )


class Interfaces:
    def __init__(self, workload, stack, rest, scratch):
        self.workload, self.stack, self.rest, self.scratch = workload, stack, rest, scratch
        self.models = workload.models()
        self.options = {**workload.settings, **workload.sheet, **self.models, "pattern": workload.pattern}
        self.options = {
            name: str(value) if isinstance(value, Path) else value for name, value in self.options.items() if value
        }
        self.uploaded = {
            role: self._upload(model) if isinstance(model, Path) else model for role, model in self.models.items()
        }

    def _upload(self, model):
        files = [("files", (path.name, path.read_bytes())) for path in model.glob("*.*")]
        return self.rest.post("models", data={"name": model.name}, files=files).json()["name"]

    def command(self, images, *more, **changes):
        options = [
            f"--{name.replace('_', '-')}" + f"={value}" * (value is not True)
            for name, value in (self.options | changes).items()
        ]
        return run(
            sys.executable,
            "-m",
            "phenostream",
            self.workload.assay,
            images,
            *options,
            *more,
            "--out",
            tempfile.mkdtemp(dir=self.scratch),
        )

    def python(self, images):
        options = self.options | {"threads": 1, "out": tempfile.mkdtemp(dir=self.scratch)}
        return run(
            sys.executable,
            "-c",
            f"import phenostream; phenostream.{self.workload.assay}({str(images)!r}, **{options!r})",
        )

    def grpc(self, images):
        return on_stack(
            self.stack,
            lambda: self.command(images, "--server", self.stack.address("gateway"), **self.uploaded).processor,
        )

    def _by_rest(self, add):
        form = {
            "assay": self.workload.assay,
            "settings": json.dumps(self.workload.settings),
            "models": json.dumps(self.uploaded),
        }
        path = (
            "runs/"
            + self.rest.post(
                "runs", data=form, files={"sheet": PLATEMAP.read_bytes()} if self.workload.sheet else None
            ).json()["id"]
        )
        add(path)
        self.rest.post(f"{path}/seal").raise_for_status()
        assert '"state": "done"' in self.rest.get(f"{path}/events").text

    def uploads(self, images):
        def add(path):
            for each in discover(images, self.workload.pattern).fields:
                files = [("files", (part.file, (images / part.file).read_bytes())) for part in each.parts]
                form = {
                    "field": each.field,
                    "plate": each.plate,
                    "well": each.well,
                    "channels": [part.channel for part in each.parts if part.channel],
                }
                self.rest.post(f"{path}/fields", files=files, data=form).raise_for_status()

        return on_stack(self.stack, lambda: self._by_rest(add))

    def references(self, images):
        """The files are in the bucket already, so that only messages move."""
        store, sources = open_store(self.stack.config()), []
        for each in discover(images, self.workload.pattern).fields:
            parts = [
                {"object": f"projects/default/incoming/{images.name}/{part.file}", "channel": part.channel}
                for part in each.parts
            ]
            for part, given in zip(parts, each.parts, strict=True):
                put(store, part["object"], (images / given.file).read_bytes())
            sources.append({"field": each.field, "plate": each.plate, "well": each.well, "parts": parts})
        return on_stack(
            self.stack,
            lambda: self._by_rest(
                lambda path: self.rest.post(f"{path}/references/batch", json=sources).raise_for_status()
            ),
        )


def baseline(assay, inputs):
    """Its name, and its processor seconds for each added field."""
    if assay == "screen":
        (few, small), (many, large) = list(inputs.items())
        small, large = (run(sys.executable, PEERS, "cp-measure", each, PLATEMAP).processor for each in (small, large))
        return "a script with cp-measure", (large - small) / (many - few)
    known = {
        "detect": ("eager FCOS", baselines.fcos_seconds),
        "fitness": ("eager Mask R-CNN", baselines.mask_rcnn_seconds),
        "identify": ("eager VGG16", baselines.vgg_seconds),
    }
    return (known[assay][0], known[assay][1]()) if assay in known else None


def bench(workload, stack, rest, scratch, rng):
    inputs = {count: scratch / f"{workload.assay}-{count}" for count in (workload.usual, 10 * workload.usual)}
    for count, folder in inputs.items():
        workload.write(folder, count, rng)
    ways, added = Interfaces(workload, stack, rest, scratch), 9 * workload.usual
    contenders = {
        "Python, one core": ways.python,
        "command, one core": lambda images: ways.command(images, "--threads", 1),
        "command, two cores": lambda images: ways.command(images, "--threads", 2),
        "gRPC, with its client": ways.grpc,
        "REST": ways.uploads,
        "Kafka, by reference": ways.references,
    }
    print(
        f"\n{workload.assay:24}"
        + "".join(f"| {n:3} fields: cpu s wall s    MB " for n in inputs)
        + "| an added field: cpu ms wall ms"
    )
    ways.uploads(inputs[workload.usual])
    for name, contender in contenders.items():
        small, large = costs = list(map(contender, inputs.values()))
        cells = "".join(f"| {cost.processor:17.1f} {cost.wall:6.1f} {cost.megabytes:5.0f} " for cost in costs)
        print(
            f"{name:24}{cells}| {1000 * (large.processor - small.processor) / added:22.0f} "
            f"{1000 * (large.wall - small.wall) / added:7.0f}",
            flush=True,
        )
    if found := baseline(workload.assay, inputs):
        print(f"{found[0]}: {1000 * found[1]:.0f} ms", flush=True)


def clinical_call(stack, rest, scratch):
    digest = next(each["digest"] for each in rest.get("models").json()["models"] if each["task"] == "classifier")
    token = stack.serve("token", "create", "default", "--person", "Bench", "--role", "administrator")
    rest.post(
        "approvals",
        json={"digest": digest, "preparation": "any", "magnification": "any"},
        headers={"Authorization": f"Bearer {token}"},
    )
    time.sleep(4)
    seconds = []
    for path in sorted((scratch / "identify-40").iterdir()):
        picture, began = {"files": ("a.jpg", path.read_bytes())}, time.perf_counter()
        rest.post(
            "identify", data=dict.fromkeys(("accession", "order", "patient"), path.stem), files=picture
        ).raise_for_status()
        seconds.append(time.perf_counter() - began)
    print("the clinical call: median {:.2f} s, 95th percentile {:.2f} s".format(*np.quantile(seconds, [0.5, 0.95])))


def starting(scratch):
    image = next((DATA / "nuclei" / "val" / "images").iterdir())
    for name, arguments in (
        ("--help", ["--help"]),
        ("one small image", ["detect", image, "--model", "nuclei", "--out", scratch / "one"]),
    ):
        print(f"{name}: {run(sys.executable, '-m', 'phenostream', *arguments).wall:.2f} s")


if __name__ == "__main__":
    need_data()
    with tempfile.TemporaryDirectory() as folder:
        scratch, rng = Path(folder), np.random.default_rng()
        starting(scratch)
        stack = Stack(scratch / "stack")
        try:
            os.environ["PHENOSTREAM_TOKEN"] = stack.up().token
            with stack.rest() as rest:
                for assay in sys.argv[1:] or WORKLOADS:
                    bench(WORKLOADS[assay], stack, rest, scratch, rng)
                    if assay == "identify":
                        clinical_call(stack, rest, scratch)
        finally:
            stack.destroy()
