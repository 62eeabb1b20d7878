"""The novelty stage: learn what control cells look like, and say how far any cell is from that."""

from phenostream.novelty.scorer import Scorer, fit_scorer

__all__ = ["Scorer", "fit_scorer"]
