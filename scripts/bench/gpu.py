"""Each stage's network on a GPU, from host memory to host memory, beside eager float32 and the card's limit.

The weights do not change the time, so all but the detector's are random.
"""

import sys
import time

import numpy as np
import torch
import torchvision
from baselines import eager_fcos
from torch.utils.flop_counter import FlopCounterMode

from phenostream.models.bundle import built_in
from phenostream.models.networks import backend, cells, patches
from phenostream.training.classifier import BLOCKS, SIZE


def seconds(work, repeats=20):
    times = []
    for _ in range(3 + repeats):
        began = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return float(np.median(times[3:]))


def eager(network, images):
    def run():
        outputs = network(torch.from_numpy(images).cuda().float())
        return [each.cpu() for each in outputs] if isinstance(outputs, tuple) else outputs.cpu()

    return seconds(run, 10)


def main():
    if not torch.cuda.is_available():
        sys.exit("This needs a GPU.")
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = False
    square, rng = torch.randn(8192, 8192, device="cuda", dtype=torch.half), np.random.default_rng(0)
    limit = 2 * 8192**3 / seconds(lambda: square @ square)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}: {limit / 1e12:.0f} TFLOP/s in half precision")
    fcos, picture = eager_fcos().cuda(), torch.rand(3, 800, 800)
    print(f"eager FCOS with ResNet-101, 800×800: {1000 * seconds(lambda: fcos([picture.cuda()])):.2f} ms")
    vgg = eager(torchvision.models.vgg16().cuda().eval(), rng.random((66, 3, 224, 224), np.float32))
    print(f"eager VGG16, 66 patches: {1000 * vgg:.2f} ms")
    stages = {
        "detection, 800×800": (backend.build(built_in("nuclei")), (1, 800, 800), np.float32, (1, 8)),
        "classification, a patch": (patches.Dino(SIZE, True, BLOCKS), (3, SIZE, SIZE), np.uint8, (8, 64, 256)),
        "GAN, a cell": (cells.Inverter(1, 64, 32, 128), (1, 64, 64), np.float32, (128, 2048)),
        "autoencoder, a cell": (cells.Autoencoder(2, 32, 32, False), (2, 32, 32), np.float32, (128, 2048)),
    }
    print("µs for each:                batch      eager  no graphs  back end   limit   largest error")
    for name, (network, shape, kind, batches) in stages.items():
        network = network.eval().cuda()
        for count in batches:
            images = (
                255 * rng.random((count, *shape)) if kind == np.uint8 else rng.normal(size=(count, *shape))
            ).astype(kind)
            with FlopCounterMode(display=False) as counter:
                wanted = network(torch.from_numpy(images).cuda().float())
            wanted = (wanted[0] if isinstance(wanted, tuple) else wanted).cpu().numpy()
            ours = [backend.TorchNetwork(network, "cuda", graphs=graphs) for graphs in (False, True)]
            times = [eager(network, images), *(seconds(lambda each=each, images=images: each(images)) for each in ours)]
            figures = "".join(f"{1e6 * each / count:10.2f}" for each in (*times, counter.get_total_flops() / limit))
            print(
                f"{name:26}{count:6}{figures}{np.abs(ours[1](images)[0] - wanted).max() / wanted.std():10.3f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
