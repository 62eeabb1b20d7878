"""Which fields of a plate are fit to be scored. Each is judged beside the plate's other fields."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from phenostream.assays.screen.exposure import Exposure, Fault
from phenostream.data.records import Outcome, Record

LEAST_FOCUS = 0.8
"""As a share of the plate's median."""
MOST_SATURATION = 0.5
"""Clipped pixels as a share of the nuclei's area, above the plate's median."""
MOST_ARTEFACT = 0.75
"""The share of a field."""


@dataclass(frozen=True)
class _Usual:
    """A plate's ordinary fields."""

    exposure: Exposure
    focus: float
    least_focus: float
    clipping: float

    @classmethod
    def of(cls, with_cells: list[Outcome]) -> "_Usual":
        # Most of a plate may be dying, so the fullest fields say what is ordinary.
        full = np.quantile([outcome.objects for outcome in with_cells], 0.9, method="lower")
        outcomes = [outcome for outcome in with_cells if outcome.objects >= full / 3]
        sharpness = np.array([outcome.focus for outcome in outcomes if outcome.focus is not None] or [0.0])
        focus = float(np.median(sharpness))
        # Where sharp fields vary much, as dim or sparse ones do, only a fall well beyond that variation counts.
        least_focus = min(LEAST_FOCUS * focus, focus - 3 * float(np.quantile(sharpness, 0.75) - focus) / 0.675)
        return cls(
            exposure=Exposure.of(outcomes),
            focus=focus,
            least_focus=max(least_focus, focus / 2),
            clipping=float(np.median([_clipping(outcome) for outcome in outcomes])),
        )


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
        fault = usual.exposure.fault(outcome) or _poor_image(outcome, usual)
        if fault:
            return replace(record, qc=fault[0], outcome=replace(outcome, reason=fault[1]))
        return replace(record, qc="pass") if outcome.status == "ok" else record

    return list(map(check, records))


def _poor_image(outcome: Outcome, usual: _Usual) -> Fault | None:
    if (outcome.artefact or 0) > MOST_ARTEFACT:
        return "obscured", f"lint or a bubble covers {outcome.artefact:.0%} of it"
    # Dying cells round up, out of the focal plane, so they say nothing of the focus.
    if outcome.status == "ok" and not usual.exposure.has_lost_cells(outcome):
        # Larger nuclei have gentler edges, in focus too. Blur enlarges them, but much less than it softens them.
        allowance = np.clip((outcome.nucleus_diameter or 1) / usual.exposure.diameter, 1, 2) ** 0.5
        if outcome.focus is not None and outcome.focus * allowance < usual.least_focus:
            return "out_of_focus", f"out of focus: {outcome.focus:.2f} against the plate's {usual.focus:.2f}"
        if usual.exposure.has_smeared_nuclei(outcome):
            return "out_of_focus", "out of focus: its nuclei are wide, faint blurs"
        if _clipping(outcome) > usual.clipping + MOST_SATURATION:
            return "saturated", f"saturated: {outcome.saturation:.1%} of a channel's pixels are clipped"
    if outcome.artefact:
        return "artefact", f"lint or a bubble covers {outcome.artefact:.0%} of it, and the cells there are left out"
    return None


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
