"""What `detect` and `fitness` share: a trained detector on every field, and fields grouped into samples."""
