"""Files with one part changed give a result or an `InputError`, and nothing else."""

import copy
import json
from contextlib import suppress

import numpy as np
import pytest
from cultures import DOTS, cell, micrograph
from drawings import write_coco
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from lab import as_field, scene

from phenostream import InputError
from phenostream.assays import Job, Recipe, find_assay
from phenostream.data.field_result import FieldResult
from phenostream.data.records import Record
from phenostream.data.results import Summary
from phenostream.data.sources import FieldSource, Part
from phenostream.files.annotations import read_dataset
from phenostream.files.sheets.samples import read_design
from phenostream.models.bundle import MANIFEST, Model, built_in, load_model
from phenostream.models.runtime import network_of
from phenostream.stages.classification import classifier

VALUES = st.sampled_from(
    [None, True, 0, -1, 2.5, 1e300, float("nan"), 10**30, "", "x", [], [[]], [1], ["x"], {}, {"x": 1}]
)
often = settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])


def places(node, path=()):
    members = node.items() if isinstance(node, dict) else list(enumerate(node))[:2] if isinstance(node, list) else ()
    return [
        each
        for key, value in members
        if key not in ("validation", "training")
        for each in [(*path, key), *places(value, (*path, key))]
    ]


def changed(document, data):
    document = node = copy.deepcopy(document)
    *path, last = data.draw(st.sampled_from(places(document)))
    for key in path:
        node = node[key]
    node[last] = data.draw(VALUES)
    return json.dumps(document)


@pytest.fixture(scope="module")
def coco(tmp_path_factory):
    path = write_coco(tmp_path_factory.mktemp("coco"), range(2)) / "annotations.json"
    document = json.loads(path.read_text())
    document["annotations"][1]["segmentation"] = [[30, 30, 60, 30, 60, 60]]
    return path, document


@often
@given(st.data())
def test_a_changed_annotation(coco, data):
    path, document = coco
    path.write_text(changed(document, data))
    with suppress(InputError):
        for example in read_dataset(path.parent).examples:
            boxes = example.objects.boxes
            assert ((boxes >= 0) & (boxes <= 192)).all() and (boxes[:, 2:] > boxes[:, :2]).all()


@pytest.mark.parametrize("assay", ["detect", "identify", "score"])
@often
@given(data=st.data())
def test_a_changed_manifest_is_refused_before_any_work_or_else_runs(request, monkeypatch, assay, data):
    name = {"identify": "textures", "score": "autoencoder"}.get(assay)
    model = load_model(request.getfixturevalue(name)) if name else built_in("nuclei")
    other, assay = Model(model.files | {MANIFEST: changed(model.manifest, data).encode()}), find_assay(assay)
    # The weights are the same each time, and opening them would take most of the test.
    monkeypatch.setattr(classifier, "network_of", lambda other: network_of(model))
    recipe = Recipe(assay.name, assay.settings(), {"model": other})
    pictures = {
        "identify": np.moveaxis(micrograph([DOTS], side=1), 2, 0),
        "score": cell(np.random.default_rng(0))[None],
    }
    with suppress(InputError):
        assay.check_run(recipe, assay.read_sheet(None))
        result = FieldResult.of(as_field(pictures.get(assay.name, scene()[0][:1, :64, :64])))
        for step in assay.steps(recipe.roles):
            result = assay.run_step(step, result, recipe)
        assert result.outcome.status in ("ok", "empty")
        record = Record(FieldSource("a", (Part("a.tif"),)), result.outcome, "key")
        run = Job(recipe, assay.read_sheet(None), {}, {}).with_fields([record], lambda key: result)
        assert any(isinstance(part, Summary) for part in assay.analyse(run))


@often
@given(st.integers(0, 70), st.text(',;"\n\t xy1é#\0', max_size=4))
def test_a_mangled_sample_sheet(tmp_path, at, noise):
    text = "movie,donor,condition,control\na.tif,1,mock,yes\nb.tif,1,yeast,\nc,2,mock,\n"
    (path := tmp_path / "sheet.csv").write_text(text[:at] + noise + text[at + 1 :], encoding="utf-8")
    with suppress(InputError):
        assert all(file and sample.name for file, sample in read_design(path).items())
