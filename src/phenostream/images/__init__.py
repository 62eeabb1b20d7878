"""What users bring: image files, their names, and plate maps."""
