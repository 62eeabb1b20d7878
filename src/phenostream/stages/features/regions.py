"""A label image as runs of pixels, so that one numpy call measures every object."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Regions:
    """The pixels of objects 1 to n, object by object and in raster order within each."""

    labels: np.ndarray
    """With a margin of background, so that neighbours can be looked up without a bounds check."""
    at: np.ndarray
    """Each pixel's flat index into `labels`."""
    owner: np.ndarray
    """Each pixel's object, counted from 0."""
    area: np.ndarray
    """Each object's number of pixels."""

    @classmethod
    def of(cls, labels: np.ndarray, count: int) -> "Regions":
        """From a (y, x) image of labels 1 to `count`, which must already have its margin of background."""
        at = np.flatnonzero(labels > 0)
        # With the label in the upper 32 bits and the position in the lower, one sort orders by both.
        keys = np.sort((labels.take(at).astype(np.int64) << 32) | at)
        owner = (keys >> 32) - 1
        return cls(labels, keys & 0xFFFFFFFF, owner, np.bincount(owner, minlength=count))

    def subset(self, keep: np.ndarray) -> "Regions":
        """The same objects, with only the pixels that the mask `keep` selects."""
        owner = self.owner[keep]
        return Regions(self.labels, self.at[keep], owner, np.bincount(owner, minlength=len(self.area)))

    @cached_property
    def start(self) -> np.ndarray:
        """Where each object's run of pixels begins."""
        return np.cumsum(self.area) - self.area

    @cached_property
    def y(self) -> np.ndarray:
        """Each pixel's row in `labels`."""
        return self.at // self.labels.shape[1]

    @cached_property
    def x(self) -> np.ndarray:
        """Each pixel's column in `labels`."""
        return self.at - self.y * self.labels.shape[1]

    @cached_property
    def on_edge(self) -> np.ndarray:
        """Which pixels have a side in common with another object or the background."""
        return ~(self.continues(0, 1) & self.continues(0, -1) & self.continues(1, 0) & self.continues(-1, 0))

    @cached_property
    def edge(self) -> "Regions":
        """The same objects, with only the pixels of their outlines."""
        return self.subset(self.on_edge)

    @cached_property
    def own_label(self) -> np.ndarray:
        """Each pixel's value in `labels`."""
        return self.labels.take(self.at)

    def continues(self, dy: int, dx: int) -> np.ndarray:
        """For each pixel, whether the one at this offset belongs to the same object."""
        return self.labels.take(self.at + (dy * self.labels.shape[1] + dx)) == self.own_label

    def reduce(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        """One value for each object along the last axis; NaN for an object with no pixels."""
        present = self.area > 0
        result = np.full((*values.shape[:-1], len(self.area)), np.nan)
        result[..., present] = operation.reduceat(values, self.start[present], axis=-1)
        return result

    def sum(self, values: np.ndarray) -> np.ndarray:
        """From a value for each pixel to a float64 total for each object."""
        return self.reduce(np.add, values.astype(np.float64, copy=False))

    def mean(self, values: np.ndarray) -> np.ndarray:
        """From a value for each pixel to a float64 mean for each object."""
        return self.sum(values) / np.maximum(self.area, 1)

    def centred(self, values: np.ndarray) -> np.ndarray:
        """Each pixel's value, less the mean of its object."""
        return values - self.spread(self.mean(values))

    def spread(self, per_object: np.ndarray) -> np.ndarray:
        """Each object's value, at each of its pixels."""
        return np.repeat(per_object, self.area)

    def quantiles(self, values: np.ndarray, shares: list[float], shift: float = 0.0) -> np.ndarray:
        """(share, object), interpolated as CellProfiler does: at rank share × area + shift, counted from 0."""
        ordered = self._sorted_within_objects(values)
        last = np.maximum(self.area - 1, 0)
        rank = np.clip(np.multiply.outer(shares, self.area) + shift, 0, last)
        below = rank.astype(int)
        above = np.minimum(below + 1, last)
        low = ordered[self.start + below]
        high = ordered[self.start + above]
        return np.where(self.area > 0, low + (high - low) * (rank - below), np.nan)

    def _sorted_within_objects(self, values: np.ndarray) -> np.ndarray:
        """As float32, with one spare value at the end for an empty last object to index."""
        bits = values.astype(np.float32).view(np.int32)
        # With the object in the upper 32 bits and the value in the lower, one sort orders all objects.
        keys = np.sort((self.owner << 32) + _flip_negatives(bits))
        sorted_bits = np.append(keys, 0).astype(np.int32)
        return _flip_negatives(sorted_bits).view(np.float32)


def _flip_negatives(bits: np.ndarray) -> np.ndarray:
    """Inverts the magnitude of negative floats, so that their bits sort as integers. It is its own inverse."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


def ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = 0.0) -> np.ndarray:
    """`top / bottom` as float64, with `otherwise` wherever `bottom` is zero."""
    return np.divide(top, bottom, out=np.full(np.shape(top), otherwise, np.float64), where=bottom != 0)
