"""Simulated micrographs of three textures, and crops of simulated cells."""

import cv2
import numpy as np

DOTS, RODS, RINGS = CLASSES = ["Candida albicans", "C_auris", "rings & <such>"]
PATCH = 64


def patch(kind, rng):
    picture = np.full((PATCH, PATCH, 3), (150, 170, 190), np.float32) + rng.normal(0, 6, 3)
    for x, y in rng.integers(PATCH, size=(7, 2)).tolist():
        if kind == RODS:
            cv2.ellipse(picture, ((x, y), (30, 3), rng.uniform(0, 180)), (60, 70, 110), -1)
        else:
            cv2.circle(picture, (x, y), 3 if kind == DOTS else 9, (60, 70, 110), -1 if kind == DOTS else 1)
    return (
        (cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.6, 1)) + rng.normal(0, 2, picture.shape))
        .clip(0, 255)
        .astype(np.uint8)
    )


def micrograph(kinds, seed=0, side=6):
    rng = np.random.default_rng(seed)
    tiles = np.array([patch(kind, rng) for kind in rng.permutation(np.resize(kinds, side * side))])
    return np.vstack([np.hstack(row) for row in tiles.reshape(side, side, PATCH, PATCH, 3)])


def write(path, picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, picture)[1].tobytes())
    return path


def write_specimens(folder, count, seed=0, classes=CLASSES):
    for number, kind in enumerate(classes):
        for index in range(count):
            write(
                folder / kind / f"s{number}-{index}" / f"a.{('png', 'jpg')[index % 2]}",
                micrograph([kind], (seed, number, index), 2),
            )
    return folder


def cell(rng, dividing=False):
    picture = np.zeros((48, 48), np.float32)
    axes = np.multiply((30, 7) if dividing else (26, 20), rng.uniform(0.9, 1.1, 2))
    cv2.ellipse(picture, (tuple(rng.normal(23.5, 0.7, 2)), tuple(axes), rng.uniform(0, 180)), 1, -1)
    grain = cv2.GaussianBlur(rng.standard_normal((48, 48), np.float32), (0, 0), 1.5)
    return (400 + 1000 * cv2.GaussianBlur(picture * (1 + grain), (0, 0), 1) + rng.normal(0, 20, (48, 48))).astype(
        np.uint16
    )


def write_cells(folder, seed, **counts):
    rng = np.random.default_rng(seed)
    for name, count in counts.items():
        for index in range(count):
            write(folder / name / f"cell{index}.png", cell(rng, name == "dividing"))
    return folder
