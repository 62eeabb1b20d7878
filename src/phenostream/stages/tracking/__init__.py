"""Following cells from frame to frame."""
