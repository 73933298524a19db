"""The command line: a thin layer over the Python API."""

from lorimer.cli.commands import main

__all__ = ["main"]
