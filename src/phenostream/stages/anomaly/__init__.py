"""The anomaly stage: how unlike normal cells a cell looks, from its pixels."""

CODE = "Cells_Code_"
"""The start of the names of the features that `encode` adds."""
