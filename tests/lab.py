"""Simulated plates and other things that the tests share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile

from phenostream.data.channels import Channel
from phenostream.data.field import Field
from phenostream.training.simulation import Phenotype, simulate_field

ROOT = Path(__file__).parent.parent
PATTERN = r"Channel(?P<channel>\d)-\d+-(?P<row>[A-P])-(?P<column>\d+)"
CONTROLS = ["A01", "A02", "A03", "A04"]
NORMAL, MOVED = Phenotype(cells=60), Phenotype(cells=60, translocation=1)
SMALL_PLATE = {**dict.fromkeys([*CONTROLS, "B01", "B02"], NORMAL), "B03": MOVED}


def real_data(name):
    path = Path(os.environ.get("PHENOSTREAM_DATA", ROOT.parent / "shared" / "data"), name)
    if not path.exists():
        absent(f"the real data set {name!r} is absent; set PHENOSTREAM_DATA")
    return path


def missing(component):
    absent(f"{component} is not installed")


def absent(reason):
    """Under CI, nothing may be left untested for want of data or of a program."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def as_field(pixels):
    return Field(pixels, (Channel("DNA"), Channel("GFP"))[: len(pixels)])


def scene(seed=0, phenotype=NORMAL, **options):
    return simulate_field(np.random.default_rng(seed), phenotype, **options)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, pixels, ome=True, metadata={"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}})


def write_plate(folder, wells=SMALL_PLATE, seed=0, plate="P1", change=lambda well, pixels: pixels):
    rng = np.random.default_rng(seed)
    for well, phenotype in wells.items():
        save(folder / f"{plate}_{well}_s1.tif", change(well, simulate_field(rng, phenotype)[0]))
    return folder


def write_map(path, *rows, controls=CONTROLS):
    lines = ["well,control,treatment,dose", *(f"{well},negative,," for well in controls), *rows]
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def command(*arguments):
    return [sys.executable, "-m", "phenostream", *map(str, arguments)]


def phenostream_command(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=300, check=False, **options)


def trained(kind, data, *options):
    out = data.with_name(kind)
    done = phenostream_command("train", kind, data, "--out", out, "--threads", 1, *options)
    assert done.returncode == 0, done.stderr
    return out
