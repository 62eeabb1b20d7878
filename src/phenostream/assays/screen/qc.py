"""Which fields of a plate are fit to be scored. Each is judged beside the plate's other fields."""

from collections import Counter
from dataclasses import replace

import numpy as np

from phenostream.records import Outcome, Record

LEAST_FOCUS = 0.8
"""As a share of the plate's median."""
MOST_SATURATION = 0.5
"""Clipped pixels as a share of the nuclei's area, above the plate's median."""


def check_plate(records: list[Record]) -> list[Record]:
    records = _same_channels(records)
    judged = [record.outcome for record in records if record.outcome.status == "ok"]
    sharpness = np.array([outcome.focus for outcome in judged if outcome.focus is not None] or [0.0])
    focus = float(np.median(sharpness))
    # Where sharp fields vary much, as dim or sparse ones do, only a fall well beyond that variation counts.
    least_focus = min(LEAST_FOCUS * focus, focus - 3 * float(np.quantile(sharpness, 0.75) - focus) / 0.675)
    clipping = float(np.median([_clipping(outcome) for outcome in judged])) if judged else 0.0

    def check(record: Record) -> Record:
        outcome = record.outcome
        if outcome.status != "ok":
            return record
        if outcome.focus is not None and outcome.focus < max(least_focus, focus / 2):
            qc, reason = "out_of_focus", f"out of focus: {outcome.focus:.2f} against the plate's {focus:.2f}"
        elif _clipping(outcome) > clipping + MOST_SATURATION:
            qc, reason = "saturated", f"saturated: {outcome.saturation:.1%} of a channel's pixels are clipped"
        else:
            qc, reason = "pass", ""
        return replace(record, qc=qc, outcome=replace(outcome, reason=reason))

    return list(map(check, records))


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
