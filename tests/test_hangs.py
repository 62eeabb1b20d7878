"""A file on which a decoder hangs or crashes costs only its own field."""

import os
import time

import pytest
import tifffile
from lab import SMALL_PLATE, scene

import phenostream
from phenostream.running.workers import Workers, time_limit

# Loaded into the workers. The endless regular expression holds the interpreter's lock, as a decoder in C may.
FAULT = """
import os, re, tifffile

def faulty(method):
    def call(self, *arguments, **options):
        if "A01" in str(arguments[0] if isinstance(self, tifffile.TiffFile) else self.parent.filename):
            {fault}
        return method(self, *arguments, **options)
    return call

{method} = faulty({method})
"""
HANG, CRASH = "re.match('(a+)+b', 99 * 'a')", "os._exit(1)"


def reasons(results):
    return results.fields.query("status == 'failed'").set_index("Metadata_Well")["reason"].to_dict()


@pytest.mark.parametrize(
    ("method", "fault", "reason"),
    [
        ("tifffile.TiffFile.__init__", HANG, "P1_A01_s1.tif: still not read after 2 seconds"),
        ("tifffile.TiffPageSeries.asarray", HANG, "P1_A01_s1.tif: still not read after 2 seconds"),
        ("tifffile.TiffFile.__init__", CRASH, "its worker crashed"),
    ],
    ids=["hang in the header", "hang in the pixels", "crash"],
)
def test_a_faulty_decoder_costs_one_field(small, tmp_path, monkeypatch, method, fault, reason):
    (tmp_path / "sitecustomize.py").write_text(FAULT.format(method=method, fault=fault))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("PHENOSTREAM_READ_SECONDS", "2")
    results = phenostream.screen(**small, threads=1, detector="threshold")
    assert list(reasons(results)) == ["A01"]
    assert reason in reasons(results)["A01"]


def test_a_pipe_with_an_images_name_fails_at_once_whichever_channel_it_is(small, tmp_path):
    (images := tmp_path / "channels").mkdir()
    for seed, well in enumerate(SMALL_PLATE):
        for channel, plane in enumerate(scene(seed)[0], 1):
            path = images / f"P_{well}_s1_w{channel}.tif"
            if (well, channel) in (("A01", 2), ("B01", 1)):
                os.mkfifo(path)
            else:
                tifffile.imwrite(path, plane)
    assert reasons(phenostream.screen(**small | {"images": images}, nuclei=1)) == {
        "A01": "P_A01_s1_w2.tif: it is a pipe or a device, not an image file",
        "B01": "P_B01_s1_w1.tif: it is a pipe or a device, not an image file",
    }


def test_slow_work_after_the_reading_is_not_cut_short():
    def job():
        with time_limit(1, "it hung"):
            pass
        time.sleep(2.5)
        return "done"

    with Workers(1) as workers:
        assert workers.call(job) == "done"
