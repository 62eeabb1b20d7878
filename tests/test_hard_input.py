"""Pictures and names that break programs, through every assay that takes any picture."""

import os
import resource
import shutil
import struct
import subprocess
import zlib

import numpy as np
import pytest
import tifffile
from cultures import DOTS, cell, micrograph, write
from lab import command, scene

import phenostream
from phenostream import InputError

ODD_NAME = "=SUM(1) é <img src=x onerror=alert(1)> ' %s"


def bomb():
    """A PNG that says it has ten thousand million pixels."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">2I5B", 100_000, 100_000, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(2**24))) + chunk(b"IEND", b"")


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30,) * 2)


@pytest.mark.parametrize("assay", ["detect", "identify", "score", "dynamics"])
def test_each_odd_picture_gets_a_row_and_costs_no_other(request, assay, tmp_path, page):
    good = {"identify": micrograph([DOTS]), "score": cell(np.random.default_rng(0))}.get(assay, scene()[0][0])
    model = {"identify": "textures", "score": "autoencoder"}.get(assay)
    options = (
        ["--interval", 7, "--pixel-size", 1]
        if assay == "dynamics"
        else ["--model", request.getfixturevalue(model) if model else "nuclei"]
    )
    folder = tmp_path / "in" / ODD_NAME
    holes = np.where(np.indices(good.shape)[0] < 3, np.nan, good[..., ::-1] if good.ndim == 3 else good).astype(
        np.float32
    )
    odd = [
        holes,
        np.full_like(holes, np.nan),
        np.full_like(holes, 7),
        np.full_like(holes, 3e38),
        holes[3:4, :1],
        holes[3:4],
    ]
    write(folder / "0.png", good)
    for number, pixels in enumerate(odd, 1):
        tifffile.imwrite(folder / f"{number}.tif", pixels, photometric="rgb" if good.ndim == 3 else "minisblack")
    (folder / "7.png").write_bytes(bomb())
    arguments = command(assay, tmp_path / "in", *options, "--out", tmp_path / "out", "--threads", 1)
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=120, check=False, preexec_fn=capped)
    assert (done.returncode, "Traceback" in done.stderr, "Warning" in done.stderr) == (1, False, False), done.stderr

    results = phenostream.read_results(tmp_path / "out")
    fields = results.fields
    assert fields["file"][0] == f"{ODD_NAME}/0.png"
    assert fields["status"][:2].tolist() == ["ok", "ok"]
    assert [("NaN" in fields["reason"][2]), ("limit" in fields["reason"][7])] == [True, True]
    assert not fields["reason"].str.contains("could not be analysed").any(), fields["reason"].tolist()
    assert not [path for path in results.folder.glob("*.csv") if f"\n{ODD_NAME[:4]}" in path.read_text()]
    if assay == "identify":
        assert results.calls["call"].tolist() == [DOTS, DOTS, *["inconclusive"] * 6]
    else:
        assert set(results.objects["file"]) <= set(fields["file"][:2]) | {fields["file"][6]}
    page.goto((results.folder / "report.html").as_uri())
    assert (ODD_NAME in page.inner_text("body"), page.locator("img[src=x]").count()) == (True, 0)


@pytest.mark.parametrize("name", ["../outside", "/etc/hostname", ".."])
def test_a_model_cannot_name_a_file_outside_its_folder(autoencoder, tmp_path, name):
    model = shutil.copytree(autoencoder, tmp_path / "model")
    (model / "manifest.json").write_text((model / "manifest.json").read_text().replace("decoder.onnx", name))
    with pytest.raises(InputError, match="outside its folder"):
        phenostream.score(tmp_path, model, out=tmp_path / "out")


def test_an_output_folder_that_cannot_be_written_is_one_line(small, tmp_path):
    (locked := tmp_path / "locked").mkdir(0o555)
    # Root writes anywhere, unless it gives up that right.
    drop = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    arguments = [*drop, *command("detect", small["images"], "--model", "nuclei", "--out", locked)]
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stderr) == (
        2,
        f"phenostream: cannot write the results to {locked}: Permission denied\n",
    )
