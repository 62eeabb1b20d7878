import numpy as np
import pytest

from phenostream.assays.screen.hits import Baseline
from phenostream.assays.screen.wells import well_table
from phenostream.data.wells import well_name
from phenostream.stats.replicates import Null


def table(plates, controls, treatment=lambda index: ""):
    """`plates` is (plate, well) mean scores, of which the first few of each plate are negative controls."""
    rows, baselines = [], {}
    for plate, means in enumerate(plates):
        names = [well_name(*divmod(index, 24)) for index in range(len(means))]
        null = Null.fit(means[:controls], np.full(controls, 200), 0.01)
        baselines[str(plate)] = Baseline(null, 0.05, tuple(names[:controls]))
        for index, name in enumerate(names):
            entry = {"control": "negative" if index < controls else "", "treatment": treatment(index), "unit": ""}
            scores = {"effect": means[index] - null.mean, "cells": 200, "outlier_fraction": 0.5, "outlier_low": 0.4}
            entry |= {"fields": 1, "artefact": 0, "left_out": False, "reason": ""}
            rows.append({"Metadata_Plate": str(plate), "Metadata_Well": name, **entry, **scores})
    return well_table(rows, baselines, 0.05)


@pytest.mark.parametrize("controls", [3, 8, 32])
def test_the_false_discovery_rate_holds_on_plates_whose_wells_are_all_alike(controls):
    rng = np.random.default_rng(controls)
    # With no true hit, the false-discovery rate is the chance of any discovery. 16 of 200 is 5% plus two errors.
    assert sum((table(rng.normal(0, 0.1, (1, 96)), controls)["q_value"] <= 0.05).any() for _ in range(200)) <= 16


def test_replicates_on_several_plates_find_what_one_well_cannot():
    plates = np.random.default_rng(0).normal(0, 0.1, (6, 48))
    plates[:, 20] = 0.25
    assert not table(plates, 8)["hit"].any()
    pooled = table(plates, 8, treatment=lambda index: f"compound {index}")
    assert set(pooled.loc[pooled["hit"], "treatment"]) == {"compound 20"}
    assert pooled.loc[pooled["hit"], "q_value"].nunique() == 1


def test_the_whole_screen_is_one_family():
    plates = np.random.default_rng(0).normal(0, 0.1, (10, 48))
    plates[0, 20] = 2
    assert table(plates, 8)["q_value"][20] == pytest.approx(10 * table(plates[:1], 8)["q_value"][20])
