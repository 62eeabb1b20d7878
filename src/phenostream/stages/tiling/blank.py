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

from phenostream.stages.tiling.quality import noise_level

_BLOCK = 1024
_OVERLAP = 64
"""In the image's pixels. The blocks follow from its size alone, so that no option changes the verdict."""
_SMALLEST_SIDE = 18
"""A smaller picture has too few pixels to show that it is noise."""
_LIGHT_DEGREE = 6
"""Of the polynomial that follows gradients and vignetting."""
_SMALLEST_FIELD = 96
"""A smaller picture is a crop, in which what looks like vignetting is one cell."""
_ORDINARY_AREA = 250**2
"""In pixels. A smaller picture has too few to tell smoothed noise from a cell's texture, such as chromatin."""
_ROUNDING = 0.25
"""The detail that rounding and JPEG leave at every scale, in grey levels."""

# Each limit lies just above what simulated blank fields reach, whether raw, denoised, enlarged or compressed.
_MOST_FINE_PEAK = 10
_MOST_PEAK = 6.5
"""In standard deviations. The first is for the finest scale, at which JPEG's blocks show."""
_MOST_SKEWNESS = 0.6
_MOST_KURTOSIS = 1.2
_LEAST_KURTOSIS = -0.35
"""Cells that cover about half of a field give it two levels, and so less kurtosis than noise has."""
_MOST_GROWTH = (3.3, 1.6)
"""Of coarser detail over that at 2 pixels, and over that at 4, each times its scale. White noise gives 1."""
_MOST_CONTRAST = 5
"""The evenly lit plane's standard deviation, in noise levels. Small cells that lie close can look normal otherwise."""
_MOST_PLAIN_CONTRAST = 1.2
_MOST_CROP_CONTRAST = 0.6
"""The same, for noise that is at most lightly smoothed, and for noise that is not smoothed. White noise gives 0.3."""
_MOST_OVER_GRAIN = 2.2
"""The same, over the detail at 2 pixels, where the noise is raw. White noise gives 1.4."""
_MOST_ENLARGED_CONTRAST = 10
_MOST_ENLARGED_GROWTH = 1.2
"""Of coarser detail over that at 8 pixels, in noise that was enlarged five to eight times."""
_MOST_ENLARGED_SHAPE = (0.12, 0.4)
"""Its skewness and kurtosis. They must be all but normal, because small, crowded cells differ in little else."""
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
    grain: float
    """The standard deviation of the detail at 1 pixel."""
    noise: float
    is_blocky: bool

    @classmethod
    def of(cls, plane: np.ndarray) -> "_Scales":
        plane = plane.astype(np.float32)
        plane -= plane.min()
        plane /= np.float32(_grey_level(plane))
        noise = max(noise_level(plane), 2 * _ROUNDING)
        grain = float(_detail(plane).std())
        halved = _evenly_lit(cv2.pyrDown(_without_hot_pixels(plane, grain)))
        return cls(halved, list(_pyramid(halved)), grain, noise, _is_blocky(plane))

    @property
    def is_noise(self) -> bool:
        return self._is_fine_noise or self._is_enlarged_noise

    @property
    def has_pattern(self) -> bool:
        """Whether its detail at 4 pixels is more than JPEG leaves of noise, and more than grain would give."""
        if len(self.pyramid) < 2 or self.pyramid[1].std() <= 1.5:
            return False
        return bool(self._contrast > _MOST_PLAIN_CONTRAST or self.pyramid[1].std() > 0.65 * self.pyramid[0].std())

    @property
    def _contrast(self) -> float:
        return float(self.halved.std()) / self.noise

    @property
    def _is_small(self) -> bool:
        return 4 * self.halved.size < _ORDINARY_AREA

    @property
    def _is_grainy(self) -> bool:
        """Single pixels differ most, as in noise that nothing has smoothed."""
        return bool(self.grain > 1.5 * self.pyramid[0].std())

    @property
    def _most_contrast(self) -> float:
        """Only smoothing raises the contrast of noise, and it takes the grain away."""
        if _is_crop(self.halved):
            return _MOST_CROP_CONTRAST
        has_grain = self.grain > 1.3 * max(float(self.pyramid[0].std()), 1)
        return _MOST_PLAIN_CONTRAST if self._is_small or has_grain else _MOST_CONTRAST

    @property
    def _is_fine_noise(self) -> bool:
        finest, *coarser = self.pyramid
        if self._is_grainy and self.halved.std() >= _MOST_OVER_GRAIN * max(float(finest.std()), _ROUNDING):
            return False
        # JPEG keeps faint noise in some of its blocks and flattens the others.
        fine_rounding = 1 if self.is_blocky else _ROUNDING
        return (
            self._contrast < self._most_contrast
            and (self._is_grainy or _is_normal(self.halved, rounding=1, most_peak=_MOST_FINE_PEAK))
            and _is_normal(finest, fine_rounding, _MOST_FINE_PEAK, may_be_photons=self._is_grainy)
            and _has_no_peak(finest)
            and all(_is_normal(detail, _ROUNDING, _MOST_PEAK) for detail in coarser)
            and _averages_away(self.pyramid)
        )

    @property
    def _is_enlarged_noise(self) -> bool:
        """Whether it has little fine detail, and from 8 pixels up is like white noise."""
        strengths = _strengths(self.pyramid)
        if self._is_small or len(strengths) < 4 or self._is_grainy or self._contrast >= _MOST_ENLARGED_CONTRAST:
            return False
        coarse = self.pyramid[2:]
        return (
            bool(strengths[2] > _MOST_GROWTH[0] * strengths[0])
            and bool(max(strengths[3], *_least_strengths(self.pyramid)[3:]) < _MOST_ENLARGED_GROWTH * strengths[2])
            and all(_has_normal_shape(detail) for detail in (self.halved, coarse[0]))
            and all(_is_normal(detail, _ROUNDING, _MOST_PEAK) for detail in coarse)
            and all(map(_has_no_peak, self.pyramid[:2]))
        )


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


def _is_blocky(plane: np.ndarray) -> bool:
    """Whether every eighth column starts with a step, as JPEG's blocks do."""
    steps = np.abs(np.diff(plane, axis=1)).mean(0)
    by_place = steps[: len(steps) // 8 * 8].reshape(-1, 8).mean(0)
    return bool(by_place.max() > 1.3 * np.median(by_place))


def _is_crop(halved: np.ndarray) -> bool:
    return 2 * max(halved.shape) < _SMALLEST_FIELD


def _evenly_lit(halved: np.ndarray) -> np.ndarray:
    """Without smooth changes of the light, and without the bands that a camera's rows and columns leave."""
    is_crop = _is_crop(halved)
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
        and _LEAST_KURTOSIS - 2 * chance < excess_kurtosis < _MOST_KURTOSIS + 2 * chance
    )


def _has_no_peak(fine_detail: np.ndarray) -> bool:
    return bool(np.abs(fine_detail).max() < _MOST_FINE_PEAK * np.hypot(fine_detail.std(), _ROUNDING))


def _has_normal_shape(detail: np.ndarray) -> bool:
    """A stricter test of the skewness and kurtosis than `_is_normal`'s, with no allowance for a small sample."""
    values = (detail - detail.mean()) / detail.std()
    squares = values * values
    skewness, excess_kurtosis = (squares * values).mean(), (squares * squares).mean() - 3
    return bool((np.abs([skewness, excess_kurtosis]) < _MOST_ENLARGED_SHAPE).all())


def _strengths(pyramid: list[np.ndarray]) -> np.ndarray:
    """Each scale's standard deviation, times the scale. They are equal for white noise."""
    return np.array([2**step * detail.std() for step, detail in enumerate(pyramid, 1)])


def _least_strengths(pyramid: list[np.ndarray]) -> np.ndarray:
    """Less what chance may have added."""
    return _strengths(pyramid) * [1 - _standard_error(detail) for detail in pyramid]


def _averages_away(pyramid: list[np.ndarray]) -> bool:
    """Whether the detail fades with scale about as noise does, which is by half at each step."""
    strengths = _strengths(pyramid)
    at_least = _least_strengths(pyramid)
    limits = (most * max(finer, 2 * _ROUNDING) for most, finer in zip(_MOST_GROWTH, strengths, strict=False))
    return all((at_least[step:] < limit).all() for step, limit in enumerate(limits, 1))
