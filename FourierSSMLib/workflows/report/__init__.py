"""The page and figures that `analyze` writes."""
