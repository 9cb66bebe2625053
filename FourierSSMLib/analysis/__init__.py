"""From shapes to measurements and statistics."""

MESH_FORMATS = ("vtp", "stl", "ply")
EXPORTS = (*MESH_FORMATS, "particles", "descriptors")
DEFAULT_EXPORTS = ("vtp", "particles", "descriptors")
