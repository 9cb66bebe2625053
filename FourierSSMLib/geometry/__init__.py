"""Volumes, meshes and poses, in LPS millimetres."""
