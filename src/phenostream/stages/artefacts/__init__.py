"""Lint, dust and bubbles: the parts of a field in which cells cannot be measured.

They are told from phenotypes by size and shape, never by brightness alone: an artefact runs unbroken across many
cells, and a phenotype stops at each cell's edge.
"""
