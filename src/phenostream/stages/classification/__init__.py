"""The classification stage: a vote for each patch, and from the votes a call or the reason for none."""
