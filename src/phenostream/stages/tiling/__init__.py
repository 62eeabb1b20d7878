"""Preparing a field for the other stages: its light, its tiles, and patches and crops of it."""
