"""What all parts share: fields, objects, results and errors."""
