"""What a researcher checks results on: a picture of each, and a page of many."""
