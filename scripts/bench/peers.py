"""What a screener would write without Phenostream: `python peers.py plain|cp-measure IMAGES PLATEMAP`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage
from skimage import feature, filters, io, measure, segmentation

SHAPE = ("area", "perimeter", "eccentricity", "solidity", "axis_major_length", "axis_minor_length")
INTENSITY = ("intensity_mean", "intensity_std", "intensity_max")


def segment(dna):
    smooth = filters.gaussian(dna, 1)
    mask = smooth > filters.threshold_otsu(smooth)
    distance = ndimage.distance_transform_edt(mask)
    markers = np.zeros(mask.shape, int)
    peaks = feature.peak_local_max(filters.gaussian(distance, 1), min_distance=6, exclude_border=False)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    nuclei = segmentation.relabel_sequential(segmentation.watershed(-distance, markers, mask=mask))[0]
    return nuclei, segmentation.expand_labels(nuclei, 4) * (nuclei == 0)


def plain(nuclei, rings, channels):
    """Twenty features."""
    image = np.dstack(channels)
    inside = pd.DataFrame(measure.regionprops_table(nuclei, image, ("label", *SHAPE, *INTENSITY))).set_index("label")
    around = pd.DataFrame(measure.regionprops_table(rings, image, ("label", *INTENSITY))).set_index("label")
    table = inside.join(around.add_suffix("_ring"))
    return table.assign(**{f"r{c}": table[f"intensity_mean-{c}"] / table[f"intensity_mean-{c}_ring"] for c in (0, 1)})


def cp_measure(nuclei, rings, channels):
    from cp_measure.bulk import get_core_measurements

    measurements = get_core_measurements()
    tables = [measurements["sizeshape"](nuclei, channels[0])]
    tables += [measurements[m](r, c) for m in ("intensity", "texture") for r in (nuclei, rings) for c in channels]
    return pd.concat([pd.DataFrame(table) for table in tables], axis=1, ignore_index=True)


def main(peer, images, platemap):
    tables = {}
    for path in sorted(Path(images).rglob("Channel2-*.png")):
        channels = [io.imread(path.with_name(f"Channel{c}{path.name[8:]}")) / 255 for c in (1, 2)]
        well = "".join(path.stem.split("-")[2:])
        tables[str(path), well] = {"plain": plain, "cp-measure": cp_measure}[peer](*segment(channels[1]), channels)
    cells = pd.concat(tables).replace(np.inf, np.nan).fillna(0)
    wells = cells.index.get_level_values(1)
    is_control = wells.isin(pd.read_csv(platemap).query("control == 'negative'")["well"])
    centred = (cells - cells[is_control].mean()).to_numpy(float)
    distance = (centred @ np.linalg.pinv(np.cov(centred[is_control].T)) * centred).sum(1)
    outliers = pd.Series(distance > np.quantile(distance[is_control], 0.95)).groupby(wells).mean()
    print(len(cells), outliers.max())


if __name__ == "__main__":
    main(*sys.argv[1:])
