"""A run's records, in order."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from lorimer.records import Record, Rollout, Tape

T = TypeVar("T")


class Store:
    """Keeps everything in memory. `FolderStore` also writes it down."""

    folder: Path | None = None

    def __init__(self) -> None:
        self.records: list[Record] = []
        self.on_record: Callable[[Record], None] = lambda _: None
        self._rollouts: dict[int, Rollout] = {}
        self._tapes: dict[int, Tape] = {}
        self._facts: dict[str, Any] = {}
        self._ids = itertools.count(1)
        self._lock = threading.RLock()

    def next_id(self) -> int:
        return next(self._ids)

    def add(self, record: Record, tape: Tape | None = None) -> None:
        """A rollout that never left its parent's tape needs none of its own."""
        with self._lock:
            self._write(record, tape)
            self._remember(record)
            self.on_record(record)

    def rollouts(self) -> list[Rollout]:
        return list(self._rollouts.values())

    def tape(self, rollout: Rollout) -> Tape:
        while rollout.parent is not None and not rollout.fired:
            rollout = self._rollouts[rollout.parent]
        return self._read_tape(rollout.id)

    def put(self, name: str, kind: type[T], value: T) -> None:
        """Set one of the facts about the run as a whole, such as its settings or its plan."""
        self._facts[name] = value

    def get(self, name: str, kind: type[T]) -> T | None:
        return self._facts.get(name)

    def close(self) -> None:
        self.on_record = lambda _: None

    def _remember(self, record: Record) -> None:
        self.records.append(record)
        if isinstance(record, Rollout):
            self._rollouts[record.id] = record

    def _write(self, record: Record, tape: Tape | None) -> None:
        if isinstance(record, Rollout) and tape is not None:
            self._tapes[record.id] = tape

    def _read_tape(self, rollout: int) -> Tape:
        return self._tapes[rollout]
