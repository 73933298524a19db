"""The work that a strategy can ask for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from lorimer.candidates import Candidate
from lorimer.records import Diagnosis, Guidance, Note, Proposed, Question, Rollout
from lorimer.search.bench import Bench


@dataclass(frozen=True, eq=False)
class Run:
    candidate: Candidate
    task: str
    parent: Rollout | None
    purpose: str
    edit: str | None = None
    """The edit that it is meant to measure."""

    def do(self, bench: Bench) -> Rollout:
        return bench.run(self.candidate, self.task, self.parent, self.purpose)


@dataclass(frozen=True, eq=False)
class Diagnose:
    rollout: Rollout

    def do(self, bench: Bench) -> Diagnosis:
        return bench.diagnose(self.rollout)


@dataclass(frozen=True, eq=False)
class Propose:
    candidate: Candidate
    pattern: str
    failures: tuple[Rollout, ...]
    successes: tuple[Rollout, ...]

    def do(self, bench: Bench) -> Proposed:
        return bench.propose(self.candidate, self.pattern, self.failures, self.successes)


@dataclass(frozen=True, eq=False)
class Commission(Propose):
    guidance: Guidance

    def do(self, bench: Bench) -> Proposed:
        return bench.propose(self.candidate, self.pattern, self.failures, self.successes, self.guidance)


@dataclass(frozen=True, eq=False)
class Probe:
    candidate: Candidate
    parent: Rollout
    purpose: str
    edit: str | None = None

    @classmethod
    def of_edit(cls, candidate: Candidate, parent: Rollout, edit: str) -> Probe:
        return cls(candidate, parent, f"{edit} on {parent.id}", edit)

    @staticmethod
    def subject_of(note: Note) -> tuple[str, int]:
        """The edit and the tape of a probe that `of_edit` made. Any other names no edit."""
        edit, _, tape = note.purpose.rpartition(" on ")
        return (edit, int(tape)) if tape.isdecimal() else ("", 0)

    @property
    def task(self) -> str:
        return self.parent.task

    def do(self, bench: Bench) -> Note:
        return bench.probe(self.candidate, self.parent, self.purpose)


@dataclass(frozen=True, eq=False)
class Consult:
    question: Question

    def do(self, bench: Bench) -> Note:
        return bench.consult(self.question)


Job = Run | Diagnose | Propose | Probe | Consult
Done = Rollout | Diagnosis | Proposed | Note


class Offer(NamedTuple):
    """Something that a part could do next."""

    rate: float
    """The gain expected of it, per price of one fresh rollout."""
    subject: str
    """The edit or pattern concerned."""
