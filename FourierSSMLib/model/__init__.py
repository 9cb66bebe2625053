"""What users hold, a model and its results; how each is made, saved and opened."""
