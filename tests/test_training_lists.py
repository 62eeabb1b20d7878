"""A list of paths gives a training what their folder would."""

import numpy as np
import pytest

from phenostream import InputError
from phenostream.training.in_memory import taking_arrays

FILES = ["anaphase/P_A01_s1_w1.tif", "anaphase/P_A01_s1_w2.tif", "interphase/P_A01_s1_w1.tif"]


@taking_arrays
def seen(data):
    return sorted(path.relative_to(data).as_posix() for path in data.rglob("*.tif"))


def test_listed_files_and_folders_keep_the_names_that_give_their_channels_and_classes(tmp_path):
    files = [tmp_path / name for name in FILES]
    for file in files:
        file.parent.mkdir(exist_ok=True)
        file.touch()
    assert seen(files) == seen([tmp_path / "anaphase", str(tmp_path / "interphase")]) == FILES
    assert seen({"anaphase": files[:2], "interphase": files[2:]}) == FILES
    assert seen(files[:2]) == ["P_A01_s1_w1.tif", "P_A01_s1_w2.tif"]
    with pytest.raises(InputError, match="not both"):
        seen([files[0], np.zeros((8, 8))])
