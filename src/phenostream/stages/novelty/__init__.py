"""The novelty stage: learn what control cells look like, and say how far any cell is from that."""

from phenostream.stages.novelty.scorer import IN_PROCESS, Novelty, Scorer, fit_scorer

__all__ = ["IN_PROCESS", "Novelty", "Scorer", "fit_scorer"]
