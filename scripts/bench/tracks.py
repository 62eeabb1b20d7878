"""`dynamics` on real frames and tracks."""

import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from measure import DATA, need_data

import phenostream


def links(frames, tracks):
    rows = pd.DataFrame({"frame": frames, "track": pd.factorize(tracks)[0]}).sort_values(["track", "frame"])
    follows = (rows["track"].diff() == 0).to_numpy()[1:]
    return set(zip(rows.index[:-1][follows], rows.index[1:][follows], strict=True))


def c2c12():
    return pd.read_csv(DATA / "tracks" / "c2c12" / "tracks.csv")


def from_points(title, cells):
    began = time.perf_counter()
    found = phenostream.link_tracks(cells["frame"], cells[["x", "y"]])
    seconds, true, ours = time.perf_counter() - began, links(cells["frame"], cells["id"]), links(cells["frame"], found)
    print(
        f"{title}: {len(true & ours) / len(true):.4f} of {len(true)} links recovered; "
        f"{len(true & ours) / len(ours):.4f} of those made are right; {seconds:.2f} s"
    )
    return found


def mean_speed(cells, tracks):
    steps = cells.sort_values("t").groupby(pd.Series(tracks))[["x", "y", "t"]].diff()
    return (60 * np.hypot(steps["x"], steps["y"]) / steps["t"]).mean()


def from_frames(folder):
    """A found cell is the true one whose point lies in its outline. A link counts where both its ends are one cell."""
    results = phenostream.dynamics(DATA / "tracks" / "c2c12" / "frames", interval=300, pixel_size=1.3, out=folder)
    true, found = c2c12(), results.tracks
    for frame, rows in true.groupby("frame"):
        labels = cv2.imread(str(folder / "masks" / f"{frame:04}.tif"), cv2.IMREAD_UNCHANGED)
        true.loc[rows.index, "object"] = labels[
            rows["y"].clip(0, labels.shape[0] - 1), rows["x"].clip(0, labels.shape[1] - 1)
        ]
    known = (
        true[true["object"] > 0].drop_duplicates(["frame", "object"], keep=False).merge(found, on=["frame", "object"])
    )
    pairs = np.array([pair for pair in links(known["frame"], known["id"]) if np.ptp(known["frame"][list(pair)]) == 1])
    right = (known["track"].to_numpy()[pairs[:, 0]] == known["track"].to_numpy()[pairs[:, 1]]).mean()
    print(
        f"c2c12 from the frames: {len(known) / len(true):.3f} of the cells found alone; {right:.4f} of "
        f"{len(pairs)} links between them right"
    )


def drifting(folder, step):
    picture = cv2.imread(str(DATA / "phase-contrast" / "val" / "images" / "set15.png"), cv2.IMREAD_GRAYSCALE)
    (folder / "frames").mkdir(parents=True)
    for frame in range(10):
        move = np.array([[1, 0, -0.8 * step * frame], [0, 1, -0.6 * step * frame]])
        cv2.imwrite(
            str(folder / "frames" / f"t{frame}.png"), cv2.warpAffine(picture, move, (800, 800), flags=cv2.INTER_CUBIC)
        )
    speed = (
        phenostream.dynamics(folder / "frames", interval=60, pixel_size=1, out=folder / "out").tracks["speed"].median()
    )
    print(f"A drift of {step} pixels a frame: {speed:.3f} ({speed / step - 1:+.1%})")


if __name__ == "__main__":
    need_data()
    print("phase-contrast F1:", phenostream.evaluate("label-free", DATA / "phase-contrast" / "val")["f1"])
    from_points("c2c12", c2c12())
    cells = pd.read_csv(DATA / "tracks" / "neutrophils" / "tracks.csv").rename(columns={"track": "id"})
    cells["frame"] = (cells["t"] / 24).round().astype(int)
    ours = from_points("neutrophils", cells)
    print(f"  mean speed {mean_speed(cells, ours):.2f} µm/min, against {mean_speed(cells, cells['id']):.2f}")
    with tempfile.TemporaryDirectory() as scratch:
        from_frames(Path(scratch, "c2c12"))
        for each in (1.5, 4, 15):
            drifting(Path(scratch, str(each)), each)
