"""Running an assay over a folder: here or on a server, at once or as files arrive."""
