"""Patches in which the nuclei are all dim, hazy or blurred, as they are under a bubble or a smear.

Only the DNA channel is used, and only against the rest of the same field. A treatment changes cells all over a field.
"""

import cv2
import numpy as np

from phenostream.data.boxes import box_centres
from phenostream.data.field import Field
from phenostream.data.objects import Objects
from phenostream.stages.artefacts.coarse import coarse_size, disc
from phenostream.stages.features.cells import ring_width
from phenostream.stages.tiling.survey import in_artefact

DIM = 0.58
HAZY = 0.83
BLURRED = 0.73
"""A shadowed nucleus has less than these shares of the usual brightness, contrast with its ring, or sharpness."""
_DEVIATIONS = 2.0
"""It is also this many standard deviations below the usual."""
VERY_DIM = 0.45
"""As a share of the bright nuclei, for a shadow over much of the field."""
_NEIGHBOURS = 9
_AGREEING = 7
_SMALLEST_PATCH = 5
_FEWEST_CELLS = 30


def find_shadows(field: Field, cells: Objects) -> np.ndarray:
    """A coarse mask of the shadowed patches together with the field's known artefacts; empty if there is no patch."""
    width, height = coarse_size(field)
    found = np.zeros((height, width), np.uint8)
    centres = box_centres(cells.boxes)
    seen = ~in_artefact(field, *centres.T) & ~cells["on_border"]
    if seen.sum() < _FEWEST_CELLS:
        return found.view(bool)
    missed = _too_faint_to_detect(field, centres)
    places = np.concatenate([centres[seen], missed])
    # (sign, nucleus). A nucleus that was missed shows every sign.
    signs = np.pad(_signs(field, cells, centres, seen), ((0, 0), (0, len(missed))), constant_values=True)
    neighbours = _nearest(places, places, _NEIGHBOURS)[1]
    # A patch starts where nearly all neighbours show one sign, and takes in the shadowed nuclei around that.
    inside = (signs & (signs[:, neighbours].sum(2) >= _AGREEING)).any(0)
    if inside.sum() < _SMALLEST_PATCH:
        return found.view(bool)
    for _ in range(3):
        inside |= signs.any(0) & (inside[neighbours].sum(1) >= 2)
    coarse = np.rint(places * width / field.pixels.shape[2]).astype(np.int32)
    for group in neighbours[inside]:
        cv2.fillConvexPoly(found, cv2.convexHull(coarse[group[inside[group]]]), 1)
    for outline in cv2.findContours(cv2.dilate(found, disc(2)), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        cv2.fillConvexPoly(found, cv2.convexHull(outline), 1)
    known = cv2.resize(field.surveyed.artefacts.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST)
    return (cv2.dilate(found, disc(2)) | known).view(bool)


def _nearest(places: np.ndarray, wanted: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The distances and indices of the `count` places that are nearest to each wanted one."""
    from scipy.spatial import KDTree

    distances, indices = KDTree(places).query(wanted, count)
    return distances, indices


def _signs(field: Field, cells: Objects, centres: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """(3, cell): whether each of the `seen` cells is dim, is hazy, and is blurred."""
    survey = field.surveyed

    def feature(name: str) -> np.ndarray:
        return cells[name][seen]

    stain = field.channel_names[survey.nuclei]
    noise = survey.noise[survey.nuclei]
    nucleus = np.maximum(feature(f"Nuclei_Intensity_MeanIntensity_{stain}"), noise)
    contrast = 1 - np.nan_to_num(feature(f"Cytoplasm_Intensity_MeanIntensity_{stain}")) / nucleus
    area = feature("Nuclei_AreaShape_Area")
    whole_ring = np.pi * (np.sqrt(area / np.pi) + ring_width(area)) ** 2 - area
    # In a colony, a ring is lit by the neighbours that crowd it.
    uncrowded = feature("Cytoplasm_AreaShape_Area") > 0.7 * whole_ring

    height, steepness = _edges(field, centres[seen])
    # The shading correction partly evens a bubble out, and without it a lens's dark corners would pass for one.
    brightness = np.sqrt(height * nucleus)
    # Larger nuclei have gentler edges, in focus too.
    sharpness = steepness * np.maximum(area / np.median(area), 1) ** 0.25
    hazy = uncrowded & _unusually_low(contrast, HAZY)
    dim = _unusually_low(brightness, DIM) | _under_a_wide_shadow(height, centres[seen])
    return np.stack([dim, hazy, _unusually_low(sharpness, BLURRED)])


def _under_a_wide_shadow(height: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The dim nuclei, where they are too many to be unusual and the bright ones keep to a part of the field.

    Nuclei that a treatment has made bright are scattered among the others.
    """
    dim = height < VERY_DIM * np.quantile(height, 0.85)
    if dim.mean() < 1 / 3:
        return np.zeros(len(dim), bool)
    others = _nearest(centres, centres, _NEIGHBOURS)[1][:, 1:]
    # 0 if the two kinds are mixed at random, and 1 if no bright nucleus has a dim neighbour.
    separation = 1 - dim[others[~dim]].mean() / dim.mean()
    return dim & (separation > 0.5)


def _edges(field: Field, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each nucleus's uncorrected height in counts, and its steepest step as a share of that, along x and y."""
    survey = field.surveyed
    plane = field.pixels[survey.nuclei]
    diameter = survey.diameter or 1
    step = max(1, round(diameter / 15))
    reach = np.arange(-round(diameter), round(diameter) + 1, step)
    x, y = centres.astype(int).T[..., None]
    along_row = plane[y, np.clip(x + reach, 0, plane.shape[1] - 1)]
    along_column = plane[np.clip(y + reach, 0, plane.shape[0] - 1), x]
    profiles = np.stack([along_row, along_column]).astype(np.float32)
    noise = survey.noise[survey.nuclei]
    height = np.maximum(profiles[..., len(reach) // 2].mean(0) - profiles.min((0, 2)), noise)
    steepest = np.abs(profiles[..., 2:] - profiles[..., :-2]).max(2)
    return height, (steepest / np.maximum(np.ptp(profiles, axis=2), noise)).mean(0)


def _unusually_low(values: np.ndarray, share: float) -> np.ndarray:
    """The usual value and spread come from the upper quantiles, which a shadow over a third of the field spares."""
    usual, high = np.quantile(values, [0.6, 0.85])
    if usual <= 0:
        return np.zeros(len(values), bool)
    deviation = np.log(high / usual) / 0.8
    return values < usual * min(share, np.exp(-_DEVIATIONS * deviation))


def _too_faint_to_detect(field: Field, centres: np.ndarray) -> np.ndarray:
    """The (x, y) of faint spots that stand as close together as the nuclei do, away from any that was detected."""
    survey = field.surveyed
    faint = survey.spots[survey.spots[:, 2] < 0.4 * (survey.brightness or 0), :2]
    if len(faint) < _AGREEING:
        return faint[:0]
    spacing = float(np.median(_nearest(centres, centres, 2)[0][:, 1]))
    missed = faint[_nearest(centres, faint, 1)[0] > 1.5 * spacing]
    return missed if len(missed) < len(centres) / 2 else missed[:0]
