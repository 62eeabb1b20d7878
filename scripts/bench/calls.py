"""How long one small image takes through the gateway, warm: by gRPC and REST, on the stack and on `all`.

`python calls.py [IMAGE]`. By default the image is a simulated field of nuclei, 512×512 pixels in 16 bits.
"""

import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from phenostream.running.client.channel import open_channel
from phenostream.training.simulation import Phenotype, simulate_field
from phenostream.v1.detection_pb2 import DetectRequest
from phenostream.v1.detection_pb2_grpc import DetectionServiceStub
from phenostream.v1.images_pb2 import Image, ImageFile
from stack.stack import OneComputer, Stack

SIDE = 512
WARM_UPS = 5
CALLS = 50


def simulated_png():
    nuclei = simulate_field(np.random.default_rng(0), Phenotype(cells=40))[0][0]
    field = np.tile(nuclei, (2, 2))[:SIDE, :SIDE]
    return ImageFile(name="nuclei.png", data=cv2.imencode(".png", field)[1].tobytes())


def report(title, count_objects):
    milliseconds = []
    for _ in range(WARM_UPS + CALLS):
        began = time.perf_counter()
        count = count_objects()
        milliseconds.append(1000 * (time.perf_counter() - began))
    median, slow = np.percentile(milliseconds[WARM_UPS:], [50, 95])
    print(f"{title}: median {median:.0f} ms, 95th percentile {slow:.0f} ms; {count} objects", flush=True)


def measure(title, server, file):
    request = DetectRequest(image=Image(files=[file]), model="nuclei")
    token = [("authorization", f"Bearer {server.token}")]
    form = {"data": {"model": "nuclei"}, "files": {"files": (file.name, file.data)}}
    with closing(open_channel(server.address("gateway"))) as channel, server.rest() as rest:
        stub = DetectionServiceStub(channel)
        report(f"{title}, gRPC", lambda: len(stub.Detect(request, metadata=token).objects))
        report(f"{title}, REST", lambda: len(rest.post("detect", **form).json()["objects"]))


def main(paths):
    file = ImageFile(name=paths[0].name, data=paths[0].read_bytes()) if paths else simulated_png()
    for title, kind in (("stack", Stack), ("all", OneComputer)):
        with tempfile.TemporaryDirectory() as folder:
            server = kind(Path(folder))
            try:
                measure(title, server.up(), file)
            finally:
                server.destroy()


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
