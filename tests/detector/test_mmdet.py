import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from lab import missing

import phenostream
from phenostream import InputError


@pytest.mark.slow
def test_real_mmdet_and_the_imported_model_give_the_same_detections(tmp_path):
    find_spec("mmdet") or missing("mmdet")
    blobs = cv2.resize(
        np.random.default_rng(0).integers(0, 255, (8, 30, 3), np.uint8), (1000, 250), interpolation=cv2.INTER_CUBIC
    )
    cv2.imwrite(image := str(tmp_path / "cells.png"), blobs)
    script = Path(__file__).with_name("real_mmdet.py")
    subprocess.run(
        [sys.executable, "-W", "ignore", script, image, tmp_path / "fcos.pth", tmp_path / "found.pth"], check=True
    )
    expected = torch.load(tmp_path / "found.pth").numpy()
    assert len(expected) >= 20

    manifest = phenostream.import_mmdet(tmp_path / "fcos.pth", tmp_path / "model")
    assert (manifest["parts"], manifest["shown_apart"]) == ({"H-Start": ["Hyphae"]}, ["Unknown"])
    found = phenostream.detect(
        image, tmp_path / "model", threshold=float(expected[-1, 4]) - 1e-5, out=tmp_path / "out"
    ).objects
    assert found["class"].tolist() == [manifest["classes"][int(label)] for label in expected[:, 5]]
    np.testing.assert_allclose(found[["x0", "y0", "x1", "y1"]], expected[:, :4], atol=0.05)
    np.testing.assert_allclose(found["confidence"], expected[:, 4], atol=1e-4)


def test_code_in_a_checkpoint_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": {}, "meta": {"x": Trap()}}, tmp_path / "trap.pth")
    with pytest.raises(InputError, match=r"trap\.pth"):
        phenostream.import_mmdet(tmp_path / "trap.pth", tmp_path / "model")
    assert not (tmp_path / "ran").exists()
