"""The largest inputs: a movie of the paper's size, a 1,536-well plate, and a picture of 400 megapixels."""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from measure import need_data, run
from playwright.sync_api import sync_playwright
from workloads import detector, mosaic, save

from phenostream.data.wells import well_name
from phenostream.training.simulation import Phenotype, simulate_field
from phenostream.training.simulation.movies import CONDITIONS, simulate_movie


def phenostream(title, *arguments):
    cost = run(sys.executable, "-m", "phenostream", *arguments)
    print(f"{title}: {cost.wall:.0f} s, {cost.processor:.0f} processor s, {cost.megabytes:.0f} MB", flush=True)


def movie(scratch, rng):
    """Simulated, with 200 cells."""
    frames = (each.pixels for each in simulate_movie(rng, CONDITIONS["mock"], 260, side=2048, cells=200, micron=0.208))
    facts = {"axes": "TYX", "PhysicalSizeX": 0.208, "PhysicalSizeY": 0.208, "TimeIncrement": 7}
    tifffile.imwrite(scratch / "m.ome.tif", frames, shape=(260, 2048, 2048), dtype=np.uint16, metadata=facts)
    (scratch / "s.csv").write_text("movie,condition\nm,control\n")
    phenostream(
        "260 frames of 2048×2048",
        "dynamics",
        scratch / "m.ome.tif",
        "--samples",
        scratch / "s.csv",
        "--out",
        scratch / "out",
    )


def plate(scratch, rng):
    """Simulated fields of 192×192 with about 20 cells, four to a well.

    A sample's field is one of 200, with its own noise. The controls' are all new, since copies would spoil the fit.
    """
    kinds = [
        [simulate_field(rng, Phenotype(cells=20, translocation=moved), 192)[0] for _ in range(100)] for moved in (0, 1)
    ]
    for rows, columns in ((8, 12), (32, 48)):
        wells, folder = (
            [(well_name(row, column), column) for row in range(rows) for column in range(columns)],
            scratch / str(rows),
        )
        for well, column, site in ((*each, site) for each in wells for site in range(4)):
            if column < 2:
                pixels = simulate_field(rng, Phenotype(cells=20), 192)[0]
            else:
                pixels = kinds[column == columns - 1][rng.integers(100)]
            save(folder / f"P_{well}_s{site}.tif", pixels + rng.integers(3, size=pixels.shape, dtype=np.uint16))
        (scratch / "map.csv").write_text(
            "well,control\n" + "".join(f"{well},{'negative' * (column < 2)}\n" for well, column in wells)
        )
        phenostream(
            f"{len(wells)} wells",
            "screen",
            folder,
            "--platemap",
            scratch / "map.csv",
            "--nuclei",
            1,
            "--out",
            scratch / "out",
        )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        ).new_page()
        began = time.perf_counter()
        page.goto((report := scratch / "out" / "report.html").as_uri())
        page.wait_for_selector(".field")
        print(f"  its report of {report.stat().st_size >> 20} MB opens in {time.perf_counter() - began:.1f} s")


def picture(scratch, rng):
    save(scratch / "blood.tif", mosaic("blood", 20_000, 20_000, rng))
    phenostream(
        "20,000×20,000 in colour",
        "detect",
        scratch / "blood.tif",
        "--model",
        detector("blood"),
        "--out",
        scratch / "out",
    )


if __name__ == "__main__":
    need_data()
    for part in sys.argv[1:] or ("movie", "plate", "picture"):
        with tempfile.TemporaryDirectory() as folder:
            globals()[part](Path(folder), np.random.default_rng())
