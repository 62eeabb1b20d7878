"""What instruments' file names and indexes say of an image."""
