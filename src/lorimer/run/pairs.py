"""Making the paired rollouts that a verdict rests on."""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple, Protocol

from lorimer.candidates import Candidate
from lorimer.errors import InputError, OverBudget
from lorimer.records import Rollout, Task
from lorimer.rollout import in_parallel
from lorimer.run.table import Pair
from lorimer.run.units import dealt, shuffled_units
from lorimer.stats.paired import MIN_UNITS

_USEFUL_UNITS = 10


class Runs(Protocol):
    def run(self, candidate: Candidate, task: Task, *, parent: Rollout | None = None, purpose: str) -> Rollout: ...


class Contender(NamedTuple):
    runner: Runs
    candidate: Candidate


class _Slot(NamedTuple):
    contender: Contender
    task: Task
    purpose: str

    @property
    def key(self) -> tuple[str, str, str]:
        return self.contender.candidate.key, self.task.id, self.purpose


class Pairing:
    """Runs two contenders on the same tasks, in an order fixed beforehand. It repeats nothing that is `done`."""

    def __init__(
        self,
        before: Contender,
        after: Contender,
        tasks: Sequence[Task],
        *,
        purpose: str,
        replay: bool,
        jobs: int,
        done: Iterable[Rollout],
        seed: int,
    ) -> None:
        units = shuffled_units(tasks, f"{purpose} {seed}")
        if len(units) < MIN_UNITS:
            raise InputError(
                f"Too few tasks for a verdict: it needs at least {MIN_UNITS}, counting each group once, "
                f"and has {len(units)}. Add tasks."
            )
        self._before, self._after, self._tasks, self._units = before, after, dealt(units), len(units)
        self._purpose, self._replay, self._jobs, self._seed = purpose, replay, jobs, seed
        self._results = {(rollout.candidate, rollout.task, rollout.purpose): rollout for rollout in done}

    def run(self, trials: int) -> list[Pair]:
        """So many pairs for each task, earlier ones included. Fewer if the budget runs out."""
        if trials < 1:
            raise InputError(f"--trials is {trials}. Give 1 or more.")
        planned = [
            (
                _Slot(self._before, task, f"{self._purpose} side=before trial={trial}"),
                _Slot(self._after, task, f"{self._purpose} side=after trial={trial}"),
            )
            for trial in range(1, trials + 1)
            for task in self._tasks
        ]
        # Without replay either side may go first, so that neither always finds the provider's cache warm.
        rng = random.Random(self._seed)
        chains = planned if self._replay else [(slot,) for both in planned for slot in rng.sample(both, 2)]
        with suppress(OverBudget):
            for _ in in_parallel(self._fill, [chain for chain in chains if not self._finished(chain)], self._jobs):
                pass
        # Stop at the first gap. Pairs after it finished because they were short, and short rollouts score differently.
        whole = takewhile(self._finished, planned)
        pairs = [Pair(before.task, self._results[before.key], self._results[after.key]) for before, after in whole]
        # A small part of the test would waste the look.
        if len(pairs) < max(MIN_UNITS, min(self._units / 2, _USEFUL_UNITS)):
            raise OverBudget(
                f"The budget ran out after {len(pairs)} of {len(self._tasks)} test tasks, too few for a verdict. "
                "Go on with a larger budget."
            )
        return pairs

    def _finished(self, slots: Sequence[_Slot]) -> bool:
        return all(slot.key in self._results for slot in slots)

    def _fill(self, chain: Sequence[_Slot]) -> None:
        """Run each slot that is still empty, replaying the one before it."""
        parent = None
        for slot in chain:
            if slot.key not in self._results:
                runner, candidate = slot.contender
                self._results[slot.key] = runner.run(candidate, slot.task, parent=parent, purpose=slot.purpose)
            parent = self._results[slot.key]
