"""Suites: reading them, and scoring work on their tasks."""

from lorimer.tasks.table import check_suite, read_suite

__all__ = ["check_suite", "read_suite"]
