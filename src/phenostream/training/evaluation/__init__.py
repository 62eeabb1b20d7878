"""Comparing what a detector finds with what was labelled."""
