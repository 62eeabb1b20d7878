"""Bright artefacts: fibres, dust, precipitate and the rims of bubbles. Lengths are in diameters of a nucleus."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from phenostream.data.field import Field
from phenostream.stages.artefacts.coarse import NUCLEUS, coarse_image, coarse_size, disc


@dataclass(frozen=True)
class Fibre:
    """The least that a ridge must be, to be taken for a fibre."""

    brightness: float
    """Above its surroundings, as a multiple of the cells' brightness."""
    length: float
    slenderness: float
    """Length over width."""


FAINT = Fibre(brightness=0.35, length=10, slenderness=8)
BRIGHT = Fibre(brightness=2.5, length=5, slenderness=4)
BRIGHT_AND_LONG = Fibre(brightness=2, length=10, slenderness=8)
"""For the channels other than DNA, in which cells have fibres of their own."""
SPECK_WIDTH = 2.5
SPECK_BRIGHTNESS = 3.0
"""A giant nucleus is as wide as a speck of dust, but not as bright."""
PRECIPITATE_BRIGHTNESS = 3.5
FEWEST_GRAINS = 5
"""Grains of any size are a precipitate if they are that bright in every channel, as no stain is."""
SMALLEST_BUBBLE = 2.5

_CELL_GREY = 40
"""The cells' grey level in the 8-bit copy, on which morphology is several times as quick."""
_STRAIGHT_RUN = 3
_SURROUNDINGS = np.ones((5 * NUCLEUS + 1, 5 * NUCLEUS + 1), np.uint8)
_LEAST_EVENNESS = 0.8
_WIDEST_GLOW = 10

Pixels = tuple[np.ndarray, np.ndarray]
"""Rows and columns."""


def find_lint(field: Field) -> np.ndarray:
    """A coarse mask of the bright artefacts, with their glow and all that a bubble's rim encloses."""
    survey = field.surveyed
    found = np.zeros(coarse_size(field)[::-1], bool)
    if not survey.brightness or max(found.shape) < BRIGHT.length * NUCLEUS:
        return found
    glaring = np.ones(found.shape, bool)
    for channel in range(len(field.channels)):
        image = coarse_image(field, channel)
        if channel == survey.nuclei:
            level = survey.brightness
            lint = _among_nuclei(image, level)
        else:
            level = max(_brightest_cells(field, image), 10 * survey.noise[channel])
            lint = _among_cell_bodies(image, level)
        if lint.any():
            found |= _with_glow(lint, image, max(survey.noise[channel], 0.02 * level))
        glaring &= image >= PRECIPITATE_BRIGHTNESS * level
    if len(field.channels) > 1 and glaring.any():
        grains = cv2.connectedComponents(glaring.view(np.uint8))[0] - 1
        if grains >= FEWEST_GRAINS:
            found |= cv2.dilate(glaring.view(np.uint8), disc(2.5)).view(bool)
    return found


def _among_nuclei(image: np.ndarray, level: float) -> np.ndarray:
    grey = _grey(image, level)
    lint = _opened((grey >= SPECK_BRIGHTNESS * _CELL_GREY).view(np.uint8), disc(SPECK_WIDTH))
    for pixels in _fibres(grey, FAINT, BRIGHT):
        _draw(lint, pixels)
    for brightness in (0.6, 1.5):
        cv2.fillPoly(lint, _rings(grey >= brightness * _CELL_GREY), 1)
    return lint


def _among_cell_bodies(image: np.ndarray, level: float) -> np.ndarray:
    grey = _grey(image, level)
    lint = np.zeros(image.shape, np.uint8)
    if np.count_nonzero(grey >= BRIGHT_AND_LONG.brightness * _CELL_GREY) < BRIGHT_AND_LONG.length * NUCLEUS:
        return lint
    # A bright colony is as wide as a smear, but its cells differ from each other.
    floor = _opened(image, _SURROUNDINGS)
    smear = floor >= SPECK_BRIGHTNESS * level
    if smear.any() and np.median(floor[smear] / image[smear]) >= _LEAST_EVENNESS:
        lint[smear] = 1
    fibres = list(_fibres(grey, BRIGHT_AND_LONG))
    bodies = cv2.dilate(_opened(image, disc(1)), disc(2)) if fibres else image
    for pixels in fibres:
        # A neurite leads to a cell body that is brighter than itself.
        if bodies[pixels].max() < 1.3 * np.quantile(image[pixels], 0.75):
            _draw(lint, pixels)
    return lint


def _rings(bright: np.ndarray) -> list[np.ndarray]:
    """The outlines of round holes in a mask. These are the bubbles whose rims curve too tightly for a fibre."""
    outlines, nesting = cv2.findContours(bright.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = []
    for index in np.flatnonzero(nesting[0, :, 3] >= 0) if outlines else ():
        hull = cv2.convexHull(outlines[index])
        radius = cv2.minEnclosingCircle(hull)[1]
        circle = np.pi * radius**2
        # Nuclei that touch the rim dent the hole, but leave its hull round.
        is_round = cv2.contourArea(hull) > 0.85 * circle and cv2.contourArea(outlines[index]) > 0.65 * circle
        if is_round and 2 * radius >= SMALLEST_BUBBLE * NUCLEUS:
            rings.append(hull)
    return rings


def _brightest_cells(field: Field, image: np.ndarray) -> float:
    """The counts that a fifth of the cells exceed."""
    x, y = (field.surveyed.spots[:, :2] * (image.shape[1] / field.pixels.shape[2])).astype(int).T
    return float(np.quantile(image[np.minimum(y, len(image) - 1), x], 0.8))


def _grey(image: np.ndarray, level: float) -> np.ndarray:
    return cv2.convertScaleAbs(np.maximum(image, 0), alpha=_CELL_GREY / level)


@cache
def _lines() -> list[np.ndarray]:
    """Structuring elements of `_STRAIGHT_RUN`, in 24 directions."""
    reach = _STRAIGHT_RUN * NUCLEUS // 2
    steps = np.arange(-reach, reach + 1)
    lines = []
    for angle in np.arange(24) * np.pi / 24:
        rows = reach + np.rint(steps * np.sin(angle)).astype(int)
        columns = reach + np.rint(steps * np.cos(angle)).astype(int)
        line = np.zeros((len(steps), len(steps)), np.uint8)
        line[rows, columns] = 1
        lines.append(line)
    return lines


def _opened(image: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """The brightness of whatever is large enough to hold `shape` within the field."""
    return cv2.dilate(cv2.erode(image, shape, borderValue=0), shape)


def _fibres(grey: np.ndarray, *kinds: Fibre) -> Iterator[Pixels]:
    """Long, slender ridges of even brightness. A row of nuclei is uneven, with a dip between each two."""
    ridges = np.maximum.reduce([_opened(grey, line) for line in _lines()])
    prominence = cv2.subtract(ridges, _opened(grey, _SURROUNDINGS))
    for kind in kinds:
        prominent = prominence >= kind.brightness * _CELL_GREY
        _, labels, stats, _ = cv2.connectedComponentsWithStats(prominent.view(np.uint8))
        lengths = np.hypot(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT])
        widths = stats[:, cv2.CC_STAT_AREA] / np.maximum(lengths, 1)
        shaped = (lengths >= kind.length * NUCLEUS) & (lengths >= kind.slenderness * widths)
        for label in 1 + np.flatnonzero(shaped[1:]):
            left, top, width, height = stats[label, :4]
            rows, columns = np.nonzero(labels[top : top + height, left : left + width] == label)
            pixels = rows + top, columns + left
            if np.median(ridges[pixels] / grey[pixels]) >= _LEAST_EVENNESS:
                yield pixels


def _draw(lint: np.ndarray, pixels: Pixels) -> None:
    """Adds a fibre to the mask. One that goes round a circle is a bubble's rim, and its inside is added too."""
    lint[pixels] = 1
    y, x = pixels
    design = np.column_stack([2 * x, 2 * y, np.ones(len(x))])
    centre_x, centre_y, _ = np.linalg.lstsq(design, x**2 + y**2)[0]
    distances = np.hypot(x - centre_x, y - centre_y)
    radius = float(np.median(distances))
    if np.median(np.abs(distances - radius)) > 0.5 * NUCLEUS or radius > max(lint.shape) / 2:
        return
    sector = np.pi / 18
    angles = (np.arange(-18, 18) + 0.5) * sector
    circle = np.column_stack([centre_y + radius * np.sin(angles), centre_x + radius * np.cos(angles)])
    sectors_in_view = np.count_nonzero(((circle >= 0) & (circle < lint.shape)).all(1))
    sectors_found = len(np.unique(np.arctan2(y - centre_y, x - centre_x) // sector))
    if sectors_found >= 0.7 * sectors_in_view and sectors_found >= 9:
        cv2.circle(lint, (round(centre_x), round(centre_y)), round(radius), 1, -1)


def _with_glow(lint: np.ndarray, image: np.ndarray, negligible: float) -> np.ndarray:
    """`lint`, widened to where the gaps between cells stop getting darker by more than `negligible` counts."""
    distance = cv2.distanceTransform(1 - lint, cv2.DIST_L2, 5) / NUCLEUS
    bands = np.ceil(distance)
    last_band = min(int(bands.max()), _WIDEST_GLOW + 1)
    gaps = np.array([np.quantile(image[bands == band], 0.1) for band in range(1, last_band + 1)])
    fading = np.append(-np.diff(gaps) > negligible, False)
    first_unlit = 1 + int(np.argmin(fading))
    # A cell's ring reaches about one diameter from its centre.
    return distance <= first_unlit + 0.5
