"""The anomaly stage: how unlike normal cells a cell looks, from its pixels."""
