"""Shapes in correspondence, and the space that they span."""
