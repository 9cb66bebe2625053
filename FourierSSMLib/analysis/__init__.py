"""From shapes to measurements and statistics."""
