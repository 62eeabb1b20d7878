"""Detectors trained with defaults: their accuracy, and their speed beside torchvision's eager FCOS.

`python detector.py [FOLDER]` keeps the trained models in FOLDER, and uses those that are already there.
"""

import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import tifffile
from measure import DATA, need_data, run

import phenostream
from phenostream.annotations import read_dataset


def accuracy(models, scratch):
    for name in ("worms", "blood"):
        if not (models / name / "manifest.json").exists():
            phenostream.train_detector(DATA / name / "train", models / name, val=DATA / name / "val")
    for name, model, tile in (
        ("worms", models / "worms", None),
        ("worms", models / "worms", 320),
        ("blood", models / "blood", None),
        ("nuclei", "nuclei", None),
    ):
        facts = phenostream.evaluate(model, DATA / name / "val", tile=tile)
        masks = f", mask AP50 {facts['mask']['ap50']:.3f}" if facts["mask"] else ""
        print(f"{name}, tile {tile}: box AP50 {facts['box']['ap50']:.3f}{masks}, F1 {facts['f1']:.3f}", flush=True)
    true = [example.objects.classes.mean() for example in read_dataset(DATA / "worms" / "val").examples]
    pictures = phenostream.fitness(
        DATA / "worms" / "val" / "images", models / "worms", "fluorescent", out=scratch / "f"
    ).pictures
    errors = pictures[["proportion", "raw_proportion"]].sub(true, axis=0).abs().mean()
    print("worms, mean error of a picture's proportion:", errors.round(3).to_dict())


@cache
def real_images(name):
    return [example.read().pixels for example in read_dataset(DATA / name / "val").examples[:10]]


def mosaic(name, side, turn=0):
    """A real image, turned and tiled to a square, as (channel, y, x)."""
    pixels = np.rot90(real_images(name)[turn % 10], turn // 10, (1, 2))
    return np.tile(pixels, (1, -(-side // pixels.shape[1]), -(-side // pixels.shape[2])))[:, :side, :side]


def save(path, pixels):
    path.parent.mkdir(exist_ok=True)
    options = {"photometric": "rgb"} if len(pixels) == 3 else {"ome": True, "metadata": {"axes": "CYX"}}
    tifffile.imwrite(path, np.moveaxis(pixels, 0, -1) if len(pixels) == 3 else pixels, **options)


def eager_fcos_seconds():
    import torch
    from torchvision.models.detection import FCOS
    from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
    from torchvision.ops.feature_pyramid_network import LastLevelP6P7

    torch.set_num_threads(1)
    options = {"returned_layers": [2, 3, 4], "extra_blocks": LastLevelP6P7(256, 256), "trainable_layers": 5}
    model = FCOS(resnet_fpn_backbone(backbone_name="resnet101", weights=None, **options), 15, 800, 800).eval()
    seconds = []
    with torch.inference_mode():
        for _ in range(2):
            start = time.process_time()
            model([torch.rand(3, 800, 800)])
            seconds.append(time.process_time() - start)
    return min(seconds)


def detect(images, model, scratch):
    out = tempfile.mkdtemp(dir=scratch)
    return run(sys.executable, "-m", "phenostream", "detect", images, "--model", model, "--out", out, "--threads", 1)


def speed(models, scratch):
    baseline = eager_fcos_seconds()
    print(f"eager FCOS with ResNet-101, 800×800: {baseline:.2f} s")
    for name, model in (("worms", models / "worms"), ("blood", models / "blood"), ("nuclei", "nuclei")):
        for turn in range(40):
            save(scratch / name / f"{turn}.tif", mosaic(name, 800, turn))
        one, every = (detect(images, model, scratch) for images in (scratch / name / "0.tif", scratch / name))
        added = (every.processor - one.processor) / 39
        print(
            f"{name}: {1000 * added:.0f} ms a picture, {baseline / added:.0f} times less; one alone {one.wall:.1f} s",
            flush=True,
        )


def memory(models, scratch):
    save(path := scratch / "large" / "blood.tif", mosaic("blood", 20_000))
    cost = detect(path, models / "blood", scratch)
    print(f"20,000×20,000 in colour: {cost.megabytes:.0f} MB, {cost.wall:.0f} s")


if __name__ == "__main__":
    need_data()
    with tempfile.TemporaryDirectory() as folder:
        for part in (accuracy, speed, memory):
            part(Path(sys.argv[1] if sys.argv[1:] else f"{folder}/models"), Path(folder))
