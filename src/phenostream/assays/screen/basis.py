"""What a plate is scored against: its own trustworthy controls, a saved reference, or nothing."""

from dataclasses import dataclass, field, replace

import numpy as np

from phenostream.assays.runs import Load
from phenostream.assays.screen import reference as normal
from phenostream.assays.screen.controls import unlike_in_density, unlike_in_phenotype
from phenostream.assays.screen.measures import DENSITY, DNA, rescaled
from phenostream.assays.screen.plate import Plate
from phenostream.assays.screen.population import Populations
from phenostream.assays.screen.profiles import profile_names, profiles
from phenostream.assays.screen.reference import Reference
from phenostream.assays.screen.settings import ScreenSettings
from phenostream.data.field_result import FieldResult
from phenostream.stats.proportions import wilson
from phenostream.stats.replicates import Null


@dataclass(frozen=True)
class ScoringBasis:
    populations: Populations
    reference: Reference | None = None
    source: str = "none"
    """`controls`, `reference`, or `none`."""
    notes: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    """Of the features that are scored."""
    controls: dict[str, np.ndarray] = field(default_factory=dict)
    """The cells of the controls that are trusted, as they are scored."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The other negative controls that were imaged well, each with the reason."""
    wrong_share: float = 0.0
    """Of the controls, those whose cells are unlike the rest."""
    usual_stain: float | None = None
    """The level to which each well's DNA stain is evened out."""
    stain_scale: float = 1.0
    """What then brings the plate's DNA stain to a saved reference's."""

    @property
    def note(self) -> str:
        return "; ".join(self.notes)

    def profiles(self, well: str, result: FieldResult) -> np.ndarray:
        """A field's (cell, feature) as they are scored: with the well's position and DNA staining evened out."""
        nuclei = result.outcome.nuclei
        gains = self.populations.gains(well, nuclei, self.usual_stain)
        gains[nuclei] = gains.get(nuclei, 1.0) * self.stain_scale
        return rescaled(profiles(result.objects), profile_names(result.objects), gains)

    def refused(self, reason: str) -> "ScoringBasis":
        return replace(self, reference=None, source="none", controls={}, notes=(f"not scored: {reason}", *self.notes))


def choose_basis(plate: Plate, load: Load, settings: ScreenSettings, saved: Reference | None) -> ScoringBasis:
    """The saved reference if the plate's controls bear it out, and otherwise a fit on those controls."""
    basis = _with_trusted_controls(plate, load)
    if not any(map(plate.cells, plate.wells)):
        return ScoringBasis(basis.populations).refused("no cells were found")
    if basis.wrong_share >= 0.5:
        # There is no telling which of them are the wrong ones.
        return ScoringBasis(basis.populations).refused("its negative controls disagree, and no majority is alike")
    if saved:
        basis = _against_saved(basis, plate, saved)
        if basis.reference:
            return basis
    controls = basis.controls
    if not normal.enough(controls):
        return basis.refused(
            f"it needs {normal.FEWEST_WELLS} negative control wells that pass QC and agree, with {normal.FEWEST_CELLS} "
            f"cells between them, and has {len(controls)} with {sum(map(len, controls.values()))}"
        )
    own = normal.fit_reference(
        basis.names,
        controls,
        settings,
        _cells_per_field(plate, controls),
        basis.populations.nulls(list(controls)),
    )
    return replace(basis, reference=own, source="controls")


def _with_trusted_controls(plate: Plate, load: Load) -> ScoringBasis:
    populations, wells = Populations.of(plate), plate.usable_controls
    scorable = [record for well in (*wells, *plate.wells) for record in plate.scorable(well)]
    names = profile_names(load(scorable[0].key).objects) if scorable else ()
    stain = float(populations.levels.loc[wells, DNA].median()) if wells and DNA in populations.levels else None
    basis = ScoringBasis(populations, names=names, usual_stain=stain)
    controls = {}
    for well in wells:
        fields = (load(record.key) for record in plate.scorable(well))
        cells = np.concatenate([basis.profiles(well, result)[result.objects.is_usable] for result in fields])
        controls[well] = normal.thin(cells, len(wells))

    left_out = {
        name: f"{plate.cells(name)} cells"
        for name, well in plate.wells.items()
        if well.control == "negative" and name not in wells and plate.fields_seen(name)
    }
    wrong: dict[str, str] = {}
    if len(controls) >= normal.FEWEST_WELLS:
        left_out |= unlike_in_density(populations, wells)
    controls = {well: cells for well, cells in controls.items() if well not in left_out}
    if len(controls) >= normal.FEWEST_WELLS:
        wrong = unlike_in_phenotype(populations, names, controls)
    left_out |= wrong
    listed = ", ".join(f"{well} ({left_out[well]})" for well in plate.wells if well in left_out)
    return replace(
        basis,
        controls={well: cells for well, cells in controls.items() if well not in wrong},
        left_out=left_out,
        wrong_share=len(wrong) / max(len(controls), 1),
        notes=(f"negative controls left out: {listed}",) if left_out else (),
    )


def _cells_per_field(plate: Plate, controls: dict[str, np.ndarray]) -> float:
    return float(np.median([plate.cells(well) / plate.fields_seen(well) for well in controls]))


def _against_saved(basis: ScoringBasis, plate: Plate, saved: Reference) -> ScoringBasis:
    """With the saved reference as it applies to this plate, or without it and with a note of why it does not."""

    def noting(*notes: str) -> ScoringBasis:
        return replace(basis, notes=(*basis.notes, *notes))

    if basis.names != saved.scorer.names:
        return noting("its channels or --features are not the reference's, so only its own controls count")
    saved_stain = saved.population[DNA].mean if DNA in saved.population else None
    if not basis.controls:
        notes = ["it has no usable negative controls, so drift from the reference could not be checked"]
        if not saved.population:
            notes.append("this reference cannot test populations or toxicity; screen its plate again to renew it")
        return replace(noting(*notes), reference=saved, source="reference", usual_stain=saved_stain)

    controls = basis.controls
    scale = 1.0 if saved_stain is None or basis.usual_stain is None else 2 ** (saved_stain - basis.usual_stain)
    scores = [saved.scorer.score(rescaled(cells, basis.names, {plate.nuclei: scale})) for cells in controls.values()]
    outliers = sum(int((each > saved.cutoff).sum()) for each in scores)
    cells = sum(map(len, scores))
    if wilson(outliers, cells)[0] > 2 * saved.control_outliers:
        drift = f"its controls have drifted from the reference ({outliers / cells:.0%} of their cells are outliers)"
        return noting(f"{drift}, so only they count")

    # Wells must stand out from the reference's controls and from this plate's.
    level = float(np.mean([np.log2(each).mean() for each in scores]))
    spread = normal.fit_null(scores).between if len(scores) > 1 else 0.0
    null = replace(saved.null, mean=max(saved.null.mean, level), between=max(saved.null.between, spread))
    population = _population_nulls(basis, saved)
    cells_per_field = _cells_per_field(plate, controls)
    if len(controls) < normal.FEWEST_WELLS and DENSITY in population:
        cells_per_field = 2 ** population[DENSITY].mean
    applied = replace(saved, null=null, population=population, cells_per_field=cells_per_field)
    return replace(basis, reference=applied, source="reference", stain_scale=scale)


def _population_nulls(basis: ScoringBasis, saved: Reference) -> dict[str, Null]:
    """One or two controls may be wrong, so the reference and the bulk of the plate can outvote them."""
    wells, levels = list(basis.controls), basis.populations.levels
    if len(wells) >= normal.FEWEST_WELLS:
        return basis.populations.nulls(wells)
    return {
        measure: replace(
            null, mean=float(np.median([null.mean, levels.loc[wells, measure].mean(), levels[measure].median()]))
        )
        for measure, null in saved.population.items()
        if measure in levels
    }
