"""Paired tests, intervals and power. Nothing here does I/O."""
