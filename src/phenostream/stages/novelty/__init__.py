"""Learning what control cells' features are like, and saying how far any cell is from that."""

from phenostream.stages.novelty.scorer import Scorer, fit_scorer

__all__ = ["Scorer", "fit_scorer"]
