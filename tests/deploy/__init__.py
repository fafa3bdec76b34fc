"""Tests of the files in deploy/, and of the server as an operator runs it."""
