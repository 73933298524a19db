"""The lineage: every candidate that a strategy has made, whether or not it was admitted."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from lorimer.candidates import Candidate, Conflict, Edit
from lorimer.records import Fate, Guidance, Rollout
from lorimer.search.ledger import size


@dataclass(frozen=True)
class Aim:
    """What one edit is asked to fix."""

    pattern: str
    failures: Sequence[Rollout]
    """Its evidence."""
    tasks: Sequence[str]
    """Those that show the pattern, and so should be fixed."""
    guidance: Guidance = field(default_factory=Guidance)


class Point(NamedTuple):
    accuracy: float
    tokens: float
    seconds: float

    def dominates(self, other: Point) -> bool:
        return self != other and self[0] >= other[0] and self[1] <= other[1] and self[2] <= other[2]


@dataclass(eq=False)
class Node:
    candidate: Candidate
    parent: Node | None = None
    island: str = ""
    aim: Aim | None = None
    """None unless a proposer wrote it."""
    rollouts: dict[str, list[Rollout]] = field(default_factory=dict)
    """By task. Where it did not fire, the rollout is its parent's own."""
    fate: Fate = "racing"
    reason: str = ""
    gain: float = 0.0
    """Over its parent, with no credit from its own evidence."""
    fired: int = 0
    """On how many of its parent's tapes."""
    quiet: set[int] = field(default_factory=set)
    """The tapes on which a probe showed that it does not fire."""
    worn: set[str] = field(default_factory=set)
    """The tasks whose tapes have judged a child since they were last renewed."""

    @property
    def name(self) -> str:
        return "+".join(self.candidate.edit_ids) or "seed"

    @property
    def edits(self) -> tuple[Edit, ...]:
        """Those that it adds to its parent."""
        return self.candidate.edits[len(self.parent.candidate.edits) :] if self.parent else ()

    @property
    def line(self) -> list[Node]:
        """Its ancestors from the seed on, and then itself."""
        line = [self]
        while parent := line[-1].parent:
            line.append(parent)
        return line[::-1]

    def child(self, edits: Iterable[Edit]) -> Node | None:
        """With those of the edits that it lacks and that merge cleanly, if there are any."""
        candidate = self.candidate
        for edit in edits:
            try:
                candidate = candidate if edit.id in candidate.edit_ids else candidate.plus(edit)
            except Conflict:
                continue
        return None if candidate is self.candidate else Node(candidate, self, self.island)

    def reward(self, task: str) -> float:
        return fmean(rollout.reward for rollout in self.rollouts[task])

    def on(self, tasks: Iterable[str]) -> list[Rollout]:
        return [rollout for task in tasks for rollout in self.rollouts.get(task, ())]

    def changes(self, tasks: Iterable[str]) -> dict[str, float]:
        """From its parent, on those of the tasks that both have run, trial for trial."""
        assert self.parent
        pairs = {t: list(zip(self.on([t]), self.parent.on([t]), strict=False)) for t in tasks}
        return {t: fmean(new.reward - old.reward for new, old in pair) for t, pair in pairs.items() if pair}

    def point(self, tasks: Iterable[str]) -> Point:
        """Where an agent counts no tokens, its cost or its calls stand in."""
        rollouts = self.on(tasks)
        each = ((r.reward, r.afresh.tokens or size(r.afresh), r.seconds) for r in rollouts)
        accuracy, tokens, seconds = map(fmean, zip(*each, strict=True)) if rollouts else (0.0, 0.0, 0.0)
        return Point(accuracy, tokens, round(seconds, 1))  # Or the machine's jitter would decide who dominates.

    def likeness(self, other: Node, tasks: Iterable[str]) -> float:
        """One less the mean distance between their rewards, on the tasks that both have run."""
        shared = [task for task in tasks if task in self.rollouts and task in other.rollouts]
        return 1 - fmean([abs(self.reward(task) - other.reward(task)) for task in shared] or [0.0])
