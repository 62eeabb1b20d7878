"""`evaluate` for a classifier."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phenostream.data.errors import InputError
from phenostream.files.annotations.folders import read_picture, read_specimens
from phenostream.files.output.folder import open_output
from phenostream.files.sheets.records import spelling
from phenostream.models.bundle import Model
from phenostream.models.cores import usable_cores
from phenostream.report import charts, static
from phenostream.stages.classification.classifier import Classifier, load_classifier
from phenostream.stages.classification.figures import judge
from phenostream.stages.classification.measured import measure_crop
from phenostream.stages.classification.verdict import Evidence
from phenostream.stages.tiling.patches import cut_patches
from phenostream.training.evaluation.fit import check_pictures_fit

FORMAT_VERSION = 1
_SHARES = {
    "patch_accuracy": "Patches that are right",
    "specimen_accuracy": "Specimens whose best class is right",
    "issued": "Specimens that get a call",
    "issued_accuracy": "Calls that are right",
    "other_classes_inconclusive": "Specimens of other classes that get no call",
}


def _read(classifier: Classifier, path: Path, axes: str | None) -> Evidence:
    spec = classifier.spec
    field = read_picture(path, axes, (1, 1) if spec.features else (spec.patch, spec.size))
    if (pixels := field.taking(spec.channels)) is None:
        raise InputError(field.mismatch(spec.channels))
    if spec.features:
        return classifier.weigh_measured(field.names_of(spec.channels), *measure_crop(field, spec.nuclei))
    return classifier.read(cut_patches(replace(field, pixels=pixels), spec.patch, spec.size))


def evaluate(model: Model, data: Path, out: Path | None, axes: str | None) -> dict[str, Any]:
    classifier, specimens = load_classifier(model), read_specimens(data)
    classes, problems = classifier.spec.classes, []
    check_pictures_fit([each.files[0] for each in specimens], classifier.spec.channels, axes)

    def read(path: Path) -> Evidence:
        try:
            return _read(classifier, path, axes)
        except InputError as error:
            problems.append(f"{path.relative_to(data)} is not used: {error}")
            return Evidence.none(len(classes))

    with ThreadPoolExecutor(usable_cores()) as pool:
        pictures = pool.map(read, [path for each in specimens for path in each.files])
        evidence = [Evidence.joined([next(pictures) for _ in each.files]) for each in specimens]
    files = [path for each in specimens for path in each.files]
    if len(problems) == len(files):
        raise InputError(f"no picture could be read: {min(problems)}")
    known = {spelling(name): index for index, name in enumerate(classes)}
    label = np.array([known.get(spelling(each.label), -1) for each in specimens])
    facts = judge(classifier.rules, classes, evidence, label, np.array([each.group for each in specimens]))
    facts = {
        "format_version": FORMAT_VERSION,
        "task": model.task,
        "model": model.digest,
        **facts,
        "problems": sorted(problems),
    }
    if out:
        with open_output(out, files) as output, output.replacing_results() as folder:
            (folder / "evaluation.json").write_text(json.dumps(facts, indent=1), encoding="utf-8")
            _write_report(folder / "report.html", data.resolve().name, facts)
    return facts


def _write_report(path: Path, title: str, facts: dict[str, Any]) -> None:
    shares = {
        text: tuple(facts[name][k] for k in ("value", "low", "high"))
        for name, text in _SHARES.items()
        if facts[name]["of"]
    }
    by_call = pd.DataFrame(facts["errors_by_call"]).T.rename_axis("call").reset_index()

    def line(rows: str, x: str) -> charts.Line:
        return charts.Line("", [row[x] for row in facts[rows]], [row["accuracy"] for row in facts[rows]], dots=True)

    ideal = charts.Line("ideal", [0, 1], [0, 1], colour="#c9ced6")
    sections = [
        static.section("Accuracy, with 95% intervals", static.intervals(shares)),
        static.section(
            "Confidence",
            charts.row(
                charts.chart("Calibration", "Confidence", "Accuracy", [ideal, line("calibration", "confidence")]),
                charts.chart(
                    "The surest specimens first", "Share called", "Accuracy", [line("accuracy_by_share", "share")]
                ),
            ),
        ),
        static.section(
            "Best class against true class", static.confusion(facts["classes"], facts["classes"], facts["confusion"])
        ),
        static.section("Errors among the calls", static.table(by_call)),
        static.section(
            "Why specimens got no call",
            static.table(pd.DataFrame(facts["inconclusive"].items(), columns=["reason", "specimens"])),
        ),
    ]
    static.write_page(path, "evaluate", title, {"Specimens": facts["specimens"]}, facts["problems"][:10], sections)
