"""Writing the report. Users' text goes in only as JSON, and the script sets it only as text."""

import base64
import hashlib
import json
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

_MOST_PROBLEMS = 500


def write_report(
    path: Path, run: dict[str, Any], tables: dict[str, pd.DataFrame], pictures: Iterable[tuple[str, dict[str, Any]]]
) -> None:
    assets = files("phenostream.report") / "assets"
    script = "\n".join((assets / name).read_text("utf-8") for name in ("drawing.js", "screen.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = (assets / "screen.html").read_text("utf-8")
    page = page.replace("{{digest}}", digest).replace("{{style}}", (assets / "style.css").read_text("utf-8"))

    fields = tables["fields"]
    by_well = fields.groupby(["Metadata_Plate", "Metadata_Well"])[["focus", "saturation"]].median()
    problems = fields[(fields["qc"] != "pass")]
    shown = {
        **tables,
        "wells": tables["wells"].join(by_well, on=["Metadata_Plate", "Metadata_Well"]),
        "fields": problems[["file", "Metadata_Plate", "Metadata_Well", "status", "reason"]].head(_MOST_PROBLEMS),
    }
    data = {
        name: json.loads(table.to_json(orient="split", index=False, double_precision=15))
        for name, table in shown.items()
    }
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(page)
        file.write(_json_block("data", {"run": run, "problems": len(problems), **data}))
        file.writelines(_json_block(name, picture) for name, picture in pictures)
        file.write(f"<script>{script}</script></body></html>\n")


def _json_block(name: str, value: Any) -> str:
    text = json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
    return f'<script type="application/json" id="x{name.encode().hex()}">{text}</script>\n'
