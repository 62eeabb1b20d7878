"""Judging a model on labelled images, and looking into a generative model."""
