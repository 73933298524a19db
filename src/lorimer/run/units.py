"""Tasks by unit, in an order that a seed fixes and that owes nothing to the suite's own order."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from lorimer.records import Task

Unit = Sequence[Task]


def shuffled_units(tasks: Iterable[Task], seed: int | str) -> list[Unit]:
    def rank(name: str) -> bytes:
        return hashlib.sha256(f"{seed}\0{name}".encode()).digest()

    units: dict[str, list[Task]] = {}
    for task in sorted(tasks, key=lambda task: (rank(task.unit), rank(task.id))):
        units.setdefault(task.unit, []).append(task)
    return list(units.values())


def dealt(units: Iterable[Unit]) -> list[Task]:
    """One task of each unit, then a second of each, and so on: any prefix reaches as many units as it can."""
    return [task for layer in zip_longest(*units) for task in layer if task is not None]
