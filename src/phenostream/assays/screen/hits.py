"""From scored wells to hits: each is tested for outliers and for a shift of its population, in one family of tests."""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from phenostream.assays.screen.measures import DENSITY, in_words, is_large, least_shift
from phenostream.assays.screen.reference import FEWEST_CELLS_IN_A_WELL
from phenostream.stats.replicates import Null, benjamini_hochberg, stouffer

CONDITION = ["control", "treatment", "dose", "unit"]
OUTLIERS = "outliers"
FOLD = "fold_"
"""Before a measure's name, this gives the column of its fold change from the controls."""
NOTABLE_DENSITY = 1.5
"""The fold change, up or down, from which a well's density is taken into account."""
POPULATION_DEGREES = 20
"""More than for the outliers: a well in a heavy tail must still have changed by enough to count."""

Shares = TypeVar("Shares", float, np.ndarray)
Test = dict[str, list[int]]
"""For each plate, the rows of the wells that are replicates."""


@dataclass(frozen=True)
class Baseline:
    """What the tests need of a scored plate."""

    null: Null
    """Of a well's mean log2 score."""
    control_outliers: float
    fitted_on: tuple[str, ...] = ()
    """The negative controls that are trusted."""
    among_controls: dict[str, Null] = field(default_factory=dict)
    among_all: dict[str, Null] = field(default_factory=dict)
    """These two are of the populations' measures."""

    def shift_p_value(self, measure: str, shifts: np.ndarray, samples: np.ndarray, sign: float) -> float:
        """The one-sided p-value of replicates whose `measure` has risen (`sign` 1) or fallen (−1).

        For each well, `shifts` has its log2 fold change from the controls, and `samples` its number of cells or fields.
        Wells may stand out from the controls or from the bulk of the plate, so the lesser p-value is doubled.
        """
        controls = self.among_controls[measure]
        bulk = self.among_all[measure]
        levels = controls.mean + shifts
        p_values = []
        for null in (controls, bulk):
            signed_null = replace(null, mean=sign * null.mean)
            p_values.append(signed_null.p_value(sign * levels, samples, POPULATION_DEGREES))
        return min(1.0, 2 * min(p_values))


def has_many_outliers(fraction: Shares, lower_bound: Shares, usual: Shares) -> bool | np.ndarray:
    """Whether the fraction of outliers is at least twice the `usual`, with its confidence interval wholly above it."""
    return (fraction >= 2 * usual) & (lower_bound > usual)


def _confounding(wells: pd.DataFrame) -> np.ndarray:
    """The share of each well's cells that may look odd only for being crowded, isolated or beside an artefact."""
    relative_density = 1 - wells["cell_loss"].to_numpy()
    crowded = relative_density >= NOTABLE_DENSITY
    sparse = relative_density <= 1 / NOTABLE_DENSITY
    has_artefact = wells["artefact"].to_numpy() > 0
    return np.select([crowded, sparse | has_artefact], [0.1, 0.05])


def call_hits(wells: pd.DataFrame, baselines: dict[str, Baseline], fdr: float) -> pd.DataFrame:
    """Adds `p_value`, `q_value`, `hit`, `evidence`, `toxic` and `rank`. Replicates share their p-value and q-value.

    On a plate that has no baseline, `hit` and `toxic` are missing, not false.
    """
    tests = _Tests(wells, baselines)
    p_values, q_values, evidence = tests.phenotypes(fdr)
    hit = evidence != ""
    toxic = tests.toxicity(fdr)

    unscored = ~wells["Metadata_Plate"].isin(baselines)
    return wells.assign(
        p_value=p_values,
        q_value=q_values,
        evidence=evidence,
        rank=_rank(wells, hit, toxic),
        hit=pd.Series(hit, wells.index, "boolean").mask(unscored),
        toxic=pd.Series(toxic, wells.index, "boolean").mask(unscored),
    )


def _rank(wells: pd.DataFrame, hit: np.ndarray, toxic: np.ndarray) -> pd.Series:
    """From 1: the hits, the toxic wells, the others, then those with too few cells. In each, the strongest lead."""
    strength = np.where(toxic & ~hit, wells["cell_loss"], wells["effect"].to_numpy())
    unranked = np.isnan(strength)
    too_few_cells = (wells["cells"].to_numpy() < FEWEST_CELLS_IN_A_WELL) & ~toxic
    inactive = ~toxic & ~hit
    # The last key counts most, and false comes before true.
    order = np.lexsort((-strength, too_few_cells, unranked, inactive, ~hit))
    return pd.Series(np.argsort(order) + 1, wells.index, "Int64").mask(unranked)


class _Tests:
    """The hypothesis tests of a screen. Each array has an entry for each row of `wells`."""

    def __init__(self, wells: pd.DataFrame, baselines: dict[str, Baseline]) -> None:
        self._wells = wells
        self._baselines = baselines
        self._cells = wells["cells"].to_numpy()
        self._effect = wells["effect"].to_numpy()
        self._shifts = {
            column.removeprefix(FOLD): np.log2(wells[column].to_numpy(float))
            for column in wells
            if column.startswith(FOLD)
        }
        self._density = self._shifts.pop(DENSITY, np.full(len(wells), np.nan))
        # For each measure, the wells in which it rose by enough to count, and those in which it fell.
        self._large = {
            measure: [is_large(measure, shifts) & (sign * shifts > 0) for sign in (1, -1)]
            for measure, shifts in self._shifts.items()
        }
        self._fields = np.maximum(wells["fields"].to_numpy(), 1)
        usual = wells["Metadata_Plate"].map({name: each.control_outliers for name, each in baselines.items()})
        fraction = wells["outlier_fraction"].to_numpy()
        lower_bound = wells["outlier_low"].to_numpy()
        expected = usual.to_numpy(float) + _confounding(wells)
        self._many_outliers = has_many_outliers(fraction, lower_bound, expected) & (self._effect > 0)

    def phenotypes(self, fdr: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each well's p-value and q-value, and in words the evidence that makes it a hit."""
        is_sample = (self._wells["control"] != "negative").to_numpy()
        testable = np.isfinite(self._effect) & (self._cells >= FEWEST_CELLS_IN_A_WELL)
        tests = self._replicates(is_sample & testable)
        findings = [self._findings(test) for test in tests]
        p_of_tests = np.array([min(p_value for p_value, _ in found.values()) for found in findings])
        q_of_tests = benjamini_hochberg(p_of_tests)
        # Benjamini and Hochberg's cutoff. Every kind of evidence that passes it is listed, not only the strongest.
        largest_p = fdr * np.count_nonzero(q_of_tests <= fdr) / max(len(tests), 1)

        p_values, q_values = np.full((2, len(self._wells)), np.nan)
        evidence: list[list[str]] = [[] for _ in p_values]
        for test, found, p_value, q_value in zip(tests, findings, p_of_tests, q_of_tests, strict=True):
            replicates = _rows(test)
            p_values[replicates] = p_value
            q_values[replicates] = q_value
            for kind, (p_of_kind, rows) in found.items():
                if q_value <= fdr and p_of_kind <= largest_p:
                    for row in rows:
                        evidence[row].append(self._in_words(kind, row))
        return p_values, q_values, np.array(["; ".join(each) for each in evidence], object)

    def toxicity(self, fdr: float) -> np.ndarray:
        """Whether each well has lost most of its cells. These tests are a family of their own."""
        places = zip(self._wells["Metadata_Plate"], self._wells["Metadata_Well"], strict=True)
        trusted = {(plate, well) for plate, baseline in self._baselines.items() for well in baseline.fitted_on}
        is_tested = [place not in trusted for place in places]
        tests = self._replicates(np.isfinite(self._density) & is_tested)
        depleted = self._density <= -least_shift(DENSITY)
        p_values = [self._shift_p_value(test, depleted, DENSITY, self._density, self._fields) for test in tests]
        significant = np.zeros(len(depleted), bool)
        for test, q_value in zip(tests, benjamini_hochberg(np.array(p_values)), strict=True):
            significant[_rows(test)] = q_value <= fdr
        return significant & depleted

    def _replicates(self, tested: np.ndarray) -> list[Test]:
        """The `tested` wells, grouped by condition. A negative control, or a well with no treatment, stands alone."""
        tests: dict[Hashable, Test] = defaultdict(lambda: defaultdict(list))
        conditions = self._wells[["Metadata_Plate", *CONDITION]].fillna({"dose": -1.0}).itertuples(index=False)
        for row, (plate, control, treatment, dose, unit) in enumerate(conditions):
            if tested[row]:
                alone = control == "negative" or not (treatment or control)
                key = row if alone else (control, treatment, dose, unit)
                tests[key][plate].append(row)
        return list(tests.values())

    def _findings(self, test: Test) -> dict[str, tuple[float, np.ndarray]]:
        """For each kind of evidence: its p-value, and the rows in which it is large enough to matter.

        The p-values are Bonferroni's: half of the error goes to the outliers, and the measures share the other half.
        """
        rows = _rows(test)
        by_plate = [
            replace(self._baselines[plate].null, mean=0.0).p_value(self._effect[on_plate], self._cells[on_plate])
            for plate, on_plate in test.items()
        ]
        p_of_outliers = min(1.0, 2 * _combined(test, by_plate))
        found = {OUTLIERS: (p_of_outliers, rows[self._many_outliers[rows]])}
        for measure, both_ways in self._large.items():
            for large in both_ways:
                if not large[rows].any():
                    continue
                p_value = self._shift_p_value(test, large, measure, self._shifts[measure], self._cells)
                p_value *= 4 * len(self._shifts)  # Two directions for each measure, within half of the error.
                if measure not in found or p_value < found[measure][0]:
                    found[measure] = p_value, rows[large[rows]]
        return found

    def _shift_p_value(
        self, test: Test, large: np.ndarray, measure: str, shifts: np.ndarray, samples: np.ndarray
    ) -> float:
        """One-sided, towards the rows that `large` marks; 1 if the test has none.

        Where only some replicates are marked, they are also tested alone, paying for every way of choosing as many.
        """
        rows = _rows(test)
        if not large[rows].any():
            return 1.0
        first_large = rows[large[rows]][0]
        sign = np.sign(shifts[first_large])

        def among(chosen: np.ndarray) -> float:
            subset: Test = {}
            by_plate = []
            for plate, on_plate in test.items():
                kept = [row for row in on_plate if chosen[row]]
                if kept:
                    subset[plate] = kept
                    by_plate.append(self._baselines[plate].shift_p_value(measure, shifts[kept], samples[kept], sign))
            return _combined(subset, by_plate)

        if large[rows].all():
            return among(large)
        choices = math.comb(len(rows), int(large[rows].sum()))
        choices = min(choices, 10**300)  # It must fit in a float.
        return min(1.0, 2 * among(np.isfinite(shifts)), 2 * choices * among(large))

    def _in_words(self, kind: str, row: int) -> str:
        if kind == OUTLIERS:
            return f"{OUTLIERS} {self._wells['outlier_fraction'].iloc[row]:.0%}"
        return f"{in_words(kind)} {2 ** self._shifts[kind][row]:.2g}x"


def _rows(test: Test) -> np.ndarray:
    return np.concatenate(list(test.values()))


def _combined(test: Test, p_values: list[float]) -> float:
    """One p-value from those of the test's plates, by Stouffer's method. A plate with more wells counts for more."""
    weights = np.sqrt([len(rows) for rows in test.values()])
    return stouffer(np.array(p_values), weights)
