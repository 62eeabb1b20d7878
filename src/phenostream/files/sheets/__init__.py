"""Plate maps and sample sheets."""
