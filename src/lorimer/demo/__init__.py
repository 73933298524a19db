"""The suite that `lorimer demo` runs: short everyday shell tasks, grouped by kind."""

from pathlib import Path

SUITE = Path(__file__).with_name("suite.jsonl")
