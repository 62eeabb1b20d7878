import threading
from xml.etree import ElementTree

import pytest
import tifffile
from harmony import CAMERA_PIXEL_UM, index_of, write_image
from lab import real_data, scene

import phenostream
from phenostream.files.annotations.folders import read_picture
from phenostream.files.discovery import discover
from phenostream.files.instruments import indexes
from phenostream.running import batches

FILE = "r03c03f01p01-ch1sk1fk1fl1.tiff"


def sizes_in(path):
    return [field.pixel_size_um for field in discover(path).fields]


@pytest.mark.parametrize(
    ("index", "image", "newer"),
    [
        ("Images/Index.idx.xml", "Images", False),
        ("Images/Index.ref.xml", "Images", False),
        ("Images/Index.xml", "Images", True),
        ("Index.xml", "images/r03c03", True),
    ],
)
def test_the_pixel_size_is_the_indexs_and_not_the_cameras(tmp_path, index, image, newer):
    file = write_image(tmp_path / image / FILE)
    (tmp_path / index).write_text(index_of({FILE: 1.196}, newer), "utf-8-sig")
    sizes = [
        phenostream.inspect(file)["pixel_size_um"],
        phenostream.inspect(tmp_path)["plates"][0]["pixel_size_um"],
        read_picture(file, None).pixel_size_um,
        *sizes_in(file),
    ]
    assert sizes == pytest.approx([1.196] * 4)


@pytest.mark.parametrize("index", ["", "<Other/>", index_of({FILE: 1.196}).replace("E-06", "?"), index_of({FILE: 0})])
@pytest.mark.parametrize(("name", "make"), [(FILE, ""), ("renamed.tif", "PerkinElmer"), ("renamed.tif", "Revvity")])
def test_without_a_usable_index_the_pixel_size_is_unknown(tmp_path, index, name, make):
    if index:
        (tmp_path / "Index.xml").write_text(index)
    assert phenostream.inspect(write_image(tmp_path / name, make=make))["pixel_size_um"] is None


def test_another_makers_resolution_is_still_believed(tmp_path):
    file = write_image(tmp_path / "a.tif", make="Other")
    assert phenostream.inspect(file)["pixel_size_um"] == pytest.approx(CAMERA_PIXEL_UM)


@pytest.mark.parametrize("chunk", [200, 217, 2**20])
def test_each_plate_channel_and_image_has_its_own_size(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(indexes, "_CHUNK_BYTES", chunk)
    plates = {
        "one": {f"r01c0{well}f01p01-ch1.tiff": well / 4 for well in range(1, 10)},
        "two": {"r01c01f01p01-ch1.tiff": 0.6, "r01c02f01p01-ch2.tiff": 1.2},
    }
    for plate, sizes in plates.items():
        for file in sizes:
            write_image(tmp_path / plate / file)
    (tmp_path / "one" / "Index.idx.xml").write_text(index_of(plates["one"]))
    rewritten = ElementTree.tostring(ElementTree.fromstring(index_of(plates["two"], newer=True)))
    (tmp_path / "two" / "Index.xml").write_bytes(rewritten)
    assert sizes_in(tmp_path) == pytest.approx([*plates["one"].values(), 0.6, 1.2])


def test_an_index_that_comes_after_its_images_is_used_by_a_watched_run(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "SETTLE_SECONDS", 0)
    write_image(tmp_path / "images" / FILE, scene()[0][0])
    stop = threading.Event()

    def progress(step, done, total):
        if done and not stop.is_set():
            (tmp_path / "images" / "Index.xml").write_text(index_of({FILE: 0.5}))
            stop.set()

    options = {"watch": True, "stop": stop, "progress": progress, "threads": 1, "out": tmp_path / "out"}
    objects = phenostream.detect(tmp_path / "images", "nuclei", **options).objects
    assert (objects["area_um2"] / objects["area"]).tolist() == pytest.approx([0.25] * len(objects))
    assert len(objects)


def test_yokogawas_pixel_size_is_that_of_the_files_channel(tmp_path):
    tifffile.imwrite(tmp_path / "P_B02_T0001F001L01A01Z01C02.tif", scene()[0][0])
    channels = "".join(f'<b:MeasurementChannel b:Ch="{n}" b:HorizontalPixelDimension="0.{n}"/>' for n in (1, 2))
    (tmp_path / "MeasurementDetail.mrf").write_text(
        f'<b:MeasurementDetail xmlns:b="b">{channels}</b:MeasurementDetail>'
    )
    assert sizes_in(tmp_path) == [0.2]


@pytest.mark.parametrize(("vendor", "size"), [("operetta", 1.196), ("cv8000", 0.325), ("imagexpress", 1.367)])
def test_real_exports_are_one_plate_with_its_true_pixel_size(vendor, size):
    (plate,) = phenostream.inspect(real_data("vendors") / vendor)["plates"]
    assert plate["pixel_size_um"] == pytest.approx(size, abs=0.001)
