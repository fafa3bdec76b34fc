"""Benchmarks, and the checked load that they share with the demo and the fault tests."""
