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
        """One-sided. Wells may stand out from the controls, or from the bulk of the plate, and pay for both tries."""
        controls, bulk = self.among_controls[measure], self.among_all[measure]
        levels = controls.mean + shifts
        p_values = [
            replace(null, mean=sign * null.mean).p_value(sign * levels, samples, POPULATION_DEGREES)
            for null in (controls, bulk)
        ]
        return min(1.0, 2 * min(p_values))


def has_many_outliers(fraction: Shares, lower_bound: Shares, usual: Shares) -> bool | np.ndarray:
    return (fraction >= 2 * usual) & (lower_bound > usual)


def _confounding(wells: pd.DataFrame) -> np.ndarray:
    """The share of each well's cells that may look odd only for being crowded, isolated or beside an artefact."""
    as_imaged = 1 - wells["cell_loss"].to_numpy()
    crowded, sparse = as_imaged >= NOTABLE_DENSITY, as_imaged <= 1 / NOTABLE_DENSITY
    return np.select([crowded, sparse | (wells["artefact"].to_numpy() > 0)], [0.1, 0.05])


def call_hits(wells: pd.DataFrame, baselines: dict[str, Baseline], fdr: float) -> pd.DataFrame:
    """Adds `p_value`, `q_value`, `hit`, `evidence`, `toxic` and `rank`. Replicates share their p-value and q-value.

    On a plate that has no baseline, `hit` and `toxic` are missing, not false.
    """
    tests = _Tests(wells, baselines)
    p_values, q_values, evidence = tests.phenotypes(fdr)
    hit, toxic = evidence != "", tests.toxicity(fdr)

    effect = wells["effect"].to_numpy()
    strength = np.where(toxic & ~hit, wells["cell_loss"], effect)
    too_few = wells["cells"].to_numpy() < FEWEST_CELLS_IN_A_WELL
    order = np.lexsort((-strength, too_few & ~toxic, np.isnan(strength), ~toxic & ~hit, ~hit))
    rank = pd.Series(np.argsort(order) + 1, wells.index, "Int64").mask(np.isnan(strength))

    unscored = ~wells["Metadata_Plate"].isin(baselines)
    calls = {
        name: pd.Series(each, wells.index, "boolean").mask(unscored) for name, each in (("hit", hit), ("toxic", toxic))
    }
    return wells.assign(p_value=p_values, q_value=q_values, evidence=evidence, rank=rank, **calls)


class _Tests:
    def __init__(self, wells: pd.DataFrame, baselines: dict[str, Baseline]) -> None:
        self._wells, self._baselines = wells, baselines
        self._cells, self._effect = wells["cells"].to_numpy(), wells["effect"].to_numpy()
        self._shifts = {
            column.removeprefix(FOLD): np.log2(wells[column].to_numpy(float))
            for column in wells
            if column.startswith(FOLD)
        }
        self._density = self._shifts.pop(DENSITY, np.full(len(wells), np.nan))
        self._large = {
            measure: [is_large(measure, shifts) & (sign * shifts > 0) for sign in (1, -1)]
            for measure, shifts in self._shifts.items()
        }
        self._fields = np.maximum(wells["fields"].to_numpy(), 1)
        usual = wells["Metadata_Plate"].map({name: each.control_outliers for name, each in baselines.items()})
        fraction, lower_bound = wells["outlier_fraction"].to_numpy(), wells["outlier_low"].to_numpy()
        expected = usual.to_numpy(float) + _confounding(wells)
        self._many_outliers = has_many_outliers(fraction, lower_bound, expected) & (self._effect > 0)

    def phenotypes(self, fdr: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each well's p-value and q-value, and in words the evidence that makes it a hit."""
        is_sample = (self._wells["control"] != "negative").to_numpy()
        tests = self._replicates(is_sample & np.isfinite(self._effect) & (self._cells >= FEWEST_CELLS_IN_A_WELL))
        findings = [self._findings(test) for test in tests]
        p_of_tests = np.array([min(p_value for p_value, _ in found.values()) for found in findings])
        q_of_tests = benjamini_hochberg(p_of_tests)
        largest_p = fdr * np.count_nonzero(q_of_tests <= fdr) / max(len(tests), 1)

        p_values, q_values = np.full((2, len(self._wells)), np.nan)
        evidence: list[list[str]] = [[] for _ in p_values]
        for test, found, p_value, q_value in zip(tests, findings, p_of_tests, q_of_tests, strict=True):
            p_values[_rows(test)], q_values[_rows(test)] = p_value, q_value
            for kind, (p_of_kind, rows) in found.items():
                for row in rows if q_value <= fdr and p_of_kind <= largest_p else ():
                    evidence[row].append(self._in_words(kind, row))
        return p_values, q_values, np.array(["; ".join(each) for each in evidence], object)

    def toxicity(self, fdr: float) -> np.ndarray:
        """Whether each well has lost most of its cells. These tests are a family of their own."""
        places = zip(self._wells["Metadata_Plate"], self._wells["Metadata_Well"], strict=True)
        trusted = {(plate, well) for plate, baseline in self._baselines.items() for well in baseline.fitted_on}
        tests = self._replicates(np.isfinite(self._density) & [place not in trusted for place in places])
        depleted = self._density <= -least_shift(DENSITY)
        p_values = [self._shift_p_value(test, depleted, DENSITY, self._density, self._fields) for test in tests]
        significant = np.zeros(len(depleted), bool)
        for test, q_value in zip(tests, benjamini_hochberg(np.array(p_values)), strict=True):
            significant[_rows(test)] = q_value <= fdr
        return significant & depleted

    def _replicates(self, tested: np.ndarray) -> list[Test]:
        tests: dict[Hashable, Test] = defaultdict(lambda: defaultdict(list))
        conditions = self._wells[["Metadata_Plate", *CONDITION]].fillna({"dose": -1.0}).itertuples(index=False)
        for row, (plate, control, treatment, dose, unit) in enumerate(conditions):
            if tested[row]:
                alone = control == "negative" or not (treatment or control)
                tests[row if alone else (control, treatment, dose, unit)][plate].append(row)
        return list(tests.values())

    def _findings(self, test: Test) -> dict[str, tuple[float, np.ndarray]]:
        """For each kind of evidence: its p-value, and the rows in which it is large enough to matter.

        The p-values are Bonferroni's: half of the error goes to the outliers, and the measures share the other half.
        """
        rows = _rows(test)
        by_plate = [
            replace(self._baselines[plate].null, mean=0.0).p_value(self._effect[some], self._cells[some])
            for plate, some in test.items()
        ]
        found = {OUTLIERS: (min(1.0, 2 * _combined(test, by_plate)), rows[self._many_outliers[rows]])}
        for measure, both_ways in self._large.items():
            for large in both_ways:
                if large[rows].any():
                    p_value = self._shift_p_value(test, large, measure, self._shifts[measure], self._cells)
                    p_value *= 4 * len(self._shifts)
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
        sign = np.sign(shifts[rows[large[rows]][0]])

        def among(chosen: np.ndarray) -> float:
            wells = {plate: [row for row in some if chosen[row]] for plate, some in test.items()}
            wells = {plate: some for plate, some in wells.items() if some}
            by_plate = [
                self._baselines[plate].shift_p_value(measure, shifts[some], samples[some], sign)
                for plate, some in wells.items()
            ]
            return _combined(wells, by_plate)

        if large[rows].all():
            return among(large)
        choices = min(math.comb(len(rows), int(large[rows].sum())), 10**300)
        return min(1.0, 2 * among(np.isfinite(shifts)), 2 * choices * among(large))

    def _in_words(self, kind: str, row: int) -> str:
        if kind == OUTLIERS:
            return f"{OUTLIERS} {self._wells['outlier_fraction'].iloc[row]:.0%}"
        return f"{in_words(kind)} {2 ** self._shifts[kind][row]:.2g}x"


def _rows(test: Test) -> np.ndarray:
    return np.concatenate(list(test.values()))


def _combined(test: Test, p_values: list[float]) -> float:
    return stouffer(np.array(p_values), np.sqrt([len(rows) for rows in test.values()]))
