"""`evaluate`: a detector against labelled images."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from phenostream.data.errors import InputError
from phenostream.files.annotations import Dataset, read_dataset
from phenostream.files.discovery import list_files
from phenostream.files.output.folder import open_output
from phenostream.models.backends import open_network
from phenostream.models.bundle import Model
from phenostream.models.cores import usable_cores
from phenostream.models.network import NETWORK
from phenostream.report import static
from phenostream.stages.detection.detector import Detector
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.training.evaluation import figures, label_errors
from phenostream.training.evaluation.matching import Scene
from phenostream.training.evaluation.scenes import look_at

FORMAT_VERSION = 1
MOST_PICTURES = 60


def evaluate(
    model: Model,
    data: Path,
    against: Path | None,
    out: Path | None,
    threshold: float | None,
    tile: int | None,
    axes: str | None,
) -> dict[str, Any]:
    spec = DetectorSpec.of(model)
    detector = Detector(spec, open_network(model.files.get(NETWORK, b""), usable_cores()))
    thresholds = detector.thresholds(threshold)

    def look(folder: Path) -> tuple[Dataset, list[Scene], bool, dict[str, Any]]:
        dataset, scenes = read_dataset(folder, axes).with_classes(spec.classes), []
        if len(dataset.classes) > len(spec.classes):
            raise InputError(
                f"{folder} has the class {dataset.classes[-1]!r}; the model's are: {', '.join(spec.classes)}"
            )
        for example in dataset.examples:
            try:
                scenes.append(look_at(detector, example, tile))
            except InputError as error:
                dataset.problems.append(f"{example.name} is not used: {error}")
        if not any(len(scene.true) for scene in scenes):
            raise InputError(dataset.problems[-1])
        masks = spec.masks and any(any(scene.true.masks) for scene in scenes)
        return dataset, scenes, masks, figures.at_thresholds([s.above(thresholds) for s in scenes], spec.classes, masks)

    dataset, scenes, masks, counted = look(data)
    doubts = [each for scene in scenes for each in label_errors.suspects(scene, spec.classes, thresholds)]
    doubts.sort(key=lambda suspect: -suspect.confidence)
    facts = {
        "format_version": FORMAT_VERSION,
        "task": model.task,
        "model": model.digest,
        "images": len(scenes),
        "classes": spec.classes,
        "thresholds": dict(zip(spec.classes, thresholds.tolist(), strict=True)),
        "box": figures.average_precisions(scenes, spec.classes, masks=False),
        "mask": figures.average_precisions(scenes, spec.classes, masks=True) if masks else None,
        **counted,
        "comparison": figures.compare_accuracy(counted, look(against)[3]) if against else None,
        "label_errors": list(map(asdict, doubts)),
        "problems": dataset.problems,
    }
    if out:
        inputs = [folder / file for folder in (data, against) if folder for file in list_files(folder, {})]
        with open_output(out, inputs) as output, output.replacing_results() as folder:
            (folder / "evaluation.json").write_text(json.dumps(facts, indent=1), "utf-8")
            examples, by_name = {e.name: e for e in dataset.examples}, {scene.name: scene for scene in scenes}
            pictures = (
                (
                    s.kind,
                    f"{s.image}: {' to '.join(filter(None, (s.labelled, s.found)))}",
                    label_errors.picture_of(s, examples[s.image], by_name[s.image], spec),
                )
                for s in doubts[:MOST_PICTURES]
            )
            _write_report(folder / "report.html", data.resolve().name, facts, static.gallery(pictures, 200))
    return facts


def _write_report(path: Path, title: str, facts: dict[str, Any], gallery: str) -> None:
    def table(rows: dict[str, dict], first: str) -> str:
        return static.table(pd.DataFrame.from_dict(rows, orient="index").rename_axis(first).reset_index())

    classes = facts["classes"]
    errors = {name.replace("_", " "): {"count": facts[name]} for name in figures.OUTCOMES}
    matrix = pd.DataFrame(facts["confusion"], [*classes, "(not labelled)"], [*classes, "(missed)"])
    sections = [
        static.section("At the thresholds, IoU 0.5", table(facts["by_class"], "class"), table(errors, "outcome")),
        static.section("Confusion", static.table(matrix.reset_index(names="labelled \\ found"))),
        *(
            static.section(
                f"COCO {kind} figures", *(table(facts[kind][f"by_{by}"], by) for by in ("class", "size", "density"))
            )
            for kind in ("box", "mask")
            if facts[kind]
        ),
        static.section(
            f"Likely label errors ({len(facts['label_errors'])}), surest first",
            static.legend({"labelled": label_errors.LABELLED, "found": label_errors.FOUND}),
            gallery,
        ),
        static.section("Bad annotations", static.table(pd.DataFrame({"problem": facts["problems"]})))
        if facts["problems"]
        else "",
    ]
    shown = {"Images": facts["images"], "Box AP50": facts["box"]["ap50"], "F1": facts["f1"]}
    static.write_page(
        path, "evaluate", title, shown | ({"Mask AP50": facts["mask"]["ap50"]} if facts["mask"] else {}), [], sections
    )
