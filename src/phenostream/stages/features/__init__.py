"""Measurements of each nucleus and the ring around it, under CellProfiler's names."""
