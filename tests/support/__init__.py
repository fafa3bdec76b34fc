"""What the Python test suites share."""
