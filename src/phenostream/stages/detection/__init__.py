"""Finding a field's objects."""
