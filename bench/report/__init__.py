"""Turns the suites' result files into the tables and the chart of docs/performance.md."""
