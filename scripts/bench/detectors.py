"""The accuracy of detectors trained with defaults."""

import tempfile
from pathlib import Path

from measure import DATA, need_data
from workloads import detector

import phenostream
from phenostream.files.annotations import read_dataset


def accuracy(scratch):
    for name, model in (("worms", detector("worms")), ("blood", detector("blood")), ("nuclei", "nuclei")):
        facts = phenostream.evaluate(model, DATA / name / "val")
        masks = f", mask AP50 {facts['mask']['ap50']:.3f}" if facts["mask"] else ""
        print(f"{name}: box AP50 {facts['box']['ap50']:.3f}{masks}, F1 {facts['f1']:.3f}", flush=True)
    true = [example.objects.classes.mean() for example in read_dataset(DATA / "worms" / "val").examples]
    pictures = phenostream.fitness(
        DATA / "worms" / "val" / "images", detector("worms"), "fluorescent", out=scratch / "f"
    ).pictures
    errors = pictures[["proportion", "raw_proportion"]].sub(true, axis=0).abs().mean()
    print("worms, mean error of a picture's proportion:", errors.round(3).to_dict())


if __name__ == "__main__":
    need_data()
    with tempfile.TemporaryDirectory() as folder:
        accuracy(Path(folder))
