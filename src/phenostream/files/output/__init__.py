"""Replacing a folder's results, whole or not at all."""
