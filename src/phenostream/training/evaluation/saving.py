"""`evaluation.json`, and the folder that holds it with its report."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from phenostream.files.output.folder import open_output
from phenostream.models.bundle import Model
from phenostream.report.page import Page
from phenostream.report.rendering import write_page

FORMAT_VERSION = 1

Facts = dict[str, Any]
"""What `evaluation.json` holds, or an object within it."""


def facts_about(model: Model) -> Facts:
    """Return the entries that every `evaluation.json` starts with."""
    return {"format_version": FORMAT_VERSION, "task": model.task, "model": model.digest}


def save_evaluation(facts: Facts, page: Page, out: Path, inputs: Iterable[Path]) -> None:
    """Replace the results in `out` with `evaluation.json`, `report.html` and `figures/`. No input is overwritten."""
    with open_output(out, inputs) as output, output.replacing_results() as folder:
        (folder / "evaluation.json").write_text(json.dumps(facts, indent=1), encoding="utf-8")
        write_page(page, folder)
