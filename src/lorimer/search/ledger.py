"""The records of one era of a search, indexed. All of it follows from the history, so a resume loses nothing."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lorimer.candidates import Candidate, Conflict, Edit
from lorimer.records import Decision, Diagnosis, Fate, Note, Proposed, Record, Rollout, Task, Usage
from lorimer.search.jobs import Job, Probe, Propose, Run
from lorimer.stats.effects import Floats

Ints = NDArray[np.intp]
_Number = TypeVar("_Number", bound=np.generic)
UNEXPLAINED = "unexplained"
ERA = 5000
"""The tapes after which a ledger is closed, and the search goes on with a new one."""
_MOST_CANDIDATES = 5000
_OF_AN_EDIT = "screen", "replay"
_PROBING_SECONDS, _PROBING_SHARE = 60.0, 0.25
"""Probes are free, but slow where commands run again. They may take so long, and such a share of the tapes' time."""


@dataclass(eq=False)
class Entry:
    """One edit, and the rollouts that bear on it."""

    edit: Edit
    seen: NDArray[np.bool_]
    """The tasks that it was written from."""
    evidence: list[int]
    """The rows of the tapes that it was written to improve on."""
    tries: Floats
    """The count and the total reward, by task, of all the live rollouts that held it."""
    paid: bool
    pattern: str
    """The one that it was written for, unless probes show that another sets it off."""
    fate: Fate = "racing"
    rows: list[int] = field(default_factory=list)
    """The tapes that hold it."""
    screens: list[Rollout] = field(default_factory=list)
    """Its rollouts on its own evidence."""
    replays: list[tuple[int, Rollout]] = field(default_factory=list)
    """Its replays on other tasks that did not fork at once, each with the row of its tape."""
    probes: dict[int, tuple[bool, int]] = field(default_factory=dict)
    """By row: whether it would fire there, and how many edits were probed there before it."""
    parents: set[int | None] = field(default_factory=set)
    forks: Counter[bool] = field(default_factory=Counter)
    """How often it fired at the first call (True) and later (False), when given a tape."""

    @property
    def early(self) -> bool:
        """Whether it forks at the first call, so that replay saves nothing."""
        return self.forks[True] > self.forks[False]


class Ledger:
    """A *row* is the tape of a rollout that was live from its first call.

    Only those are samples of their task: a replay shares its beginning with a tape that was chosen by its result.
    """

    def __init__(
        self, seed: Candidate, tasks: Sequence[Task], pass_at: float, *, by_hand: bool = False, early: int = 0
    ) -> None:
        """The seed's own edits are final, and have no entries. `early` of them fork at once."""
        self.seed = self.incumbent = seed
        self._final, self._early = len(seed.edits), early
        self.by_hand = by_hand
        """Whether a person writes the edits."""
        self.tasks = tasks
        self.pass_at = pass_at
        self.entries: dict[str, Entry] = {}
        self.tapes: list[Rollout] = []
        self.task: Ints = np.zeros(0, np.intp)
        self.reward: Floats = np.zeros(0)
        self.cost: Floats = np.zeros(0)
        self.tries: Floats = np.zeros((2, len(tasks)))
        self.patterns: dict[str, int] = {}
        self.blame: Floats = np.zeros((0, 0))
        """How far each pattern explains each row."""
        self.undiagnosed: dict[int, Rollout] = {}
        self.live: dict[str, Entry] = {}
        """The entries that are racing or kept."""
        self.misses: dict[str, float] = defaultdict(float)
        """Proposals by pattern, halved whenever one is kept."""
        self.free: dict[str, bool] = {}
        """Whether a pattern's latest proposal cost nothing."""
        self.stock_when_asked = 0
        self.exhausted: dict[str, tuple[str, int]] = {}
        self.priced_out = False
        """Whether the budget has refused a job."""
        self.probed: list[int] = []
        """The row of each probe."""
        self._probing_time = _PROBING_SECONDS
        self.pending: list[Job] = []
        self.spent: dict[str, float] = defaultdict(float)
        self.count: Counter[str] = Counter()
        self.left = 1.0
        self.index = {task.id: i for i, task in enumerate(tasks)}
        self._in_unit: dict[str, list[int]] = defaultdict(list)
        for i, task in enumerate(tasks):
            self._in_unit[task.unit].append(i)
        self.row: dict[int, int] = {}
        self.solved: set[str] = set()
        self.streak = 0
        """How many of the latest tapes had the full reward."""
        self._candidates: dict[tuple[str, ...], Candidate | None] = {seed.edit_ids: seed}

    def add(self, record: Record, price: float) -> None:
        match record:
            case Rollout():
                self._add_rollout(record, price)
            case Diagnosis():
                self._pay(price, "diagnosis")
                self._add_diagnosis(record)
            case Proposed():
                self._add_proposed(record, price)
            case Decision():
                self._add_decision(record)
            case Note(role="probe"):
                self._add_probe(record)

    def knows(self, rollout: Rollout) -> bool:
        """Not so if it was begun in an earlier era, with an edit or a tape from there."""
        final, own = rollout.edits[: self._final], rollout.edits[self._final :]
        if final != self.seed.edit_ids or (rollout.parent is not None and rollout.parent not in self.row):
            return False
        return all(edit in self.entries for edit in own) if own else rollout.purpose not in _OF_AN_EDIT

    def candidate(self, edits: Iterable[str]) -> Candidate | None:
        """The seed with these edits, or None if they conflict."""
        ids = tuple(edits)
        if ids not in self._candidates:
            if len(self._candidates) > _MOST_CANDIDATES:
                self._candidates = {self.seed.edit_ids: self.seed}
            base = self.candidate(ids[:-1])
            try:
                self._candidates[ids] = base.plus(self.entries[ids[-1]].edit) if base else None
            except Conflict:
                self._candidates[ids] = None
        return self._candidates[ids]

    def toggled(self, edit: str, edits: Sequence[str]) -> Candidate | None:
        """The candidate with these edits, less this one if it is among them and otherwise with it."""
        return self.candidate([e for e in edits if e != edit] if edit in edits else [*edits, edit])

    def relapses(self, pattern: str, before: Entry | None = None) -> Ints | None:
        """The rows that fail by a pattern despite the edits kept for it, or those kept before one. None if none was."""
        peers = [kept for kept in takewhile(lambda kept: kept is not before, self.kept) if kept.pattern == pattern]
        if not peers or pattern not in self.patterns:
            return None
        rows = [row for peer in peers for row in peer.rows]
        held = np.bincount(np.array(rows, np.intp), minlength=self.blame.shape[1])
        return np.flatnonzero((held == len(peers)) & (self.blame[self.patterns[pattern]] > 0))

    def price(self, account: str) -> float:
        """The mean share of the budget that one job of a kind has cost."""
        return max(self.spent[account] / max(self.count[account], 1), 1e-9)

    def running(self, edit: str | None) -> list[Run | Probe]:
        return [job for job in self.pending if isinstance(job, Run | Probe) and job.edit == edit]

    @property
    def kept(self) -> list[Entry]:
        return [self.entries[edit] for edit in self.incumbent.edit_ids[self._final :]]

    @property
    def early(self) -> int:
        """How many of the incumbent's edits fork at once."""
        return self._early + sum(entry.early for entry in self.kept)

    @property
    def full(self) -> bool:
        return len(self.tapes) >= ERA

    @property
    def breadth(self) -> int:
        """The number of tasks, or a sample that is large enough to stand for them all."""
        return min(len(self.tasks), 1000)

    @property
    def can_probe(self) -> bool:
        return self._probing_time > 0

    @property
    def proposing(self) -> bool:
        return any(isinstance(job, Propose) for job in self.pending)

    @property
    def awaits_person(self) -> bool:
        return self.by_hand and self.proposing

    @property
    def total(self) -> float:
        """The share of the budget that the search has spent or may spend."""
        return self.left + self.spent["all"]

    @property
    def situation(self) -> tuple[str, int]:
        """Changes when proposers that had nothing to offer are worth asking again."""
        return self.incumbent.key, self.stock

    @property
    def stock(self) -> int:
        """Rises each time that the number of solved tasks doubles, up to eight of them."""
        return min(len(self.solved), 8).bit_length()

    def _pay(self, price: float, *accounts: str) -> None:
        for account in ("all", *accounts):
            self.spent[account] += price
            self.count[account] += 1

    def _add_rollout(self, rollout: Rollout, price: float) -> None:
        task, reward = self.index[rollout.task], min(max(rollout.reward, 0.0), 1.0)
        fresh = rollout.parent is None or rollout.fork == 0
        self._pay(price, f"for {rollout.purpose}", "fresh" if fresh else "fork" if rollout.fired else "unfired")
        held = [self.entries[edit] for edit in rollout.edits[self._final :]]
        if rollout.fired:
            for tries in (self.tries, *(entry.tries for entry in held)):
                tries[0, task] += 1
                tries[1, task] += reward
        if rollout.purpose in _OF_AN_EDIT:
            entry = held[-1]
            entry.parents.add(rollout.parent)
            if rollout.fired:
                entry.forks[fresh] += 1
            if rollout.purpose == "screen":
                entry.screens.append(rollout)
            elif not fresh and rollout.parent is not None:
                entry.replays.append((self.row[rollout.parent], rollout))
        if not fresh:
            return
        row = self.row[rollout.id] = len(self.tapes)
        for entry in held:
            entry.rows.append(row)
        self.tapes.append(rollout)
        self._probing_time += _PROBING_SHARE * rollout.seconds
        self.streak = self.streak + 1 if reward == 1 else 0
        self.task = extended(self.task, task)
        self.reward = extended(self.reward, reward)
        self.cost = extended(self.cost, size(rollout.afresh))
        if row == self.blame.shape[1]:
            self.blame = np.pad(self.blame, ((0, 0), (0, 256 + row)))
        if rollout.reward >= self.pass_at:
            self.solved.add(rollout.task)
        else:
            self.undiagnosed[rollout.id] = rollout

    def _add_probe(self, note: Note) -> None:
        edit, tape = Probe.subject_of(note)
        self._probing_time -= note.seconds
        if edit in self.entries and tape in self.row:
            row = self.row[tape]
            self.entries[edit].probes[row] = note.data is not None, self.probed.count(row)
            self.probed.append(row)

    def _add_diagnosis(self, diagnosis: Diagnosis) -> None:
        if self.undiagnosed.pop(diagnosis.rollout, None) is None:
            return
        for rank, pattern in enumerate(diagnosis.patterns or (UNEXPLAINED,)):
            if pattern not in self.patterns:
                self.patterns[pattern] = len(self.patterns)
                self.blame = np.pad(self.blame, ((0, 1), (0, 0)))
            self.blame[self.patterns[pattern], self.row[diagnosis.rollout]] = 0.7 if rank else 1.0

    def _add_proposed(self, proposed: Proposed, price: float) -> None:
        if proposed.exhausted:
            self.exhausted[proposed.pattern] = self.situation
            return
        self._pay(price, "proposal" if size(proposed.spent) else "free proposal")
        self.misses[proposed.pattern] += 1
        self.free[proposed.pattern] = not size(proposed.spent)
        self.stock_when_asked = self.stock
        if edit := proposed.edit:
            seen = np.zeros(len(self.tasks), bool)
            seen[[task for unit in edit.seen for task in self._in_unit.get(unit, ())]] = True
            rows = [self.row[rollout] for rollout in edit.evidence if rollout in self.row]
            seen[self.task[rows]] = True
            failed = [row for row in rows if self.tapes[row].reward < self.pass_at]
            self.entries[edit.id] = self.live[edit.id] = Entry(
                edit, seen, failed, np.zeros_like(self.tries), bool(size(proposed.spent)), edit.pattern
            )

    def _add_decision(self, decision: Decision) -> None:
        entry = self.live[decision.edit] = self.entries[decision.edit]
        entry.fate = decision.fate
        if decision.fate == "discarded":
            del self.live[decision.edit]
        elif decision.fate == "kept":
            self.misses[entry.edit.pattern] /= 2
        kept = self.incumbent.edit_ids
        if (decision.fate == "kept") != (decision.edit in kept):
            self.incumbent = self.toggled(decision.edit, kept) or self.incumbent


def extended(array: NDArray[_Number], value: ArrayLike) -> NDArray[_Number]:
    """With one more item along its last axis. It is a view of a longer array, so that it is seldom copied."""
    length, whole = array.shape[-1], array.base
    if whole is None or whole.shape[-1] == length:
        whole = np.concatenate([array, np.zeros((*array.shape[:-1], 256 + length), array.dtype)], axis=-1)
    whole[..., length] = value
    return whole[..., : length + 1]


def size(usage: Usage) -> float:
    """What calls cost, in the best unit that is known."""
    return usage.cost or usage.tokens or usage.calls
