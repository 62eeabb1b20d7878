"""A model gets the channels that it was trained on, or the run stops."""

import json
import shutil

import numpy as np
import pytest
import tifffile
from drawings import drawing
from lab import ROOT, scene

import phenostream
from phenostream import InputError
from phenostream.assays import Recipe
from phenostream.assays.dynamics.route import as_frame
from phenostream.assays.dynamics.settings import DynamicsSettings
from phenostream.data.channels import Channel, channel_name
from phenostream.data.field import Field, cell_channels
from phenostream.models.bundle import BUILT_IN, read_model
from phenostream.training.channels import further_channels, model_channels

STORED = ROOT / "tests" / "stored" / "0.2.0"


def field(names):
    """`name:label` gives a channel a label."""
    channels = tuple(Channel(*name.split(":")) for name in names.split(","))
    return Field(np.arange(len(channels))[:, None, None], channels)


def renamed(model, folder, *channels):
    path = shutil.copytree(model, folder / "-".join(channels)) / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"channels": channels}))
    return path.parent


def write(path, **planes):
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = {"axes": "CYX", "Channel": {"Name": list(planes)}}
    tifffile.imwrite(path, np.stack(list(planes.values())), ome=True, photometric="minisblack", metadata=metadata)
    return path.parent


@pytest.mark.parametrize(
    ("model", "image", "places"),
    [
        ("DAPI,GFP", "GFP,RFP", None),
        ("DAPI,GFP", "DAPI,RFP", None),
        ("DAPI,GFP", "gfp,dapi", [1, 0]),
        ("DAPI,GFP", "EGFP,mCherry,Hoechst33342", [2, 0]),
        ("OrigDNA,Actin", "Actin568,DAPI", [1, 0]),
        ("DAPI,GFP", "Ch1:Alexa 488,Ch2:HOECHST 33342", [1, 0]),
        ("DAPI,GFP", "Ch1:Alexa 647,Ch2:HOECHST 33342", None),
        ("DAPI,GFP", "GFP,Ch2", [1, 0]),
        ("DAPI,GFP", "Ch1,Ch2", [0, 1]),
        ("DAPI,GFP", "Ch1T1,ChS1T2", [0, 1]),
        ("DAPI,GFP", "H2BGFP,RFP", None),
        ("DAPI,GFP,RFP", "Red,Green,Blue", [0, 1, 2]),
        ("Ch1,Ch2", "GFP,RFP", [0, 1]),
        ("Ch2,Ch3", "Ch1,Ch2,Ch3", [1, 2]),
        ("GFP", "DAPI,TubulinGFP", [1]),
        ("GFP", "FITC,GFP", [1]),
        ("GFP", "ActinGFP,TubulinGFP", None),
        ("GFP", "Ch1,Ch2", None),
        ("GFP", "Ch1:DAPI", None),
        ("GFP", "Ch1:Plate 3 A01", [0]),
        ("ActinGFP", "TubulinGFP", None),
        ("CD4", "CD8", None),
        ("Phase", "TdTomato", None),
        ("Ch1", "DAPI", [0]),
        ("Ch405,Ch488", "Ch488,Ch561", None),
        ("405,488", "488nm,561nm", None),
        ("Ch405,Ch488", "Ch1:488 nm,Ch2:561 nm", None),
        ("Ch405,Ch488", "Ch561,Ch470,Ch385", [2, 1]),
        ("Ch405,Ch488", "Ch1,Ch2", [0, 1]),
        ("Ch405,Ch488", "DAPI,GFP", [0, 1]),
        ("Ch405,Ch488", "GFP,RFP", None),
        ("Ch488", "Ch405,Ch488", [1]),
        ("Ch488", "Ch561", None),
        ("Ch488", "Ch1:Image 712", [0]),
        ("Ch488", "Ch1:Mouse 712", [0]),
        ("DAPI,GFP", "Ch405,Ch488", [0, 1]),
        ("DAPI,GFP", "Ch450,Ch525", [0, 1]),
        ("DAPI,GFP", "Ch488,Ch561", None),
        ("Blue,Green", "Green,Red", None),
        ("blue,green", "Green,Blue", [1, 0]),
        ("H2BGFP,H2BmCherry", "H2BRFP,H2BEGFP", [1, 0]),
    ],
)
def test_real_names_must_match_and_numbers_and_colours_go_in_order(model, image, places):
    assert field(image).places_of(model.split(",")) == places


def fits(pair):
    """For each way round, and for names as typed and as a model records them."""
    typed = pair.split(" / ")
    ways = [names[::step] for names in (typed, [*map(channel_name, typed)]) for step in (1, -1)]
    return {field(image).places_of([model]) == [0] for model, image in ways}


def test_names_that_differ_by_a_number_a_colour_or_a_dye_are_different_stains():
    pairs = """Alexa405 / Alexa 750; Alexa 555 / Alexa 594; Atto488 / Atto647N; Opal 520 / Opal 540; Cy5 / Cy5.5;
    Cy3 / Cy3.5; MitoTracker Red / MitoTracker Green; MitoTracker Red / MitoTracker Deep Red; Caspase-3 / Caspase-8;
    CD-4 / CD-8; CD4-488 / CD8-488; CD365 / CD366; CD4 / CD366; p21 / p53; H3K9me3 / H3K27me3; 18S / 28S; GFP / YFP;
    GFP / CFP; mCherry / mScarlet; RFP / iRFP670; H2B-GFP / H2B-mCherry; H2B-GFP / Tubulin-GFP; anti-Tau / anti-MAP2;
    pERK / ERK; tubulin-488 / actin-488; Actin 488 / Actin 647; Actin-GFP / Actin 647; Rab5-GFP / Rab7-GFP;
    CellMask Orange / CellMask Green; BV421 / BV605"""
    assert [pair for pair in map(str.strip, pairs.split(";")) if fits(pair) != {False}] == []


def test_other_spellings_of_a_name_are_the_same_stain():
    pairs = """Alexa Fluor 405 / AF405; Alexa 555 / Alexa 568; Atto 488 / FITC; A488 / GFP; Cy5.5 / cy5_5; Cy5 / AF647;
    MitoTracker / MitoTracker Red; Caspase-3 / caspase3; anti-CD4 / CD-4; CD4 / CD4-488; CD4 / CD4-Cy7;
    sfGFP / AcGFP; LC3-mEGFP / GFP-LC3; TagRFP / mCherry; H2B-GFP / DAPI; H2B-GFP / GFP; Hoechst 33342 / Hoechst 33258;
    DAPI 405 / DAPI 450; 488 GFP / GFP 525; Blue - FITC / GFP green; w1Actin / w2Actin; 01_Actin / 02_Actin;
    Actin 561 / Actin 568; Actin 488 / Actin-GFP; GFP-1 / GFP-2; BF / Bright Field; GFP-tubulin / GFP;
    Ki-67 / Ki67 647"""
    assert [pair for pair in map(str.strip, pairs.split(";")) if fits(pair) != {True}] == []


def test_a_screens_model_of_one_channel_gets_the_nuclei_only_if_it_has_no_name_or_is_of_dna():
    assert [cell_channels(field("GFP,DAPI"), [name], 1) for name in ("GFP", "Ch1", "Hoechst")] == [[0], [1], [1]]
    assert cell_channels(field("Ch1,Ch2"), ["DAPI"], 1) == [1]
    with pytest.raises(InputError, match="Ch1, Ch2, but the model takes GFP"):
        cell_channels(field("Ch1,Ch2"), ["GFP"], 1)


def test_training_records_the_stain_that_all_files_name_and_further_training_may_change_it():
    assert model_channels([field("Ch1:GFP")] * 2) == ["GFP"]
    assert model_channels([field("Ch1:GFP"), field("Ch1:DAPI")]) == ["Ch1"]
    assert further_channels(["DAPI", "GFP"], ["GFP", "Hoechst"]) == ["Hoechst", "GFP"]
    assert further_channels(["DAPI", "GFP"], ["DAPI", "RFP"]) == ["DAPI", "RFP"]


def test_a_detector_picks_its_channel_and_refuses_images_without_it(shapes, tmp_path):
    pixels, empty = drawing(100)[0], drawing(1, counts=(0, 0))[0]
    images = write(tmp_path / "in" / "a.ome.tif", DAPI=empty, EGFP=pixels)
    assert len(phenostream.detect(images, renamed(shapes, tmp_path, "GFP"), out=tmp_path / "out").objects) == 8
    with pytest.raises(InputError, match=r"a\.ome\.tif: .*DAPI, EGFP, but the model takes RFP; use a model"):
        phenostream.detect(images, renamed(shapes, tmp_path, "RFP"), out=tmp_path / "other")


def test_identify_score_evaluate_and_training_stop_at_other_stains(textures, tmp_path):
    crop = scene()[0][0][:48, :48]
    for folder, stain in (("train", "GFP"), ("val", "RFP")):
        for name in ("a/1", "a/2", "b/3", "b/4"):
            write(tmp_path / folder / f"{name}.ome.tif", **{stain: crop})
    classifier = renamed(textures, tmp_path / "classifier", "GFP")
    normal = renamed(STORED / "autoencoder", tmp_path / "normal", "GFP")
    other, out = tmp_path / "val", tmp_path / "out"
    for run in (
        lambda: phenostream.identify(other, classifier, out=out),
        lambda: phenostream.score(other, normal, out=out),
        lambda: phenostream.evaluate(renamed(STORED / "svm", tmp_path, "GFP"), other),
        lambda: phenostream.evaluate(normal, other),
        lambda: phenostream.train_classifier(tmp_path / "train", tmp_path / "model", val=other),
    ):
        with pytest.raises(InputError, match=r"RFP.*the model takes GFP"):
            run()


def test_a_screen_stops_at_a_model_of_other_stains(small, tmp_path):
    for role, model in {"features": STORED / "autoencoder", "detector": BUILT_IN / "nuclei"}.items():
        with pytest.raises(InputError, match=f"--{role} does not fit the images: .*RFP"):
            phenostream.screen(**small, **{role: renamed(model, tmp_path / role, "RFP")})


def test_an_svm_takes_its_stains_under_other_names_and_in_another_order(small):
    for path in small["images"].iterdir():
        dna, gfp = tifffile.imread(path)
        write(path, EGFP=gfp, Hoechst=dna)
    wells = phenostream.screen(**small, classifier=STORED / "svm").wells.set_index("Metadata_Well")
    assert wells.loc["B03", "fraction_moved"] > 0.7 > 0.1 > wells.loc["B01", "fraction_moved"]


def test_a_movie_is_followed_in_the_models_channel(tmp_path):
    model = read_model(renamed(BUILT_IN / "label-free", tmp_path, "GFP"))
    recipe = Recipe("dynamics", DynamicsSettings(interval=1, pixel_size=1), {"model": model})
    assert as_frame(field("DIC,GFP"), recipe).pixels.item() == 1
    with pytest.raises(InputError, match="takes GFP, but would be given DIC"):
        as_frame(field("DIC,RFP"), recipe)
