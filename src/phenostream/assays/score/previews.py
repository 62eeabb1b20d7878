"""What the report of `score` shows besides its tables."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from phenostream.assays.score.comparisons import Scores
from phenostream.data.field_result import FieldResult
from phenostream.data.results import Preview
from phenostream.files.sheets.samples import Sample
from phenostream.report import cell_pictures, overlays
from phenostream.stages.anomaly.model import CellModel

SHARES = np.linspace(0, 1, 51)
_MOST_DISTRIBUTIONS = 12


def outlier_preview(model: CellModel, field: str, result: FieldResult, rank: int) -> Preview:
    """A field's `rank`th outlier, its reconstruction if any, its nearest normal cell, and their difference."""
    previews = result.previews
    cell = previews["crops"][rank].astype(np.float32)
    reconstruction = [previews["reconstructions"][rank].astype(np.float32)] if model.draws else []
    others = [*reconstruction, *model.nearest(previews["embeddings"][[rank]])]
    strip = np.hstack([*map(cell_pictures.picture, [cell, *others]), cell_pictures.difference(cell, others[0])])
    row = previews["rows"][rank]
    caption = f"{field}, object {row + 1}" if len(result.objects) > 1 else field
    title = f"{result.objects['score'][row]:.3g}"
    return Preview("outlier", overlays.jpeg(strip), title, caption, {"is_reconstructed": model.draws})


def distribution_previews(samples: Mapping[Sample, Scores], normal: np.ndarray) -> Iterator[Preview]:
    """The log2 scores at the quantiles `SHARES`: of some conditions from the strangest down, and of normal cells."""
    pooled: dict[str, Scores] = defaultdict(list)
    for sample, images in samples.items():
        pooled[sample.condition or sample.name] += images
    scores = {name: np.concatenate(images) for name, images in pooled.items() if images}
    names = sorted(scores, key=lambda name: np.median(scores[name]))
    step = 1 + len(names) // _MOST_DISTRIBUTIONS
    for name in names[::-step]:
        yield _distribution("distribution", name, scores[name])
    yield _distribution("normal distribution", "held-out normal cells", normal)


def _distribution(group: str, name: str, scores: np.ndarray) -> Preview:
    return Preview(group, title=name, details={"log2_scores": np.log2(np.quantile(scores, SHARES)).round(4).tolist()})
