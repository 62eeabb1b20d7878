"""Which fields of a plate are fit to be scored. Each is judged beside the plate's other fields."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from phenostream.records import Outcome, Record
from phenostream.stats.replicates import robust_deviation

LEAST_FOCUS = 0.8
"""As a share of the plate's median."""
MOST_SATURATION = 0.5
"""Clipped pixels as a share of the nuclei's area, above the plate's median."""
MOST_ARTEFACT = 0.75
"""The share of a field."""
_HAZE = 0.15
"""The largest share of the cells' light that is scattered into the background, and goes when the cells do."""
_LEAST_DARKENING = 1 / 8
"""A background that falls by a smaller share than this may only have lost the cells' glow."""


@dataclass(frozen=True)
class _Usual:
    """A plate's fields that have cells. Arrays have a value for each channel, in counts."""

    objects: float
    diameter: float
    focus: float
    least_focus: float
    clipping: float
    background: np.ndarray
    darkest_background: np.ndarray
    light: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, outcomes: list[Outcome]) -> "_Usual":
        sharpness = np.array([outcome.focus for outcome in outcomes if outcome.focus is not None] or [0.0])
        focus = float(np.median(sharpness))
        # Where sharp fields vary much, as dim or sparse ones do, only a fall well beyond that variation counts.
        least_focus = min(LEAST_FOCUS * focus, focus - 3 * float(np.quantile(sharpness, 0.75) - focus) / 0.675)
        backgrounds = np.array([outcome.background for outcome in outcomes])
        lights = np.array([outcome.light for outcome in outcomes])
        light = np.median(lights, axis=0)
        counts = np.array([outcome.objects for outcome in outcomes])
        # A field that lacks cells or light may be a failed one, so it does not say how dark a background can be.
        ordinary = (lights >= light / 2) & (counts[:, None] > np.median(counts) / 2)
        darkest = np.where(ordinary, backgrounds, np.median(backgrounds, axis=0)).min(0)
        noise = np.median([outcome.noise for outcome in outcomes], axis=0)
        # The cells' light varies from field to field, so a steady background holds little of it.
        haze = np.array([10 * robust_deviation(each) for each in backgrounds.T])
        # Confluent cells leave no gaps in the other channels, but nuclei always do.
        dna = _dna_channel(outcomes[0])
        haze[dna] = min(haze[dna], _HAZE * light[dna])
        return cls(
            objects=float(np.median(counts)),
            diameter=float(np.median([outcome.nucleus_diameter or 1 for outcome in outcomes])),
            focus=focus,
            least_focus=max(least_focus, focus / 2),
            clipping=float(np.median([_clipping(outcome) for outcome in outcomes])),
            background=np.median(backgrounds, axis=0),
            darkest_background=darkest - np.max([2 * noise, haze, _LEAST_DARKENING * darkest], axis=0),
            light=light,
            noise=noise,
        )

    @property
    def is_lit(self) -> np.ndarray:
        """In which channels the cells cover enough of a field for their light to be measured."""
        return self.light > 5 * self.noise

    def has_light_of_cells(self, outcome: Outcome) -> bool:
        """Whether a field has half the usual light: in patches in some channel, or spread evenly in all.

        An even glow in some channels only, or a stronger one, is from a fluorescent compound.
        """
        patchy = np.divide(outcome.light, self.light, where=self.is_lit, out=np.zeros(len(self.light)))
        raised = np.add(outcome.background, outcome.light) - self.background
        spread = (raised > self.light / 3) & (raised < 2 * self.light)
        return bool(self.is_lit.any() and (patchy.max() > 0.5 or spread[self.is_lit].all()))

    def has_lost_cells(self, outcome: Outcome) -> bool:
        """Blur hides nuclei too, but leaves their light."""
        few = outcome.objects <= self.objects / 2
        return bool(few and self.is_lit.any() and not self.has_light_of_cells(outcome))


def check_plate(records: list[Record]) -> list[Record]:
    """The records, each with its `qc`, and the reason where that is not `pass`."""
    records = _same_channels(records)
    with_cells = [record.outcome for record in records if record.outcome.status == "ok"]
    if not with_cells:
        return records
    usual = _Usual.of(with_cells)

    def check(record: Record) -> Record:
        outcome = record.outcome
        if outcome.status == "failed":
            return record
        fault = _failed_exposure(outcome, usual) or _poor_image(outcome, usual)
        if fault:
            return replace(record, qc=fault[0], outcome=replace(outcome, reason=fault[1]))
        return replace(record, qc="pass") if outcome.status == "ok" else record

    return list(map(check, records))


def _failed_exposure(outcome: Outcome, usual: _Usual) -> tuple[str, str] | None:
    """Faults that would pass for the loss of the cells, or of a channel's signal."""
    if len(outcome.noise) != len(usual.noise):
        return None
    blank = np.flatnonzero(np.equal(outcome.noise, 0) & (usual.noise > 0))
    if len(blank):
        return "no_image", f"no image: all or part of {outcome.channels[blank[0]]} is blank"
    # A treatment can take away the cells or their signal, but not the light of the medium.
    dark = np.less(outcome.background, usual.darkest_background)
    if dark[_dna_channel(outcome)]:
        if not outcome.objects:
            return "no_image", "no image: it is darker than the plate's background, as if the light was off"
        if outcome.objects <= usual.objects / 2:
            return "obscured", "part of it is darker than the plate's background, as under an opaque bubble"
    unlit = np.flatnonzero(dark & usual.is_lit & np.less(outcome.light, outcome.noise))
    if len(unlit):
        channel = outcome.channels[unlit[0]]
        return "no_image", f"no image: {channel} is darker than the plate's background, as if its light was off"
    if outcome.objects <= usual.objects / 10 and usual.has_light_of_cells(outcome):
        return "no_nuclei", "it has the light of many cells but few nuclei, so the focus or the DNA stain failed"
    return None


def _poor_image(outcome: Outcome, usual: _Usual) -> tuple[str, str] | None:
    if (outcome.artefact or 0) > MOST_ARTEFACT:
        return "obscured", f"lint or a bubble covers {outcome.artefact:.0%} of it"
    # Dying cells round up, out of the focal plane, so they say nothing of the focus.
    if outcome.status == "ok" and not usual.has_lost_cells(outcome):
        # Larger nuclei have gentler edges, in focus too. Blur enlarges them, but much less than it softens them.
        allowance = np.clip((outcome.nucleus_diameter or 1) / usual.diameter, 1, 2) ** 0.5
        if outcome.focus is not None and outcome.focus * allowance < usual.least_focus:
            return "out_of_focus", f"out of focus: {outcome.focus:.2f} against the plate's {usual.focus:.2f}"
        if _clipping(outcome) > usual.clipping + MOST_SATURATION:
            return "saturated", f"saturated: {outcome.saturation:.1%} of a channel's pixels are clipped"
    if outcome.artefact:
        return "artefact", f"lint or a bubble covers {outcome.artefact:.0%} of it, and the cells there are left out"
    return None


def _dna_channel(outcome: Outcome) -> int:
    return outcome.channels.index(outcome.nuclei)


def _clipping(outcome: Outcome) -> float:
    return (outcome.saturation or 0.0) / (outcome.coverage or 1.0)


def _same_channels(records: list[Record]) -> list[Record]:
    counts = Counter(record.outcome.channels for record in records if record.outcome.status == "ok")
    if len(counts) < 2:
        return records
    usual = counts.most_common(1)[0][0]
    return [
        record
        if record.outcome.status != "ok" or record.outcome.channels == usual
        else Record(
            record.source,
            Outcome(
                "failed", f"its channels are {', '.join(record.outcome.channels)}; the plate's are {', '.join(usual)}"
            ),
        )
        for record in records
    ]
