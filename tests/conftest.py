import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# The two halves of the tests run side by side, so a run has one worker unless it asks for more.
os.environ.setdefault("LOKY_MAX_CPU_COUNT", "1")

import pytest
from cultures import PATCH, write_cells, write_specimens
from drawings import write_coco
from filelock import FileLock
from hypothesis import settings
from lab import PATTERN, ROOT, missing, real_data, trained, write_map, write_plate

import phenostream

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    phenostream.simulate(folder)
    return phenostream.screen(folder / "images", folder / "platemap.csv", out=folder / "results", threads=2)


@pytest.fixture(scope="session")
def real_plate(tmp_path_factory):
    plate = real_data("plate")
    out = tmp_path_factory.mktemp("real")
    return phenostream.screen(plate / "images", plate / "platemap.csv", pattern=PATTERN, nuclei=2, out=out, threads=2)


@pytest.fixture
def small(tmp_path):
    """The images, map and output folder of a plate of seven wells, of which B03 is a hit."""
    images, platemap = write_plate(tmp_path / "images"), write_map(tmp_path / "map.csv")
    return {"images": images, "platemap": platemap, "out": tmp_path / "out"}


@pytest.fixture
def page():
    """A page in Chromium. Any script error fails the test."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or missing("Chromium")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        browser.close()
    assert not errors


@pytest.fixture(scope="session")
def train_once(tmp_path_factory):
    """Test processes that are given one folder wait for each other's models."""
    root = Path(os.environ.get("PHENOSTREAM_TEST_MODELS") or tmp_path_factory.mktemp("models"))

    def train(kind, write_data, *options):
        with FileLock(root / f"{kind}.lock"):
            if not (root / kind / kind / "manifest.json").exists():
                trained(kind, write_data(root / kind / "data"), *options)
        return root / kind / kind

    return train


@pytest.fixture(scope="session")
def shapes(train_once):
    """A detector of simulated rods and discs, a quarter of them labelled with boxes only."""
    data = partial(write_coco, seeds=range(40), boxes_only=lambda seed: seed % 4 == 0)
    return train_once("detector", data, "--steps", 400)


@pytest.fixture(scope="session")
def textures(train_once):
    """A classifier of simulated micrographs."""
    return train_once("classifier", partial(write_specimens, count=14), "--patch", PATCH)


@pytest.fixture(scope="session")
def normal_cells(tmp_path_factory):
    return write_cells(tmp_path_factory.mktemp("cells") / "data", 0, resting=120)


@pytest.fixture(scope="session")
def autoencoder(train_once):
    return train_once("autoencoder", partial(write_cells, seed=0, resting=120), "--steps", 200)


@pytest.fixture(scope="session")
def gan(train_once):
    return train_once("gan", partial(write_cells, seed=0, resting=120), "--steps", 60)


@pytest.fixture(scope="session")
def plugin(tmp_path_factory):
    """A folder in which the package `tests/plugin` is installed. It adds the assay `brightness`."""
    folder = tmp_path_factory.mktemp("plugin")
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--no-deps", "--python", sys.executable]
    subprocess.run([*install, "--target", folder, ROOT / "tests" / "plugin"], check=True)
    return folder
