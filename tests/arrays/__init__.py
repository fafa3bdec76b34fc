"""Tests of linalgd.array_api and linalgd.compile."""
