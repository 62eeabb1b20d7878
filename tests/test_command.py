import json
import subprocess
import sys

import pytest
from lab import CONTROLS, phenostream_command, write_map


def screen(small, *options):
    return phenostream_command(
        "screen", small["images"], "--platemap", small["platemap"], "--out", small["out"], *options
    )


def test_exit_status_is_0_when_done_and_1_when_a_field_failed(small):
    done = screen(small)
    assert (done.returncode, done.stderr) == (0, "")
    assert "1 of 7 wells are hits" in done.stdout
    (small["images"] / "P1_B01_s1.tif").write_bytes(b"")
    partly = screen(small)
    assert partly.returncode == 1
    assert "P1_B01_s1.tif" in partly.stderr


@pytest.mark.parametrize(
    ("controls", "options", "cause"),
    [
        ([], [], "no negative controls"),
        (CONTROLS[:2], [], "has 2 negative control wells and needs 3"),
        (["H01", "H02", "H03"], [], "has 0 negative control wells with images"),
        (CONTROLS, ["--nuclei", "Cy5"], "one of: DAPI, GFP"),
        (CONTROLS, ["--control-outliers", "5"], "5% is 0.05"),
        (CONTROLS, ["--scorer", "magic"], "not one of"),
        (CONTROLS, ["--threads", "many"], "--threads"),
        (CONTROLS, ["--reference", "nowhere"], "--reference nowhere"),
    ],
)
def test_a_run_that_cannot_start_exits_2_with_one_line_and_writes_nothing(small, controls, options, cause):
    write_map(small["platemap"], "B01,,drug,", controls=controls)
    refused = screen(small, *options)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert cause in refused.stderr
    assert not small["out"].exists()


def test_inspect_describes_a_file_and_a_folder(small):
    facts = json.loads(phenostream_command("inspect", small["images"] / "P1_A01_s1.tif", "--json").stdout)
    assert (facts["sizes"], facts["dtype"]) == ({"T": 1, "C": 2, "Z": 1, "Y": 320, "X": 320}, "uint16")
    shown = phenostream_command("inspect", small["images"]).stdout
    assert all(part in shown for part in ("ImageXpress", "Plate P1", "7 wells", "1 sites", "DAPI, GFP"))


def test_help_loads_no_numerical_library():
    code = "import sys, phenostream.cli.commands; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
