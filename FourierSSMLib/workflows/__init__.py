"""Whole jobs, from users' files to folders of results."""
