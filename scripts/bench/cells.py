"""Models of normal cells: each kind of feature with each scorer, on `mitosis` and on `plate`."""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import workloads
from measure import DATA, PATTERN, PLATEMAP, need_data, trained

import phenostream
from phenostream.models.bundle import read_model
from phenostream.stages.anomaly.model import load_cell_model
from phenostream.stages.novelty.methods import METHODS
from phenostream.stages.tiling.crops import upright
from phenostream.stats.effects import common_language

MITOSIS, PLATE = DATA / "mitosis", {"pattern": PATTERN, "nuclei": 2}
IMAGES = DATA / "plate" / "images"


def judge(name, folder, refine=0, every=1):
    """`apo` comes from other positions, and is left out. The time is from crops in memory to scores."""
    paths = [path for path in sorted(MITOSIS.glob("val/*/*")) if path.parent.name != "apo"]
    paths = [path for index, path in enumerate(paths) if path.parent.name == "inter" or not index % every]
    crops, model = (
        np.array([cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in paths])[:, None],
        load_cell_model(read_model(folder)),
    )
    normal = np.array([path.parent.name == "inter" for path in paths])

    def score(given):
        return model.score(upright(given, model.spec.size), refine).scores

    score(crops[:1])
    began = time.process_time()
    scores = score(crops)
    line = (
        f"{name:28} AUROC {common_language(scores[~normal], scores[normal]):.3f}, "
        f"{len(crops) / (time.process_time() - began):7.1f} cells a second"
    )
    if not refine:
        turn = partial(
            cv2.warpAffine,
            M=cv2.getRotationMatrix2D((31.5, 31.5), 37, 1),
            dsize=(64, 64),
            flags=cv2.INTER_CUBIC,
            borderMode=cv2.BORDER_REFLECT,
        )
        changes = (
            np.abs(score(each) / scores - 1)
            for each in (np.rot90(crops, 1, (2, 3))[..., ::-1], np.array([turn(crop[0]) for crop in crops])[:, None])
        )
        line += "; median change when mirrored {:.1%}, turned by 37° {:.1%}".format(*map(np.median, changes))
    print(line, flush=True)


def scorers(scratch):
    autoencoder = workloads.autoencoder()
    for name, features in (("pretrained", None), ("autoencoder", autoencoder)):
        for scorer in METHODS:
            phenostream.train_novelty(MITOSIS / "train", scratch / "model", features=features, scorer=scorer)
            judge(f"{name}, {scorer}", scratch / "model")


def gan(scratch):
    model = trained("mitosis-gan", lambda out: phenostream.train_gan(MITOSIS / "train", out))
    judge("GAN", model)
    judge("GAN, a fifth of the cells", model, every=5)
    judge("  with --refine 200", model, refine=200, every=5)


def plate(scratch):
    model = trained(
        "plate-autoencoder", lambda out: phenostream.train_autoencoder(IMAGES, out, platemap=PLATEMAP, **PLATE)
    )
    for scorer in METHODS:
        summary = phenostream.screen(IMAGES, PLATEMAP, features=model, scorer=scorer, out=scratch / "out", **PLATE).run[
            "summary"
        ]
        print(f"plate, autoencoder, {scorer}: Z' {summary['z_prime']:.2f}", flush=True)
    (half := scratch / "half.csv").write_text(
        "well,control\n" + "".join(f"{well},negative\n" for well in ("A01", "B02", "C01", "D02"))
    )
    for kind in ("autoencoder", "gan"):
        train = partial(getattr(phenostream, f"train_{kind}"), IMAGES, platemap=half, minutes=2.5, **PLATE)
        found = phenostream.score(
            IMAGES, trained(f"half-plate-{kind}", train), detector="nuclei", out=scratch / "out", **PLATE
        )
        wells = found.comparisons.set_index(found.comparisons["sample"].str[-3:])
        for title, names in (
            ("positive", ["A12", "B12", "C12", "D12"]),
            ("other negative", ["A02", "B01", "C02", "D01"]),
        ):
            print(
                f"{kind}, {title} wells:",
                {c: [f"{p:.1g}" for p in wells.loc[names, c]] for c in ("p_value", "ks_p_value")},
                flush=True,
            )


if __name__ == "__main__":
    need_data()
    with tempfile.TemporaryDirectory() as folder:
        for part in sys.argv[1:] or ("scorers", "gan", "plate"):
            globals()[part](Path(folder))
