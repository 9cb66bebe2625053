"""What everything shares: case records, settings, errors, progress and pools."""
