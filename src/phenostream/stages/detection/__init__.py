"""The second stage: find a field's objects and measure them."""

from phenostream.stages.detection.stage import Cells, Segmenter, detect_cells

__all__ = ["Cells", "Segmenter", "detect_cells"]
