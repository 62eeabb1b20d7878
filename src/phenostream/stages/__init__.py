"""Functions on a field and its objects."""
