"""An assay from another package gets a command, a function, checks and a cache from its declaration alone."""

import os
import subprocess
import sys

import pytest
import tifffile
from lab import ROOT, phenostream_command, scene

import phenostream


@pytest.fixture
def installed(plugin, monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(plugin), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("cells.tif", scene()[0][0])


def test_its_fields_are_measured_again_only_for_a_setting_that_changes_them(installed, tmp_path):
    def run(*options):
        done = phenostream_command("brightness", "cells.tif", "--model", "nuclei", *options)
        assert done.returncode == 0, done.stderr
        kept = [(path.name, path.stat().st_mtime_ns) for path in (tmp_path / "results/.phenostream/fields").iterdir()]
        return phenostream.read_results("results").run["summary"], kept

    everything, first = run("--level", 0)
    dim, second = run("--level", 1e6)
    large, third = run("--level", 0, "--least-area", 200)
    assert everything["bright"] == everything["objects"] > large["bright"] > dim["bright"] == 0
    assert first == second != third
    assert "Bright" in (tmp_path / "results" / "report.html").read_text()


def test_it_is_a_python_function_whose_options_are_checked(installed):
    program = """
import phenostream, tifffile
print(phenostream.brightness(tifffile.imread("cells.tif"), "nuclei", level=0).fields["bright"].item() > 40)
phenostream.brightness("cells.tif", "nuclei", least_area=0)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert done.stdout == "True\n"
    assert "InputError: --least-area 0: Input should be greater than 0" in done.stderr


def test_a_broken_package_costs_only_its_own_command(tmp_path, monkeypatch):
    about = tmp_path / "broken-1.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[phenostream.assays]\nbroken = absent:Assay\ndetect = absent:Detect\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert "--masks" in phenostream_command("detect", "--help").stdout
    refused = phenostream_command("broken", "images", "--masks")
    assert (refused.returncode, "cannot be loaded from absent:Assay" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("option", "reason"),
    [
        ("pattern: Annotated[float", "must rename its option pattern"),
        ("level: Annotated[list[list[int]]", "cannot make a command"),
    ],
)
def test_an_option_that_no_command_can_have_costs_only_its_own_command(tmp_path, monkeypatch, option, reason):
    source = (ROOT / "tests" / "plugin" / "brightness.py").read_text()
    (tmp_path / "brightness.py").write_text(source.replace("level: Annotated[float", option))
    about = tmp_path / "brightness-1.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Name: brightness\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[phenostream.assays]\nbrightness = brightness:Brightness\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert "--masks" in phenostream_command("detect", "--help").stdout
    refused = phenostream_command("brightness", "images")
    assert (refused.returncode, reason in refused.stderr) == (2, True)
