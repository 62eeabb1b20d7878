"""`screen` beside two scripts that do the same job, each from files to well scores in a fresh process."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import DATA, PATTERN, PLATEMAP, need_data, run
from PIL import Image

PEERS = Path(__file__).with_name("peers.py")


def turned_plates(folder, count):
    """Copies of the real plate, each turned or mirrored so that no two fields are the same."""
    for copy in range(count):
        (folder / f"plate{copy}").mkdir(parents=True)
        for path in (DATA / "plate" / "images").iterdir():
            pixels = np.rot90(np.asarray(Image.open(path)), copy + 1)[:: -1 if copy >= 4 else 1]
            Image.fromarray(pixels).save(folder / f"plate{copy}" / path.name)
    return folder


def main():
    need_data()
    with tempfile.TemporaryDirectory() as scratch:
        inputs = {48 * count: turned_plates(Path(scratch, f"in{count}"), count) for count in (1, 3)}

        def command(threads):
            return lambda images: (
                *(sys.executable, "-m", "phenostream", "screen", images, "--platemap", PLATEMAP, "--nuclei", 2),
                *("--pattern", PATTERN, "--threads", threads, "--out", tempfile.mkdtemp(dir=scratch)),
            )

        def function(images):
            call = f"screen({str(images)!r}, {str(PLATEMAP)!r}, nuclei=2, pattern={PATTERN!r}, threads=1"
            return (
                sys.executable,
                "-c",
                f"from phenostream import *; {call}, out={tempfile.mkdtemp(dir=scratch)!r}).wells",
            )

        contenders = {
            "plain script, 20 features": lambda images: (sys.executable, PEERS, "plain", images, PLATEMAP),
            "script with cp-measure": lambda images: (sys.executable, PEERS, "cp-measure", images, PLATEMAP),
            "command, 1 thread": command(1),
            "command, 2 threads": command(2),
            "Python, 1 thread": function,
        }
        print(f"{'':28}" + "".join(f"| {n:3} fields: cpu s  wall s    MB " for n in inputs) + "| cpu ms an added field")
        for name, contender in contenders.items():
            small, large = costs = [run(*contender(images)) for images in inputs.values()]
            added = 1000 * (large.processor - small.processor) / (max(inputs) - min(inputs))
            cells = "".join(f"| {cost.processor:17.1f} {cost.wall:7.1f} {cost.megabytes:5.0f} " for cost in costs)
            print(f"{name:28}{cells}| {added:6.0f}", flush=True)


if __name__ == "__main__":
    main()
