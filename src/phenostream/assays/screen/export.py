"""`export cells`: a screen's clusters as folders of crops, cut from the original images."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from phenostream.data.errors import InputError
from phenostream.files.annotations.folders import GROUPS_FILE
from phenostream.files.discovery import discover
from phenostream.files.fields import read_field
from phenostream.files.results import read_results
from phenostream.files.tables import write_csv
from phenostream.stages.tiling.crops import cut_crops
from phenostream.stats.distances import evenly

_SIDE = 3.2
"""In typical nuclei's diameters."""
_BOX = ["x0", "y0", "x1", "y1"]


def _chosen(folder: Path, wells: pd.DataFrame, most: int) -> pd.DataFrame:
    place = ["Metadata_Plate", "Metadata_Well"]
    objects = pd.read_parquet(folder / "objects.parquet", columns=["field", "object", "outlier", *place, *_BOX])
    outliers = pd.read_parquet(folder / "outliers.parquet").query("cluster > 0")
    # The most typical half of each cluster, so that its folder is mostly of one kind.
    outliers = outliers[outliers["likeness"] >= outliers.groupby("cluster")["likeness"].transform("median")]
    strange = objects.merge(outliers).assign(label=lambda rows: "cluster-" + rows["cluster"].astype(str))
    # Results of 0.2.0 and earlier mark a wrong control as a hit.
    wrong = wells.get("left_out", wells["hit"])
    normal = objects[objects["outlier"].eq(False)].merge(wells.loc[(wells["control"] == "negative") & ~wrong, place])
    groups = pd.concat([normal.assign(label="normal"), strange]).groupby("label")
    return pd.concat([rows.iloc[evenly(np.arange(len(rows)), most)] for _, rows in groups])


def export_cells(folder: Path, images: Path, out: Path, most: int) -> dict[str, int]:
    results = read_results(folder)
    if not (folder / "outliers.parquet").exists() or not results.wells["outlier_fraction"].notna().any():
        raise InputError(f"{folder} holds no clusters; run `phenostream screen` into it")
    if out.exists() and any(out.iterdir()):
        raise InputError(f"--out {out} is not empty; choose another folder")
    axes, cells = results.run["settings"]["axes"], _chosen(folder, results.wells, most)
    found = discover(images, results.run["origin"].get("pattern") or None, axes)
    sources, side = (
        {each.field: each for each in found.fields},
        round(_SIDE * results.fields["nucleus_diameter"].median()),
    )
    if absent := set(cells["field"]) - set(sources):
        raise InputError(f"{images} has no field {min(absent)}; give the images that the screen was run on")
    listed = []
    try:
        for number, (name, rows) in enumerate(cells.groupby("field"), 1):
            field = read_field(sources[name], found.root, axes)
            facts: dict = {"axes": "CYX", "Channel": {"Name": [channel.name for channel in field.channels]}}
            facts |= (
                dict.fromkeys(("PhysicalSizeX", "PhysicalSizeY"), field.pixel_size_um) if field.pixel_size_um else {}
            )
            for crop, cell in zip(cut_crops(field.pixels, rows[_BOX].to_numpy(), side), rows.itertuples(), strict=True):
                file = f"field{number}-{re.sub(r'[^A-Z0-9]', '', cell.Metadata_Well)}-cell{cell.object}.ome.tif"
                (out / cell.label).mkdir(parents=True, exist_ok=True)
                tifffile.imwrite(out / cell.label / file, crop, photometric="minisblack", metadata=facts)
                listed.append((file, f"{cell.Metadata_Plate} {cell.Metadata_Well}", name, cell.object))
        texts = ["file", "group", "field"]
        write_csv(out / GROUPS_FILE, pd.DataFrame(listed, columns=[*texts, "object"]), texts)
    except OSError as error:
        raise InputError(f"cannot write to {out}: {error.strerror or error}") from error
    return dict(sorted(Counter(cells["label"]).items()))
