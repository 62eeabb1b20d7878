"""`export cells`: a screen's clusters as folders of crops, cut from the original images."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from phenostream.data.errors import InputError
from phenostream.data.field import Field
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


def _choose_cells(folder: Path, wells: pd.DataFrame, most: int) -> pd.DataFrame:
    """At most `most` cells of each cluster, and of the negative controls' normal cells, each with its `label`."""
    place = ["Metadata_Plate", "Metadata_Well"]
    objects = pd.read_parquet(folder / "objects.parquet", columns=["field", "object", "outlier", *place, *_BOX])
    outliers = pd.read_parquet(folder / "outliers.parquet").query("cluster > 0")
    # The most typical half of each cluster, so that its folder is mostly of one kind.
    median_likeness = outliers.groupby("cluster")["likeness"].transform("median")
    clustered = objects.merge(outliers[outliers["likeness"] >= median_likeness])
    clustered = clustered.assign(label="cluster-" + clustered["cluster"].astype(str))

    # Results of 0.2.0 and earlier mark a wrong control as a hit.
    left_out = wells.get("left_out", wells["hit"])
    trusted_controls = wells.loc[(wells["control"] == "negative") & ~left_out, place]
    normal = objects[objects["outlier"].eq(False)].merge(trusted_controls).assign(label="normal")

    by_label = pd.concat([normal, clustered]).groupby("label")
    return pd.concat([rows.iloc[evenly(np.arange(len(rows)), most)] for _, rows in by_label])


def _ome_metadata(field: Field) -> dict:
    metadata: dict = {"axes": "CYX", "Channel": {"Name": [channel.name for channel in field.channels]}}
    if field.pixel_size_um:
        metadata["PhysicalSizeX"] = field.pixel_size_um
        metadata["PhysicalSizeY"] = field.pixel_size_um
    return metadata


def export_cells(folder: Path, images: Path, out: Path, most: int) -> dict[str, int]:
    """Write up to `most` crops of each cluster, and of normal cells, and return how many each label has.

    `folder` holds the results of a screen of `images`. `out` gets a folder of (channel, y, x) OME-TIFF files for each
    label, and a table of the well that each crop is from.
    """
    results = read_results(folder)
    if not (folder / "outliers.parquet").exists() or not results.wells["outlier_fraction"].notna().any():
        raise InputError(f"{folder} holds no clusters; run `phenostream screen` into it")
    if out.exists() and any(out.iterdir()):
        raise InputError(f"--out {out} is not empty; choose another folder")

    axes = results.run["settings"]["axes"]
    cells = _choose_cells(folder, results.wells, most)
    found = discover(images, results.run["origin"].get("pattern") or None, axes)
    sources = {source.field: source for source in found.fields}
    side = round(_SIDE * results.fields["nucleus_diameter"].median())
    if absent := set(cells["field"]) - set(sources):
        raise InputError(f"{images} has no field {min(absent)}; give the images that the screen was run on")

    listed = []
    try:
        for number, (name, rows) in enumerate(cells.groupby("field"), 1):
            field = read_field(sources[name], found.root, axes)
            metadata = _ome_metadata(field)
            crops = cut_crops(field.pixels, rows[_BOX].to_numpy(), side)
            for crop, cell in zip(crops, rows.itertuples(), strict=True):
                well = re.sub(r"[^A-Z0-9]", "", cell.Metadata_Well)
                file = f"field{number}-{well}-cell{cell.object}.ome.tif"
                (out / cell.label).mkdir(parents=True, exist_ok=True)
                tifffile.imwrite(out / cell.label / file, crop, photometric="minisblack", metadata=metadata)
                listed.append((file, f"{cell.Metadata_Plate} {cell.Metadata_Well}", name, cell.object))
        text_columns = ["file", "group", "field"]
        write_csv(out / GROUPS_FILE, pd.DataFrame(listed, columns=[*text_columns, "object"]), text_columns)
    except OSError as error:
        raise InputError(f"cannot write to {out}: {error.strerror or error}") from error
    return dict(sorted(Counter(cells["label"]).items()))
