"""The accuracy figures of docs/figures.md."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
from measure import DATA, PATTERN, PLATEMAP, need_data
from PIL import Image
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import phenostream
from phenostream.assays import Recipe
from phenostream.assays.screen.plate import Plate, choose_basis, score_field, well_row
from phenostream.assays.screen.route import measure
from phenostream.assays.screen.settings import Settings
from phenostream.assays.screen.summary import baseline, well_table
from phenostream.detection import detect_cells
from phenostream.detection.watershed import find_nuclei
from phenostream.features import measure_cells
from phenostream.images.discovery import discover
from phenostream.images.field import Channel, Field
from phenostream.images.platemap import Well
from phenostream.images.sources import FieldSource, read_field
from phenostream.images.wells import well_name
from phenostream.novelty import fit_scorer
from phenostream.novelty.methods import METHODS
from phenostream.records import Record
from phenostream.simulation import Phenotype, simulate_field
from phenostream.tiling import tile_field

RECIPE = Recipe("screen", Settings())
IMAGES = DATA / "plate" / "images"


def screen(images, out, **options):
    return phenostream.screen(images, PLATEMAP, pattern=PATTERN, nuclei=2, out=out, **options)


def mitosis_features(folder):
    rows = []
    for path in sorted(folder.iterdir()):
        image = np.asarray(Image.open(path).convert("L"), np.float32)
        image = image - np.quantile(image, 0.1)
        labels = find_nuclei(image, 30, image.max() / 2, 2)[0]
        central = 1 + np.bincount(labels[20:44, 20:44].ravel(), minlength=2)[1:].argmax()
        features = measure_cells((labels == central).astype(np.int32), {"DNA": image}, {"DNA": 2})[1]
        rows.append(np.concatenate(list(features.values())))
    return tuple(features), np.array(rows, np.float32)


def scorers(scratch):
    names, normal = mitosis_features(DATA / "mitosis" / "train" / "inter")
    phases = {path.name: mitosis_features(path)[1] for path in (DATA / "mitosis" / "val").iterdir()}
    interphase, _ = phases.pop("inter"), phases.pop("apo")
    dividing = np.concatenate(list(phases.values()))
    for method in METHODS:
        results = screen(IMAGES, scratch / "plate", scorer=method)
        wells = results.wells
        dosed, hits = wells[wells["dose"] > 0], wells.groupby("control")["hit"].agg(["sum", "size"])
        scores = fit_scorer(method, names, normal, 0.05).score(np.concatenate([interphase, dividing]))
        print(
            f"{method:12} Z' {results.run['summary']['z_prime']:.3f}"
            f"  rho {spearmanr(dosed['dose'], dosed['effect'])[0]:.3f}"
            f"  positive hits {hits.loc['positive'].tolist()}  negative hits {hits.loc['negative'].tolist()}"
            f"  EC50 {results.curves['ec50'][0]:.1f}"
            f"  mitosis AUROC {roc_auc_score(np.arange(len(scores)) >= len(interphase), scores):.3f}"
        )


def gain_and_offset(scratch):
    before = screen(IMAGES, scratch / "plate").wells
    for gain, offset in ((13.7, 400), (200, 5000)):
        (folder := scratch / f"gain{gain}").mkdir()
        for path in IMAGES.iterdir():
            pixels = np.rint(np.asarray(Image.open(path), float) * gain + offset).astype(np.uint16)
            Image.fromarray(pixels).save(folder / path.name, compress_level=1)
        after = screen(folder, scratch / "gain").wells
        print(
            f"gain {gain}, offset {offset}: cells within {abs(after['cells'] / before['cells'] - 1).max():.1%},"
            f" outlier_fraction within {abs(after['outlier_fraction'] - before['outlier_fraction']).max():.3f}"
        )


def nuclei():
    matched = total = 0
    for path in sorted((DATA / "nuclei" / "val" / "images").iterdir()):
        field = Field(np.asarray(Image.open(path).convert("L"))[None], (Channel("DNA"),))
        found = detect_cells(tile_field(field), find_nuclei).labels.ravel()
        mask = next((DATA / "nuclei" / "val" / "masks").glob(f"{path.stem}.*"))
        true = np.unique(np.asarray(Image.open(mask)).ravel(), return_inverse=True)[1]
        shape = true.max() + 1, found.max() + 1
        overlap = np.bincount(np.ravel_multi_index((true, found), shape), minlength=np.prod(shape)).reshape(shape)
        union = overlap.sum(0) + overlap.sum(1)[:, None] - overlap
        matched += np.count_nonzero((2 * overlap > union)[1:, 1:])
        total += sum(shape) - 2
    print(f"threshold detector, nuclei F1 at IoU 0.5: {2 * matched / total:.3f}")


def discoveries(fields, controls):
    """Whether a plate of these measured fields, the first few marked as controls, has any q <= 0.05, and any hit."""
    names = [well_name(*divmod(index, 12)) for index in range(len(fields))]
    wells = {name: Well("P", name, "negative" if i < controls else "") for i, name in enumerate(names)}
    measured = dict(zip(names, fields, strict=True))
    plate = Plate.of("P", wells, [Record(FieldSource(n, (), "P", n), measured[n].outcome, n, "pass") for n in names])
    basis = choose_basis(plate, measured.get, Settings(), None)
    scores = {name: score_field(plate.records[name][0], measured[name], basis.reference) for name in names}
    rows = [well_row(plate, name, each[np.isfinite(each)], basis) for name, each in scores.items()]
    table = well_table(rows, {"P": baseline(basis.reference)}, 0.05)
    return (table["q_value"] <= 0.05).any(), table["hit"].any()


def false_discoveries():
    def show(title, outcomes):
        print(
            "{}: {} plates, {} with any q <= 0.05, {} with any hit".format(title, len(outcomes), *np.sum(outcomes, 0))
        )

    inventory = discover(IMAGES, PATTERN)
    untreated = [source for source in inventory.fields if source.well[1:] in ("01", "02")]
    real = [measure(tile_field(read_field(source, inventory.root), "2"), RECIPE) for source in untreated]
    splits = [[*chosen, *sorted(set(range(8)) - set(chosen))] for chosen in itertools.combinations(range(8), 4)]
    show("real untreated wells, 4 as controls and 4 as samples", [discoveries([real[i] for i in s], 4) for s in splits])
    rng = np.random.default_rng(1)
    channels = (Channel("DNA"), Channel("GFP"))
    for diameter, controls in ((11, 3), (16, 8), (23, 32)):
        scenes = (simulate_field(rng, Phenotype(), 20 * diameter, diameter)[0] for _ in range(400))
        pool = [measure(tile_field(Field(pixels, channels)), RECIPE) for pixels in scenes]
        plates = [[pool[index] for index in rng.permutation(len(pool))[:96]] for _ in range(40)]
        show(f"simulated, 96 wells, {controls} controls", [discoveries(plate, controls) for plate in plates])


if __name__ == "__main__":
    need_data()
    with tempfile.TemporaryDirectory() as folder:
        scorers(Path(folder))
        gain_and_offset(Path(folder))
    nuclei()
    false_discoveries()
