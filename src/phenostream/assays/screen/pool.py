"""The reference that a run saves: its one plate's, or a fit on the trusted controls of all plates like the first."""

import numpy as np
import pandas as pd

from phenostream.assays.screen import reference as normal
from phenostream.assays.screen.basis import ScoringBasis
from phenostream.assays.screen.measures import DNA, rescaled
from phenostream.assays.screen.population import Populations
from phenostream.assays.screen.reference import Reference
from phenostream.assays.screen.scoring import ScoredPlate
from phenostream.assays.screen.settings import ScreenSettings


class ControlPool:
    def __init__(self, wells: int) -> None:
        """`wells` is how many controls there will be, at most."""
        self._wells = wells
        self._first: ScoringBasis | None = None
        self._controls: dict[str, np.ndarray] = {}
        self._levels: list[pd.DataFrame] = []
        self._samples: list[pd.DataFrame] = []
        self._densities: list[float] = []

    def add(self, scored: ScoredPlate) -> None:
        plate, basis = scored.plate, scored.basis
        if not basis.reference or not basis.controls:
            return
        self._first = self._first or basis
        if basis.names != self._first.names:
            return
        # Every plate's DNA stain is brought to the first one's.
        shift = (self._first.usual_stain or 0) - (basis.usual_stain or 0)
        wells = list(basis.controls)
        for well, cells in basis.controls.items():
            some = normal.thin(cells, self._wells)
            self._controls[f"{plate.name}/{well}"] = rescaled(some, basis.names, {plate.nuclei: 2**shift})
        levels = basis.populations.levels.loc[wells]
        self._levels.append(levels.assign(**{DNA: levels[DNA] + shift}))
        self._samples.append(basis.populations.samples.loc[wells])
        self._densities.append(basis.reference.cells_per_field)

    def reference(self, settings: ScreenSettings) -> Reference | None:
        """None if there were too few controls."""
        first = self._first
        if first and len(self._densities) == 1 and first.source == "controls":
            return first.reference
        if not first or not normal.enough(self._controls):
            return None
        wells = list(self._controls)
        levels, samples = (pd.concat(tables).set_axis(wells) for tables in (self._levels, self._samples))
        population = Populations(levels, samples, first.populations.variances, {}).nulls(wells)
        density = float(np.median(self._densities))
        return normal.fit_reference(first.names, self._controls, settings, density, population)
