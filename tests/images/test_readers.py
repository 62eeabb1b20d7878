import json
import shutil
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from lab import real_data
from PIL import Image, ImageOps

import phenostream
from phenostream import InputError
from phenostream.files.discovery import discover
from phenostream.files.fields import read_field
from phenostream.files.readers import open_image

RNG = np.random.default_rng(0)
GREY = RNG.integers(0, 256, (20, 30), np.uint8)
DEEP = RNG.integers(0, 65536, (5, 20, 30), np.uint16)


def read(path, axes=None):
    inventory = discover(path, axes=axes)
    return [read_field(source, inventory.root, axes) for source in inventory.fields]


def test_every_sample_format_has_its_published_shape_type_and_pixels():
    folder = real_data("formats")
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        if "shape" not in expected:
            continue
        facts = phenostream.inspect(folder / name)
        assert facts["dtype"] == expected["dtype"], name
        assert np.prod(list(facts["sizes"].values())) == np.prod(expected["shape"]), name
        for axis, size in zip(expected.get("axes", ""), expected["shape"], strict=False):
            assert facts["sizes"].get(axis, size) == size, name
        with open_image(folder / name) as (series, *_):
            total = sum(series.read(t, z).sum(dtype=float) for t, z in np.ndindex(series.sizes["T"], series.sizes["Z"]))
        # That file's published sum is of its palette indices, which are in no order of brightness.
        assert total == expected["sum"] or name == "shapes_lzw_palette.tif", name


@pytest.mark.parametrize(
    ("name", "microns"),
    [
        ("test.lsm", 0.691888),
        ("cluster.nd2", 0.167809),
        ("s_1_t_1_c_1_z_1.czi", 1.083333),
        ("sm_image.dcm", 0.499),
        ("170918_tn_neutrophil_migration_wave.ome.tif", 1),
    ],
)
def test_pixel_size_comes_from_the_file(name, microns):
    assert phenostream.inspect(real_data("formats") / name)["pixel_size_um"] == pytest.approx(microns, rel=1e-5)


def test_an_ome_tiff_over_several_files_is_one_field_and_fails_without_one(tmp_path):
    for path in real_data("formats").glob("multifile-*"):
        shutil.copy(path, tmp_path)
    assert [field.planes for field in read(tmp_path)] == [5]
    (tmp_path / "multifile-Z3.ome.tiff").unlink()
    with pytest.raises(InputError, match="planes are missing"):
        read(tmp_path / "multifile-Z1.ome.tiff")


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">u2", "i2", "u4", "f4", "f8"])
def test_tiff_values_are_kept(tmp_path, dtype):
    pixels = (DEEP[0].astype(int) - 30000).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    np.testing.assert_array_equal(read(tmp_path)[0].pixels[0], pixels)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "LA", "P"])
@pytest.mark.parametrize("suffix", ["png", "tif", "bmp"])
def test_grey_saved_any_way_is_the_same_one_channel(tmp_path, mode, suffix):
    picture = Image.fromarray(GREY).convert("L" if mode == "P" or (mode, suffix) == ("LA", "bmp") else mode)
    if mode == "P":
        shuffle = RNG.permutation(256).astype(np.uint8)
        picture = Image.fromarray(shuffle[GREY])
        picture.putpalette(np.repeat(np.argsort(shuffle), 3).tolist())
    picture.save(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(read(tmp_path)[0].pixels, GREY[None])
    assert phenostream.inspect(tmp_path / f"a.{suffix}")["sizes"]["C"] == 1


def test_a_16_bit_colour_png_is_not_cut_to_8_bits(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(np.dstack(DEEP[:3])))
    np.testing.assert_array_equal(read(tmp_path)[0].pixels, DEEP[:3])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
def test_exif_rotation_gives_the_picture_as_a_viewer_shows_it(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(GREY).save(path := tmp_path / f"a.{suffix}", exif=exif)
    with path.open("rb") as file:
        shown = np.asarray(ImageOps.exif_transpose(Image.open(file)))
    np.testing.assert_array_equal(read(path)[0].pixels[0], shown)
    assert phenostream.inspect(path)["sizes"]["Y"] == len(shown)


def test_five_planes_are_channels_depth_or_time_as_the_metadata_says(tmp_path):
    for axes in ("CYX", "ZYX", "TYX"):
        tifffile.imwrite(tmp_path / f"{axes}.tif", DEEP, imagej=True, metadata={"axes": axes})
    np.testing.assert_array_equal(read(tmp_path / "CYX.tif")[0].pixels, DEEP)
    np.testing.assert_array_equal(read(tmp_path / "ZYX.tif")[0].pixels[0], DEEP.max(0))
    np.testing.assert_array_equal([field.pixels[0] for field in read(tmp_path / "TYX.tif")], DEEP)


def test_a_stack_without_axes_names_the_option_that_settles_it(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", DEEP, metadata=None)
    with pytest.raises(InputError, match="--axes"):
        read(tmp_path)
    assert read(tmp_path, "CYX")[0].pixels.shape == DEEP.shape


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.tif", "stack.tif", "a.ome.tif"])
def test_a_file_cut_short_is_an_error_and_never_a_partial_picture(tmp_path, name):
    path = tmp_path / name
    if name in ("stack.tif", "a.ome.tif"):
        tifffile.imwrite(path, DEEP, imagej=name == "stack.tif", metadata={"axes": "ZYX"})
    else:
        Image.fromarray(np.tile(GREY, (8, 8))).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=name):
        read(path)


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    Image.fromarray(GREY).save(path := tmp_path / "a.png")
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 100_000, 100_000) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(InputError, match="10,000,000,000 pixels in a plane; the limit"):
        read(path)


def test_nan_pixels_become_background(tmp_path):
    pixels = DEEP[0].astype(np.float32)
    pixels[:, :3] = np.nan
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    assert read(tmp_path)[0].pixels[0, :, :3].max() < np.nanmedian(pixels)


@pytest.mark.parametrize("version", [2, 3])
def test_an_ome_zarr_plate_gives_wells_sites_channels_and_scale(tmp_path, version):
    def describe(group, **metadata):
        group.attrs.update(metadata if version == 2 else {"ome": metadata})

    plate = zarr.open_group(tmp_path / "Screen.ome.zarr", mode="w", zarr_format=version)
    describe(plate, plate={"wells": [{"path": "A/1"}, {"path": "B/12"}]})
    for path in ("A/1", "B/12"):
        describe(plate.require_group(path), well={"images": [{"path": "0"}, {"path": "1"}]})
        for site in "01":
            image = plate.require_group(f"{path}/{site}")
            image.create_array("0", data=DEEP[:2], chunks=(1, 16, 16))
            axes = [{"name": "c", "type": "channel"}, *({"name": a, "unit": "micrometer"} for a in "yx")]
            level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 0.65, 0.65]}]}
            channels = [{"label": "Hoechst 33342"}, {"label": "GFP"}]
            describe(image, multiscales=[{"axes": axes, "datasets": [level]}], omero={"channels": channels})
    for path in (tmp_path, tmp_path / "Screen.ome.zarr"):
        (found,) = phenostream.inspect(path)["plates"]
        assert (found["plate"], found["wells"], found["sites"]) == ("Screen", ["A01", "B12"], ["1", "2"])
        assert found["channels"] == ["Hoechst33342", "GFP"]
    field = read(tmp_path)[3]
    np.testing.assert_array_equal(field.pixels, DEEP[:2])
    assert field.pixel_size_um == 0.65
