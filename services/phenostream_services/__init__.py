"""Phenostream as services: the `phenostream-serve` command."""
