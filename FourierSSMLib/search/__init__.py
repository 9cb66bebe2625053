"""Finding the shape in a new scan."""
