"""Hit calling on messy plates and on plates with nothing to find, for docs/figures.md.

The wells are real, in several orientations. The faults and the population shifts are simulated.
"""

import itertools
from collections import Counter
from functools import cache

import numpy as np
from measure import DATA, need_data
from PIL import Image

import faults
from phenostream.data.wells import position
from phenostream.training.simulation import Phenotype, simulate_field
from plates import by_column, measured, screen_layout

UNTREATED = [row + column for column in ("01", "02") for row in "ABCD"]
INACTIVE = [row + column for column in ("03", "04") for row in "ABCD"]
"""The two lowest doses, which are no hits on the real plate."""


def pixels(well, turn=0):
    files = (next((DATA / "plate" / "images").glob(f"Channel{n}-*-{well[0]}-{well[1:]}.png")) for n in (2, 1))
    planes = np.rot90(np.stack([np.asarray(Image.open(file), np.float32) for file in files]), turn, (1, 2))
    return np.ascontiguousarray(planes[:, ::-1] if turn > 3 else planes)


ACTIVE = {
    "translocation": lambda p: pixels("C07"),
    "translocation in 30% of cells": lambda p: faults.spliced(p, pixels("B11"), 0.3),
    "GFP at a fifth": lambda p: faults.brightened(p, 1, 0.2),
    "GFP at five times": lambda p: faults.brightened(p, 1, 5),
    "twice the area": lambda p: faults.resized(p, 2),
    "half the area": lambda p: faults.resized(p, 0.5),
}
TOXIC = {"few cells": lambda p: faults.cleared(p, 0.08, 0.5), "no cells": lambda p: faults.cleared(p, 0, 0.5)}
FAULTY = {
    "bright fibre": lambda p: faults.with_fibre(p, 1500, glow=0.6),
    "faint fibre": lambda p: faults.with_fibre(p, 60, seed=1),
    "bubble": lambda p: faults.with_bubble(p, 160),
    "bubble with a rim": lambda p: faults.with_bubble(p, 120, 0.6, 0, rim=150),
    "far out of focus": lambda p: faults.blurred(p, 25),
    "blank frame": lambda p: p * 0,
}
SPOILT_CONTROLS = [
    lambda p: pixels("A12"),
    lambda p: faults.spliced(p, pixels("D12"), 0.25),
    lambda p: faults.brightened(p, 1, 0.2),
]
LIGHT = {
    "even": lambda row, column: 1,
    "60% brighter to the right": lambda row, column: 1 + 0.6 * column / 6,
    "40% dimmer at the bottom": lambda row, column: 1 - 0.4 * row / 7,
    "40% brighter at the edge": lambda row, column: 1.4 if row in (0, 7) or column == 0 else 1,
}


def messy_plate(rng, light):
    """Of nine controls three are wrong. Returns the wells, the description, and which controls are wrong."""

    def inactive():
        return pixels(rng.choice(INACTIVE), rng.integers(8))

    chosen = rng.permutation(UNTREATED)
    controls = [(False, pixels(well)) for well in chosen[:6]]
    controls += [(True, spoil(pixels(chosen[6 + index % 2]))) for index, spoil in enumerate(SPOILT_CONTROLS)]
    controls = [controls[index] for index in rng.permutation(len(controls))]
    samples = [(name, change(inactive())) for name, change in (ACTIVE | TOXIC | FAULTY).items()]
    samples += [(f"inactive {index}", inactive()) for index in range(33)]
    layout = by_column([each for _, each in controls], [samples[index] for index in rng.permutation(len(samples))])
    lit = {
        well: (*entry[:3], measured(faults.brightened(entry[3], light(*position(well)))))
        for well, entry in layout.items()
    }
    return *screen_layout(lit), {well for well, (wrong, _) in zip(layout, controls, strict=False) if wrong}


def messy_plates():
    rng, totals = np.random.default_rng(0), Counter()
    for name, light in [*LIGHT.items()] * 2:
        wells, plate, wrong = messy_plate(rng, light)
        active, toxic = (wells["treatment"].isin(kinds) for kinds in (ACTIVE, TOXIC))
        others = (wells["control"] == "") & ~active & ~toxic
        counts = {
            "active": active.sum(),
            "active found": wells["hit"][active].sum(),
            "toxic": toxic.sum(),
            "toxic found": wells["toxic"][toxic].sum(),
            "inactive": others.sum(),
            "false hits": wells["hit"][others].sum(),
            "falsely toxic": wells["toxic"][others].sum(),
            "wrong controls": len(wrong),
            "named": len(wrong & set(plate["left_out_controls"])),
            "falsely named": len(set(plate["left_out_controls"]) - wrong),
        }
        errors = wells.loc[(wells["hit"].fillna(False) != active) & ~toxic, ["treatment", "evidence"]].to_numpy()
        print(f"{name}: corrected {plate['corrected']}; errors {errors.tolist()}", flush=True)
        totals.update({what: int(count) for what, count in counts.items()})
    print(dict(totals))


def alike(title, plates):
    """Each plate is (controls, samples)."""
    outcomes = []
    for controls, samples in plates:
        wells, plate = screen_layout(by_column(controls, [("", each) for each in samples]))
        outcomes.append(
            [
                (wells["q_value"] <= 0.05).any(),
                (wells["hit"] | wells["toxic"]).any(),
                wells["left_out"].any(),
                plate["scored_against"] == "none",
            ]
        )
    print(
        "{}: of {} plates, {} with any q <= 0.05, {} with a hit or a toxic well, {} with a control left out, "
        "{} not scored".format(title, len(outcomes), *np.sum(outcomes, 0)),
        flush=True,
    )


def alike_plates():
    real = cache(lambda well: measured(pixels(well)))
    splits = ((four, set(UNTREATED) - set(four)) for four in itertools.combinations(UNTREATED, 4))
    alike("real untreated wells", (([*map(real, four)], [*map(real, sorted(rest))]) for four, rest in splits))
    rng = np.random.default_rng(1)
    for diameter, controls in ((11, 3), (16, 8), (23, 32)):
        pool = [measured(simulate_field(rng, Phenotype(), 20 * diameter, diameter)[0]) for _ in range(400)]
        drawn = ([pool[index] for index in rng.permutation(len(pool))[:96]] for _ in range(60))
        alike(f"96 simulated wells, {controls} controls", ((each[:controls], each[controls:]) for each in drawn))


if __name__ == "__main__":
    need_data()
    messy_plates()
    alike_plates()
