"""`identify` on the fungi: accuracy, and what it makes of mixtures, blur and other pictures."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
import skimage.data
from measure import DATA, need_data, trained

import phenostream

FUNGI = DATA / "fungi"


def model():
    return trained("fungi", lambda out: phenostream.train_classifier(FUNGI / "train", out))


def micrograph(path, patches, rng, columns=11, rows=6, side=512):
    """A JPEG made of these patch files, each enlarged to a patch's side. With the defaults it is 6000×3368."""
    order = rng.permutation(np.resize(rng.permutation(len(patches)), columns * rows))
    tiles = [
        cv2.resize(cv2.imread(str(patches[index])), (side, side), interpolation=cv2.INTER_CUBIC) for index in order
    ]
    picture = np.vstack([np.hstack(tiles[row * columns : (row + 1) * columns]) for row in range(rows)])
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), np.pad(picture, ((148, 148), (184, 184), (0, 0)), "reflect"), [cv2.IMWRITE_JPEG_QUALITY, 90])


def specimens():
    return {f"{each.parent.name}/{each.name}": sorted(each.iterdir()) for each in sorted(FUNGI.glob("val/*/*"))}


def other_pictures(rng):
    """In colour, so that the number of channels gives nothing away."""
    for path in [*sorted(DATA.glob("blood/val/**/*.jpg"))[:60], *sorted(DATA.glob("worms-unlabelled/**/*.*g"))]:
        yield cv2.imread(str(path))
    for name in ("astronaut", "chelsea", "coffee", "rocket", "immunohistochemistry", "hubble_deep_field", "retina"):
        yield getattr(skimage.data, name)()[..., ::-1]
    greys = [
        *sorted(DATA.glob("nuclei/val/images/*"))[:20],
        *sorted(DATA.glob("phase-contrast/*/images/*")),
        *sorted(DATA.glob("mitosis/fields/*")),
    ]
    textures = [
        getattr(skimage.data, name)() for name in ("brick", "grass", "gravel", "page", "coins", "camera", "moon")
    ]
    for grey in (*(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in greys), *textures):
        yield (grey[..., None] * rng.uniform(0.8, 1, 3)).astype(np.uint8)
    for sigma in (0.1, 1, 2, 4, 8):
        yield cv2.normalize(
            cv2.GaussianBlur(rng.random((600, 800, 3)), (0, 0), sigma), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U
        )


def show(title, calls):
    reasons = calls["reason"].str.split(":").str[0].replace("", "called").value_counts().to_dict()
    print(f"{title}: {(calls['call'] == 'inconclusive').sum()} of {len(calls)} inconclusive {reasons}", flush=True)


def main(folder):
    rng, fungi, its = np.random.default_rng(0), model(), specimens()

    def identify(name, **options):
        return phenostream.identify(folder / name, fungi, out=folder / "out", **options).calls

    facts = phenostream.evaluate(fungi, FUNGI / "val")
    print(
        {
            name: facts[name]
            for name in ("specimen_accuracy", "patch_accuracy", "issued", "issued_accuracy", "calibration_error")
        }
    )

    (folder / "other").mkdir()
    for number, picture in enumerate(other_pictures(rng)):
        cv2.imwrite(str(folder / "other" / f"p{number}.jpg"), cv2.resize(picture, (1100, 1100)))
    show("Other pictures, of four patches each", identify("other"))

    for name, patches in its.items():
        micrograph(folder / "whole" / f"{name}.jpg", patches, rng)
    early = identify("whole")
    show("Whole micrographs", early)
    called = early[early["call"] != "inconclusive"]
    print(
        f"  {(called['call'] == called['specimen'].str.split('/').str[0]).sum()} right; "
        f"{early['patches'].mean():.1f} patches read, median {early['patches'].median()}"
    )
    print(
        f"  the same call as from all patches: {(identify('whole', all_patches=True)['call'] == early['call']).sum()}"
    )

    sure = [name.removesuffix(".jpg") for name in called["specimen"]]
    for minor in (33, 20):
        for number in range(20):
            one = rng.choice(sure)
            other = rng.choice([name for name in sure if name.split("/")[0] != one.split("/")[0]])
            mixed = [*rng.choice(its[one], 66 - minor), *rng.choice(its[other], minor)]
            micrograph(folder / f"mixed-{minor}" / f"p{number}.jpg", mixed, rng)
        show(f"Two specimens that are called alone, {66 - minor} to {minor}", identify(f"mixed-{minor}"))

    (folder / "blurred").mkdir()
    for name in sure:
        small = cv2.imread(str(folder / "whole" / f"{name}.jpg"), cv2.IMREAD_REDUCED_COLOR_4)
        blurred = cv2.resize(cv2.GaussianBlur(small, (0, 0), 4), (6000, 3368))
        cv2.imwrite(str(folder / "blurred" / f"{name.replace('/', ' ')}.jpg"), blurred)
    show("Blurred by 16 pixels", blurred := identify("blurred"))
    print(f"  {(blurred['call'] == blurred['specimen'].str.split().str[0]).sum()} called right")

    def without_gma(out):
        (folder / "four").mkdir()
        for each in FUNGI.glob("train/[!G]*"):
            (folder / "four" / each.name).symlink_to(each)
        phenostream.train_classifier(folder / "four", out)

    four = trained("fungi-without-gma", without_gma)
    for part in ("train", "val"):
        show(
            f"GMA in {part}, left out of training",
            phenostream.identify(FUNGI / part / "GMA", four, specimen="folder", out=folder / "out").calls,
        )


if __name__ == "__main__":
    need_data()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
