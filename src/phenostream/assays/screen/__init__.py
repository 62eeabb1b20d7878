"""The `screen` assay: cells that differ from their plate's negative controls, and wells ranked by them."""
