"""Turns the suites' result files into docs/kernel-timings.md and docs/performance.svg."""
