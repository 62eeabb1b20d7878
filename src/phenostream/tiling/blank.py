"""Telling the parts of an image that hold only noise from those that may hold objects.

High contrast over the noise shows objects, but low contrast does not rule them out: in a crowded or bright-field image,
the estimate of the noise takes in the cells' own edges. So the test also looks at the detail at each scale. Noise, even
denoised or compressed, has a normal distribution there, and averages away as the scale grows. Objects do not.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import cv2
import numpy as np

from phenostream.tiling.quality import noise_level

_BLOCK = 1024
_OVERLAP = 64
"""In the image's pixels. The blocks follow from its size alone, so that no option changes the verdict."""
_SMALLEST_SIDE = 18
"""A smaller picture has too few pixels to show that it is noise."""
_LIGHT_DEGREE = 6
"""Of the polynomial that follows gradients and vignetting."""
_SMALLEST_FIELD = 96
"""A smaller picture is a crop, in which what looks like vignetting is one cell."""
_ROUNDING = 0.25
"""The detail that rounding and JPEG leave at every scale, in grey levels."""

# Each limit lies just above what simulated blank fields reach, whether raw, denoised, enlarged or compressed.
_MOST_FINE_PEAK = 10
_MOST_PEAK = 6.5
"""In standard deviations. The first is for the finest scale, at which JPEG's blocks show."""
_MOST_SKEWNESS = 0.6
_MOST_KURTOSIS = 1.2
_MOST_GROWTH = (3.3, 1.6)
"""Of coarser detail over that at 2 pixels, and over that at 4, each times its scale. White noise gives 1."""
_MOST_CONTRAST = 5
"""The evenly lit plane's standard deviation, in noise levels. Small cells that lie close can look normal otherwise."""
_MOST_OVER_GRAIN = 2.2
"""The same, over the detail at 2 pixels, where the noise is raw. White noise gives 1.4."""
_MOST_SHARED = 0.8
"""The correlation between two channels' patterns."""


@dataclass(frozen=True)
class Occupied:
    """The blocks of an image that are not blank."""

    blocks: np.ndarray
    """(block, 4): x0, y0, x1, y1 in the image's pixels."""

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Occupied":
        """`pixels` is (channel, y, x)."""
        blocks = [
            (x0, y0, x1, y1)
            for (y0, y1), (x0, x1) in product(*map(_spans, pixels.shape[1:]))
            if not is_blank(pixels[:, y0:y1, x0:x1])
        ]
        return cls(np.array(blocks).reshape(-1, 4))

    def touches(self, box: np.ndarray) -> bool:
        """Whether the box (x0, y0, x1, y1) reaches into one of the blocks."""
        starts = np.maximum(box[:2], self.blocks[:, :2])
        ends = np.minimum(box[2:], self.blocks[:, 2:])
        return bool((starts < ends).all(1).any())


def is_blank(pixels: np.ndarray) -> bool:
    """Whether (channel, y, x) holds nothing but noise and uneven light, at any gain and offset."""
    planes = [plane for plane in pixels if plane.min() < plane.max()]
    if planes and min(pixels.shape[1:]) < _SMALLEST_SIDE:
        return False
    patterns = []
    for scales in map(_Scales.of, planes):
        if not scales.is_noise:
            return False
        if scales.has_pattern:
            patterns.append(scales.pyramid[1].ravel())
    # A fine, dense texture passes for denoised noise, except that each channel would have noise of its own.
    return len(patterns) < 2 or bool(np.triu(np.corrcoef(patterns), 1).max() < _MOST_SHARED)


@dataclass(frozen=True)
class _Scales:
    """One channel's detail at each scale, in grey levels."""

    halved: np.ndarray
    """The evenly lit plane at half its size."""
    pyramid: list[np.ndarray]
    """The detail at 2 pixels, at 4, at 8 and so on."""
    is_grainy: bool
    """Single pixels differ most, as in noise that nothing has smoothed."""
    noise: float

    @classmethod
    def of(cls, plane: np.ndarray) -> "_Scales":
        plane = plane.astype(np.float32)
        plane -= plane.min()
        plane /= np.float32(_grey_level(plane))
        noise = max(noise_level(plane), 2 * _ROUNDING)
        grain = float(_detail(plane).std())
        halved = _evenly_lit(cv2.pyrDown(_without_hot_pixels(plane, grain)))
        pyramid = list(_pyramid(halved))
        return cls(halved, pyramid, is_grainy=bool(grain > 1.5 * pyramid[0].std()), noise=noise)

    @property
    def is_noise(self) -> bool:
        finest, *coarser = self.pyramid
        most_contrast = _MOST_CONTRAST * self.noise
        if self.is_grainy:
            most_contrast = min(most_contrast, _MOST_OVER_GRAIN * max(float(finest.std()), _ROUNDING))
        return (
            bool(self.halved.std() < most_contrast)
            and (self.is_grainy or _is_normal(self.halved, rounding=1, most_peak=_MOST_FINE_PEAK))
            and _is_normal(finest, _ROUNDING, _MOST_FINE_PEAK, may_be_photons=self.is_grainy)
            and all(_is_normal(detail, _ROUNDING, _MOST_PEAK) for detail in coarser)
            and _averages_away(self.pyramid)
        )

    @property
    def has_pattern(self) -> bool:
        """Whether its detail at 4 pixels is more than JPEG leaves of noise, and fades more slowly than grain does."""
        return len(self.pyramid) > 1 and self.pyramid[1].std() > max(1.5, 0.65 * self.pyramid[0].std())


def _spans(length: int) -> list[tuple[int, int]]:
    cuts = np.linspace(0, length, 1 + -(-length // _BLOCK)).astype(int).tolist()
    return [(max(start - _OVERLAP, 0), min(end + _OVERLAP, length)) for start, end in pairwise(cuts)]


def _grey_level(plane: np.ndarray) -> float:
    """The step between a plane's values, which start at 0. A step far above the noise is an object's edge."""
    values = np.unique(plane[:: 1 + len(plane) // 16])
    step = min(float(np.diff(values).min(initial=np.inf)), 6 * noise_level(plane))
    return max(step, 1e-4 * float(plane.max()))


def _without_hot_pixels(plane: np.ndarray, grain: float) -> np.ndarray:
    brightest_neighbour = cv2.dilate(plane, np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8))
    return np.where(plane > brightest_neighbour + 8 * grain, brightest_neighbour, plane)


def _evenly_lit(halved: np.ndarray) -> np.ndarray:
    """Without smooth changes of the light, and without the bands that a camera's rows and columns leave."""
    is_crop = 2 * max(halved.shape) < _SMALLEST_FIELD
    down, across = (_polynomials(length, 1 if is_crop else _LIGHT_DEGREE) for length in halved.shape)
    even = halved - down @ (down.T @ halved @ across) @ across.T
    if not is_crop:
        even -= even.mean(0)
        even -= even.mean(1, keepdims=True)
    return even


def _polynomials(length: int, most_degree: int) -> np.ndarray:
    """(length, degree + 1), orthonormal. On a short side the degree is lower, or they would follow a cell too."""
    degree = min(most_degree, 1 + length // 16)
    return np.linalg.qr(np.vander(np.linspace(-1, 1, length), degree + 1))[0].astype(np.float32)


def _detail(image: np.ndarray) -> np.ndarray:
    """What blurring takes away, less its mean. The outermost pixels are averages of fewer, and are left out."""
    detail = (image - cv2.GaussianBlur(image, (5, 5), 0))[1:-1, 1:-1]
    return detail - detail.mean()


def _pyramid(level: np.ndarray) -> Iterator[np.ndarray]:
    """A Laplacian pyramid: the detail at each doubling of the scale."""
    while min(level.shape) >= 8:
        yield _detail(level)
        level = cv2.pyrDown(level)


def _standard_error(detail: np.ndarray) -> float:
    """Of its skewness. Neighbours are alike, so a third of the values count."""
    return float(np.sqrt(6 / (detail.size / 3)))


def _is_normal(detail: np.ndarray, rounding: float, most_peak: float, may_be_photons: bool = False) -> bool:
    """Whether it could be a sample of a normal distribution, or is too faint beside `rounding` to tell."""
    values = detail / np.float32(np.hypot(detail.std(), rounding))
    squares = values * values
    skewness = (squares * values).mean()
    excess_kurtosis = (squares * squares).mean() - 3 * squares.mean() ** 2
    if may_be_photons and 0 < skewness < 2:  # Such counts have a kurtosis of their skewness squared, or a bit more.
        excess_kurtosis -= 1.5 * skewness**2
        skewness = 0
    chance = 2 * _standard_error(detail)
    return bool(
        squares.max() < most_peak**2
        and abs(skewness) < _MOST_SKEWNESS + chance
        and excess_kurtosis < _MOST_KURTOSIS + 2 * chance
    )


def _averages_away(pyramid: list[np.ndarray]) -> bool:
    """Whether the detail fades with scale about as noise does, which is by half at each step."""
    strengths = np.array([2**step * detail.std() for step, detail in enumerate(pyramid, 1)])
    at_least = strengths * [1 - _standard_error(detail) for detail in pyramid]
    limits = (most * max(finer, 2 * _ROUNDING) for most, finer in zip(_MOST_GROWTH, strengths, strict=False))
    return all((at_least[step:] < limit).all() for step, limit in enumerate(limits, 1))
