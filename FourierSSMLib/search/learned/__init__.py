"""What the structures look like in scans, learned from the training cases."""
