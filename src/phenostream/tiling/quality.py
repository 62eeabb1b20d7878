"""Noise, focus and saturation. None of them takes anything from the pixel type."""

import cv2
import numpy as np


def noise_level(plane: np.ndarray) -> float:
    """The standard deviation of the background's noise, in counts. Always positive."""
    height, width = plane.shape
    if min(height, width) < 18:
        return float(plane.astype(np.float64).std()) / 8 or 1.0
    tops = np.linspace(0, height - 8, min(24, height // 8)).astype(int)
    strips = plane[tops[:, None] + np.arange(8)].astype(np.float32)
    # Second differences cancel gradients. Two pixels apart, they still see noise that resampling has smoothed.
    curvature = (strips[..., :-4] - 2 * strips[..., 2:-2] + strips[..., 4:]) ** 2
    columns = curvature.shape[2] // 14
    blocks = curvature[..., : columns * 14].reshape(len(tops), 8, columns, 14).mean(axis=(1, 3))
    noise = np.sqrt(np.quantile(blocks, 0.25) / 6)
    # Where the background is clipped or rounded flat, the step between grey levels is the noise.
    levels = np.unique(strips[:, 0])
    span = float(plane.max()) - float(plane.min())
    step = min(np.diff(levels).min(initial=np.inf), span / 24)
    return float(max(noise, step / 3, span * 1e-5)) or 1.0


def saturation(plane: np.ndarray) -> float:
    """The share of pixels piled up at the brightest value."""
    count = np.count_nonzero(plane == plane.max())
    return count / plane.size if 1 < count < plane.size else 0.0


def focus(image: np.ndarray, diameter: float) -> float | None:
    """Sharpness of the strongest edges: 1 over the width in pixels (Gaussian σ) of their blur.

    An edge of blur σ, smoothed by s, has a slope in proportion to 1/√(σ² + s²). Slopes at two values of s give σ,
    whatever the brightness and the number of cells.
    """
    shrink = max(1, int(diameter // 24))
    if shrink > 1:
        image = cv2.resize(image, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    if min(image.shape) < 12:
        return None
    # Edges are picked on a much smoother copy. Picked on these two, noise would choose itself and look sharp.
    guide = cv2.blur(cv2.blur(image, (7, 7)), (7, 7))
    down, across = guide[2::2, 1:-1:2] - guide[:-2:2, 1:-1:2], guide[1:-1:2, 2::2] - guide[1:-1:2, :-2:2]
    strength = down**2 + across**2
    y, x = np.nonzero(strength > 0.2 * np.quantile(strength, 0.998))
    down, across = down[y, x] / strength[y, x], across[y, x] / strength[y, x]
    y, x = 2 * y + 1, 2 * x + 1
    fine, coarse = (
        float(np.sum((s[y + 1, x] - s[y - 1, x]) * down + (s[y, x + 1] - s[y, x - 1]) * across))
        for s in (cv2.GaussianBlur(image, (0, 0), 1), cv2.GaussianBlur(image, (0, 0), 2))
    )
    if coarse <= 0:
        return None
    ratio = (fine / coarse) ** 2
    return 1 / (shrink * float(np.sqrt(max((4 - ratio) / max(ratio - 1, 1e-3), 0.25))))
