"""From a screen's outliers to clusters, to labelled crops, to each well's class fractions."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lab import CONTROLS, MOVED, NORMAL, scene, write_map, write_plate

import phenostream
from phenostream import InputError
from phenostream.assays.screen.clusters import Outliers
from phenostream.assays.screen.reference import parse_reference
from phenostream.data.records import Record
from phenostream.data.sources import FieldSource
from phenostream.models.bundle import read_model
from phenostream.training.simulation import Phenotype
from plates import measured

LARGE = Phenotype(cells=40, enlarged=1)


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phenotypes")
    wells = dict.fromkeys(CONTROLS, NORMAL) | {"B01": MOVED, "B02": MOVED, "C01": LARGE, "C02": LARGE}
    given = {"images": write_plate(folder / "images", wells), "platemap": write_map(folder / "map.csv")}
    return given, phenostream.screen(**given, out=folder / "first")


def cluster_of(results, row):
    cells = results.objects.merge(pd.read_parquet(results.folder / "outliers.parquet"))
    return cells.loc[cells["Metadata_Well"].str.startswith(row), "cluster"].value_counts(normalize=True)


def test_two_phenotypes_make_two_clusters_each_with_a_gallery(plate, page):
    moved, large = (cluster_of(plate[1], row) for row in "BC")
    assert moved.index[0] != large.index[0]
    assert min(moved.iloc[0], large.iloc[0]) > 0.8
    page.goto((plate[1].folder / "report.html").as_uri())
    assert page.locator("#clusters img").count() == len(plate[1].clusters)


@pytest.mark.parametrize("recipe", ["dino", "svm"])
def test_exported_clusters_train_a_classifier_that_gives_each_wells_fractions(plate, tmp_path, recipe):
    given, first = plate
    phenostream.export_cells(first.folder, given["images"], tmp_path / "cells", most=40)
    (tmp_path / "cells" / f"cluster-{cluster_of(first, 'B').index[0]}").rename(tmp_path / "cells" / "moved")
    for other in (tmp_path / "cells").glob("cluster-*"):
        shutil.rmtree(other)
    phenostream.train_classifier(tmp_path / "cells", tmp_path / "model", recipe=recipe, threads=1)
    results = phenostream.screen(**given, classifier=tmp_path / "model", out=tmp_path / "out", threads=1)
    wells = results.wells.set_index("Metadata_Well")
    assert wells.loc[["B01", "B02"], "fraction_moved"].min() > 0.8
    assert wells.loc[CONTROLS, "fraction_normal"].min() > 0.8
    assert wells.filter(like="fraction_").sum(axis=1).tolist() == pytest.approx([1] * 8, abs=1e-5)
    assert set(results.objects["class"]) <= {"moved", "normal", "inconclusive"}


def test_an_autoencoders_codes_find_the_hits_and_its_reference_fits_no_other_features(plate, tmp_path):
    given, first = plate
    phenostream.train_autoencoder(given["images"], tmp_path / "model", platemap=given["platemap"], steps=250, threads=1)
    results = phenostream.screen(**given, features=tmp_path / "model", reference=first.folder, out=tmp_path / "out")
    assert results.wells.query("hit")["Metadata_Well"].tolist() == ["B01", "B02", "C01", "C02"]
    assert "--features are not the reference's" in results.run["plates"][0]["note"]


def test_a_file_of_the_users_own_in_the_results_is_never_replaced(small):
    phenostream.screen(**small)
    (small["out"] / "calls.csv").write_text("mine")
    phenostream.detect(small["images"], "nuclei", out=small["out"])
    assert not (small["out"] / "clusters.csv").exists()
    (small["out"] / "clusters.csv").write_text("mine too")
    with pytest.raises(InputError, match=r"already holds clusters\.csv"):
        phenostream.screen(**small)
    assert [(small["out"] / name).read_text() for name in ("calls.csv", "clusters.csv")] == ["mine", "mine too"]


def test_clusters_count_every_outlier_however_many_fields_there_are(plate, tmp_path):
    strange, scorer = measured(scene(0, MOVED)[0]), parse_reference(read_model(plate[1].folder)).scorer
    scorer = replace(scorer, names=strange.objects.feature_names)
    rows = np.flatnonzero(strange.objects.is_usable)
    with (tmp_path / "scratch").open("w+b") as scratch:
        outliers = Outliers(scratch)
        for index in range(2500):
            record = Record(FieldSource(str(index), (), "P", "B01"), strange.outcome)
            outliers.add(record, rows, strange.objects.features, scorer, control=False)
        clusters = outliers.cluster(4)
    assert clusters.table["cells"].sum() == len(clusters.cells) == 2500 * len(rows) > 100_000
