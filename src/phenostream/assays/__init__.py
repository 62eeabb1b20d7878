"""Assays: a route through the stages for each field, then one summary of the run."""
