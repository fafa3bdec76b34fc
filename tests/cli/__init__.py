"""Tests of linalgctl."""
