"""Simulated images whose truth is known, for trying the assays and testing them."""

from phenostream.training.simulation.plates import Phenotype, simulate, simulate_field

__all__ = ["Phenotype", "simulate", "simulate_field"]
