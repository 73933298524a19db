"""All that the search can see of the outside."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Protocol

from lorimer.candidates import Candidate
from lorimer.records import Decision, Diagnosis, Proposed, Record, Rollout, Task


class Bench(Protocol):
    """The calls that do work block, are safe from any thread, store their result and may raise `OverBudget`."""

    @property
    def seed(self) -> Candidate: ...

    @property
    def tasks(self) -> Sequence[Task]:
        """The search tasks."""

    @property
    def pass_at(self) -> float: ...

    def run(self, candidate: Candidate, task: str, parent: Rollout | None, purpose: str) -> Rollout:
        """One rollout: replayed from the parent's tape if there is one, and otherwise fresh."""

    def diagnose(self, rollout: Rollout) -> Diagnosis: ...

    def propose(
        self, candidate: Candidate, pattern: str, failures: Sequence[Rollout], successes: Sequence[Rollout]
    ) -> Proposed: ...

    def decide(self, decision: Decision) -> None: ...

    def history(self) -> Iterable[Record]:
        """What the search has stored so far, oldest first: a pilot's rollouts, or all before a stop."""

    def left(self) -> float:
        """The share of the whole budget that the search may still spend."""

    def price(self, record: Rollout | Diagnosis | Proposed) -> float:
        """The share of the whole budget that a record cost."""
