"""The training set of the `label-free` model: real phase-contrast images, and simulated DIC ones beside them.

Usage: label_free_data.py PHASE_CONTRAST OUT
"""

import shutil
import sys
from pathlib import Path

import cv2
import numpy as np

from phenostream.training.simulation.movies import Behaviour, relief, simulate_movie

source, out = map(Path, sys.argv[1:])
shutil.copytree(source, out, dirs_exist_ok=True)
rng = np.random.default_rng(0)


def save(name, pixels, labels):
    cv2.imwrite(str(out / "images" / name), cv2.normalize(pixels, None, 0, 4095, cv2.NORM_MINMAX, cv2.CV_16U))
    cv2.imwrite(str(out / "masks" / name), labels)


# Real outlines and texture, drawn as DIC would show them.
for path in sorted((source / "images").glob("*.png"))[::3]:
    image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE).astype(np.float32)
    labels = cv2.imread(str(source / "masks" / path.name), cv2.IMREAD_UNCHANGED)
    inside = (labels > 0) & (cv2.dilate(labels, None) == labels)
    height = np.sqrt(cv2.distanceTransform(inside.astype(np.uint8), cv2.DIST_L2, 5))
    texture = (cv2.GaussianBlur(image, (0, 0), 4) - image) / image.std()
    slope = relief(cv2.GaussianBlur(height, (0, 0), 1) + texture * (0.3 + rng.uniform(0.3, 1.5) * inside), 0.8)
    save(f"relief-{path.name}", slope + rng.normal(0, 0.03, slope.shape).astype(np.float32), labels)

for index in range(6):
    *_, frame = simulate_movie(rng, Behaviour(0.4, 60), 10, side=512, cells=25, micron=rng.uniform(0.25, 0.35))
    save(f"simulated-{index}.png", frame.pixels, frame.labels)
