import subprocess
import sys

import pytest
from lab import ROOT


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, timeout=900, **options)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_base_install_screens_a_plate_from_another_folder(environment, small, tmp_path, source):
    if source == "wheel":
        run(sys.executable, "-m", "uv", "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("not a git checkout")
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", environment / "python"]
    run(*install, "--reinstall-package", "phenostream", "--constraint", ROOT / "constraints.txt", package)
    run(environment / "phenostream", "screen", "images", "--platemap", "map.csv", cwd=tmp_path)
    assert "Strangest cells" in (tmp_path / "results" / "report.html").read_text("utf-8")
