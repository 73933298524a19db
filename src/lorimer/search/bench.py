"""All that the search can see of the outside."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Protocol

from lorimer.candidates import Candidate
from lorimer.records import Decision, Diagnosis, Guidance, Note, Proposed, Question, Record, Rollout, Task


class Bench(Protocol):
    """The calls that do work block, are safe from any thread, store their result and may raise `OverBudget`."""

    @property
    def seed(self) -> Candidate: ...

    @property
    def tasks(self) -> Sequence[Task]:
        """The search tasks."""

    @property
    def pass_at(self) -> float: ...

    @property
    def proposers(self) -> Sequence[str]:
        """Their names, in the order in which they are asked."""

    @property
    def has_model(self) -> bool:
        """Whether there is a model to consult."""

    @property
    def one_proposal_at_a_time(self) -> bool:
        """Whether the proposer is a person, who may take hours over one."""

    def run(self, candidate: Candidate, task: str, parent: Rollout | None, purpose: str) -> Rollout:
        """One rollout: replayed from the parent's tape if there is one, and otherwise fresh."""

    def probe(self, candidate: Candidate, parent: Rollout, purpose: str) -> Note:
        """Where a candidate would leave a tape, found for free. The note's data is like a rollout's `fork`."""

    def diagnose(self, rollout: Rollout) -> Diagnosis: ...

    def propose(
        self,
        candidate: Candidate,
        pattern: str,
        failures: Sequence[Rollout],
        successes: Sequence[Rollout],
        guidance: Guidance | None = None,
    ) -> Proposed: ...

    def consult(self, question: Question) -> Note:
        """The note's data is the model's answer, or None if that did not fit the question's form."""

    def decide(self, decision: Decision | Note) -> None: ...

    def cut_short(self) -> None:
        """Make the work under way raise `OverBudget`, as at a cap on time. A resumed search finishes it."""

    def history(self) -> Iterable[Record]:
        """What the search has stored so far, oldest first: a pilot's rollouts, or all before a stop."""

    def left(self) -> float:
        """The share of the whole budget that the search may still spend."""

    def price(self, record: Rollout | Diagnosis | Proposed | Note) -> float:
        """The share of the whole budget that a record cost."""
