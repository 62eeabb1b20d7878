"""Users' files: images, sheets, annotations and folders of results."""
