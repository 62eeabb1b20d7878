"""The manual's commands, as written, on small simulated inputs. Only training is cut short."""

import re
import shlex
import shutil
from functools import partial

import numpy as np
import pytest
from cultures import PATCH, cell, write, write_cells, write_specimens
from drawings import write_coco
from lab import CONTROLS, MOVED, NORMAL, ROOT, write_map, write_plate

import phenostream
from phenostream.cli.commands import app

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
SHORTER = {
    "train detector": ["--init", "model", "--steps", 4],
    "train autoencoder": ["--steps", 20],
    "train gan": ["--steps", 8],
    "train classifier specimens": ["--patch", PATCH],
}
TESTED_ELSEWHERE = ("import mmdet", "--server", "--pattern")


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    return [line for block in blocks for line in block.splitlines() if line.startswith("phenostream ")]


@pytest.fixture
def desk(tmp_path, monkeypatch, shapes):
    """The files that the manual speaks of."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(phenostream, "simulate_movies", partial(phenostream.simulate_movies, donors=2, frames=20))
    write_plate(tmp_path / "images", {**dict.fromkeys(CONTROLS, NORMAL), "B02": MOVED, "B03": MOVED})
    write_map(tmp_path / "map.csv")
    write_coco(tmp_path / "labelled", range(8))
    write_coco(tmp_path / "labelled-apart", range(8, 10))
    (tmp_path / "samples.csv").write_text("file,condition\n0.tif,a\n1.tif,b\n")
    shutil.copytree(shapes, tmp_path / "model")
    write_specimens(tmp_path / "specimens", 3)
    write_specimens(tmp_path / "new-specimens", 1, seed=1)
    write_cells(tmp_path / "normal-cells", 0, resting=30)
    write_cells(tmp_path / "new-cells", 1, resting=4, dividing=4)
    for name in ("first", "second"):
        write(tmp_path / f"{name}.png", cell(np.random.default_rng(0), name == "second"))


@pytest.mark.parametrize("name", ["screen", "detect", "training", "identify", "score", "dynamics", "operations"])
def test_a_pages_commands_run_in_order(desk, name):
    lines = [line for line in commands(ROOT / "docs" / f"{name}.md") if not any(map(line.count, TESTED_ELSEWHERE))]
    assert lines
    for line in lines:
        arguments = shlex.split(line, comments=True)[1:]
        arguments += map(str, next((more for words, more in SHORTER.items() if words in line), ()))
        assert not app(arguments, standalone_mode=False), line  # In this process, a warning is an error.


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], file
