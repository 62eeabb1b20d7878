import pytest
from facility import Rest, assert_same_files
from harmony import index_of, write_image
from lab import scene

import phenostream


def test_a_server_gets_the_pixel_size_the_wells_and_the_samples_of_a_local_run(server, tmp_path, monkeypatch):
    monkeypatch.setenv("PHENOSTREAM_TOKEN", server.token)
    images, indexed = tmp_path / "images", "r01c01f01p01-ch1.tiff"
    for file in (f"1/{indexed}", "1/2.tif", "2/plate_T01.tif", "2/plate_T02.tif"):
        write_image(images / file, scene()[0][0])
    (images / "1" / "Index.idx.xml").write_text(index_of({indexed: 0.5}))
    (samples := tmp_path / "samples.csv").write_text("file,condition\n1,wild type\n2,mutant\n")
    local = phenostream.detect(images, "nuclei", samples=samples, out=tmp_path / "local", threads=1)
    remote = phenostream.detect(
        images, "nuclei", samples=samples, out=tmp_path / "out", server=server.address("gateway")
    )
    assert remote.fields["pixel_size_um"].fillna(0).tolist() == pytest.approx([0, 0.5, 0, 0])
    assert remote.fields["sample"].astype(str).tolist() == ["1", "1", "2", "2"]
    assert_same_files(local.folder, remote.folder)


def test_an_upload_may_state_its_pixel_size_and_its_well_is_not_a_time_point(server, small, tmp_path):
    file = write_image(tmp_path / "B2_T01.tif", scene()[0][0])
    with Rest(server) as rest:
        run = rest.open(small["platemap"])
        for wrong in ("0", "-1", "nan"):
            assert rest.upload(run, file, pixel_size_um=wrong).status_code == 400
        assert rest.upload(run, file, pixel_size_um="0.5").json()["well"] == "B02"
        rest.delete(f"runs/{run}")
