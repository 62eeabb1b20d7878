import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import tifffile
from facility import assert_same_files, screen_on, until
from lab import SMALL_PLATE, command, write_map

import phenostream
from phenostream.running.batches import SETTLE_SECONDS
from phenostream.training.simulation import simulate_field


@pytest.mark.parametrize("where", ["local", "server"])
def test_watching_waits_for_half_written_files_and_late_channels(request, tmp_path, where):
    run = phenostream.screen if where == "local" else partial(screen_on, request.getfixturevalue("one_computer"))
    (images := tmp_path / "images").mkdir()
    given = {"images": images, "platemap": write_map(tmp_path / "map.csv"), "nuclei": 2}
    rng, stop, steps = np.random.default_rng(0), threading.Event(), []
    planes = {well: simulate_field(rng, phenotype)[0][::-1] for well, phenotype in SMALL_PLATE.items()}

    def write(well, channel):
        tifffile.imwrite(path := images / f"P_{well}_s1_w{channel}.tif", planes[well][channel - 1])
        return path

    with ThreadPoolExecutor(1) as pool:
        watched = pool.submit(
            run, **given, out=tmp_path / "out", watch=True, stop=stop, progress=lambda *s: steps.append(s)
        )
        try:
            write("A01", 2)  # Alone, it looks like a whole field.
            until(lambda: steps)
            for well in planes:
                write(well, 1)
            whole = (stalled := write("B03", 2)).read_bytes()
            stalled.write_bytes(whole[: len(whole) // 2])
            time.sleep(2 * SETTLE_SECONDS)
            for well in list(planes)[1:]:
                write(well, 2)
            until(lambda: steps[-1][1] >= len(planes))
        finally:
            stop.set()
        assert watched.result(120).complete
    assert_same_files(tmp_path / "out", phenostream.screen(**given, out=tmp_path / "at-once").folder)


def test_a_watched_run_ends_when_the_folder_goes_quiet(small):
    assert len(phenostream.screen(**small, watch=True, idle=1).fields) == len(SMALL_PLATE)


def test_ctrl_c_ends_a_watched_run_with_its_results(small):
    arguments = command("screen", small["images"], "--platemap", small["platemap"], "--out", small["out"], "--watch")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as watcher:
        until(lambda: list(small["out"].glob(".phenostream/fields/*")))
        watcher.send_signal(signal.SIGINT)
        assert "1 of 7 wells are hits" in watcher.communicate(timeout=120)[0]
    assert watcher.returncode == 0
