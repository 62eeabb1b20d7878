"""The accuracy figures of docs/figures.md."""

import tempfile
from pathlib import Path

import numpy as np
from measure import DATA, PATTERN, PLATEMAP, need_data
from PIL import Image
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import phenostream
from phenostream import stages
from phenostream.data.channels import Channel
from phenostream.data.field import Field
from phenostream.stages.detection.watershed import find_nuclei
from phenostream.stages.features.cells import measure_cells
from phenostream.stages.novelty import fit_scorer
from phenostream.stages.novelty.methods import METHODS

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
        features = measure_cells((labels == central).astype(np.int32), {"DNA": image}, {"DNA": 2})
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
        found = stages.find_nuclei(stages.survey_field(field), None).labels.ravel()
        mask = next((DATA / "nuclei" / "val" / "masks").glob(f"{path.stem}.*"))
        true = np.unique(np.asarray(Image.open(mask)).ravel(), return_inverse=True)[1]
        shape = true.max() + 1, found.max() + 1
        overlap = np.bincount(np.ravel_multi_index((true, found), shape), minlength=np.prod(shape)).reshape(shape)
        union = overlap.sum(0) + overlap.sum(1)[:, None] - overlap
        matched += np.count_nonzero((2 * overlap > union)[1:, 1:])
        total += sum(shape) - 2
    print(f"threshold detector, nuclei F1 at IoU 0.5: {2 * matched / total:.3f}")


if __name__ == "__main__":
    need_data()
    with tempfile.TemporaryDirectory() as folder:
        scorers(Path(folder))
        gain_and_offset(Path(folder))
    nuclei()
