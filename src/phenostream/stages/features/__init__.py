"""Measurements of each nucleus and the ring around it, under CellProfiler's names."""

from phenostream.stages.features.cells import measure_cells, ring_width

__all__ = ["measure_cells", "ring_width"]
