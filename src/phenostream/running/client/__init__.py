"""Talking to a Phenostream server."""
