"""Made-up anatomy and scans, for the demo and the tests."""
