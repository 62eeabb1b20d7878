"""Telling a field whose imaging failed from one that has lost its cells or their signal.

A treatment can take the cells away, but not the faint light of the medium. Poor focus spreads the cells' light out, but
does not take it away. All limits are differences in counts, so a camera's offset changes nothing.
"""

from dataclasses import dataclass

import numpy as np

from phenostream.data.records import Outcome
from phenostream.stats.replicates import robust_deviation

_HAZE = 0.3
"""The largest share of the nuclei's light that is scattered into the background, and goes when they do."""
_LEAST_VARIATION = 0.1
"""Of the cells' light from field to field, as a share of it."""
_DIM = 0.6
"""As a share of the cells' usual light."""

Fault = tuple[str, str]
"""A field's `qc`, and the reason in words."""


@dataclass(frozen=True)
class Exposure:
    """That of a plate's ordinary fields. Arrays have a value for each channel, in counts."""

    objects: float
    diameter: float
    """Of a nucleus, in pixels."""
    brightness: float
    """Of a nucleus."""
    dna: int
    """The nuclei's channel."""
    background: np.ndarray
    darkest_background: np.ndarray
    """The least that a well without cells could have."""
    light: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, ordinary: list[Outcome]) -> "Exposure":
        dna = ordinary[0].channels.index(ordinary[0].nuclei)
        backgrounds = np.array([outcome.background for outcome in ordinary])
        lights = np.array([outcome.light for outcome in ordinary])
        light = np.median(lights, axis=0)
        noise = np.median([outcome.noise for outcome in ordinary], axis=0)
        # For each channel, the backgrounds of the fields that are not dim in it.
        well_lit = [backgrounds[lit, channel] for channel, lit in enumerate((lights >= _DIM * light).T)]

        # The cells' light varies from field to field, so a steady background holds little of it.
        unsteadiness = np.array([robust_deviation(each) for each in well_lit])
        haze = unsteadiness / _LEAST_VARIATION
        # Confluent cells leave no gaps in the other channels, but nuclei always do.
        variation = max(robust_deviation(lights[:, dna]) / (light[dna] or 1), _LEAST_VARIATION)
        haze[dna] = min(unsteadiness[dna] / variation, _HAZE * light[dna])
        # The very darkest may still be under a bubble.
        low = np.array([np.quantile(each, 0.1, method="higher") for each in well_lit])
        return cls(
            objects=float(np.median([outcome.objects for outcome in ordinary])),
            diameter=float(np.median([outcome.nucleus_diameter or 1 for outcome in ordinary])),
            brightness=float(np.median([outcome.nucleus_brightness or 1 for outcome in ordinary])),
            dna=dna,
            background=np.median(backgrounds, axis=0),
            darkest_background=low - np.maximum(3 * noise, haze),
            light=light,
            noise=noise,
        )

    @property
    def is_lit(self) -> np.ndarray:
        """In which channels the cells give enough light for it to be measured."""
        return self.light > 1.5 * self.noise

    def has_light_of_cells(self, outcome: Outcome) -> bool:
        """Whether a field has half the usual light: in patches in some channel, or spread evenly in all.

        An even glow in some channels only, or a stronger one, is from a fluorescent compound.
        """
        patchy = np.greater(outcome.light, self.light / 2)
        raised = np.add(outcome.background, outcome.light) - self.background
        spread = (raised > self.light / 2) & (raised < 2 * self.light)
        return bool(self.is_lit.any() and (patchy[self.is_lit].any() or spread[self.is_lit].all()))

    def has_lost_cells(self, outcome: Outcome) -> bool:
        """Blur hides nuclei too, but leaves their light."""
        few = outcome.objects <= self.objects / 2
        return bool(few and self.is_lit.any() and not self.has_light_of_cells(outcome))

    def has_smeared_nuclei(self, outcome: Outcome) -> bool:
        """Whether its nuclei are wide and faint blurs, in which noise can pass for sharp edges."""
        is_wide = (outcome.nucleus_diameter or 0) > 2 * self.diameter
        return is_wide and (outcome.nucleus_brightness or 0) < self.brightness / 3

    def fault(self, outcome: Outcome) -> Fault | None:
        """What would pass for the loss of the cells, or of a channel's signal."""
        if len(outcome.noise) != len(self.noise):
            return None
        blank = np.flatnonzero(np.equal(outcome.noise, 0) & (self.noise > 0))
        if len(blank):
            return "no_image", f"no image: all or part of {outcome.channels[blank[0]]} is blank"
        dark = np.less(outcome.background, self.darkest_background)
        unlit = dark & np.less(outcome.light, outcome.noise)
        if unlit.any():
            channels = " and ".join(np.array(outcome.channels)[unlit])
            return "no_image", f"no image: darker than the plate's background in {channels}, as if the light was off"
        is_dim = self.is_lit.any() and np.less(outcome.light, _DIM * self.light)[self.is_lit].all()
        if dark[self.dna] and (is_dim or outcome.objects <= self.objects / 2):
            return "obscured", "darker than the plate's background, as under a bubble or a failing lamp"
        if outcome.objects <= self.objects / 10 and self.has_light_of_cells(outcome):
            return "no_nuclei", "it has the light of many cells but few nuclei, so the focus or the DNA stain failed"
        return None
