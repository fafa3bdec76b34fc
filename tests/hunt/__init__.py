"""A seeded hunt for wrong answers, through the service. See `python -m hunt --help`."""
