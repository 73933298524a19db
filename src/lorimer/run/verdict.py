"""The sealed verdict: the seed and one candidate, afresh and interleaved, on the test tasks."""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple, Protocol

from lorimer.candidates import Candidate
from lorimer.errors import InputError, OverBudget
from lorimer.records import Rollout, Task
from lorimer.rollout import in_parallel
from lorimer.run.conclusion import MARGIN, Objective, Pair, Verdict, conclude
from lorimer.run.units import dealt, shuffled_units
from lorimer.stats.paired import MIN_UNITS, error_rate

__all__ = ["MARGIN", "Objective", "Verdict", "judge"]


class Runs(Protocol):
    def run(self, candidate: Candidate, task: Task, *, parent: Rollout | None = None, purpose: str) -> Rollout: ...


class _Slot(NamedTuple):
    candidate: Candidate
    task: Task
    purpose: str

    @property
    def key(self) -> tuple[str, str, str]:
        return self.candidate.key, self.task.id, self.purpose


def judge(
    runner: Runs,
    seed: Candidate,
    candidate: Candidate,
    tasks: Sequence[Task],
    *,
    trials: int,
    look: int = 1,
    objective: Objective = "accuracy",
    margin: float = MARGIN,
    pass_at: float = 1.0,
    jobs: int = 1,
    done: Sequence[Rollout] = (),
    rng_seed: int = 0,
) -> Verdict:
    """Judge a candidate that was chosen before the tasks were unsealed. Each later look needs the next `look`."""
    if candidate.key == seed.key:
        return Verdict("inconclusive", 0.0, (0.0, 0.0), look=look, margin=margin)
    check_enough_units(tasks)
    order = dealt(shuffled_units(tasks, f"verdict {rng_seed} {look}"))
    planned = [
        (
            _Slot(seed, task, f"verdict look={look} side=before trial={trial}"),
            _Slot(candidate, task, f"verdict look={look} side=after trial={trial}"),
        )
        for trial in range(1, trials + 1)
        for task in order
    ]
    # Either side may go first, so that neither always finds the provider's cache warm.
    rng = random.Random(rng_seed)
    slots = [slot for both in planned for slot in rng.sample(both, 2)]
    results = by_key(done)

    def fill(slot: _Slot) -> tuple[_Slot, Rollout]:
        return slot, runner.run(slot.candidate, slot.task, purpose=slot.purpose)

    with suppress(OverBudget):
        for slot, rollout in in_parallel(fill, [slot for slot in slots if slot.key not in results], jobs):
            results[slot.key] = rollout

    # Stop at the first gap. Pairs after it finished because they were short, and short rollouts score differently.
    whole = takewhile(lambda both: all(slot.key in results for slot in both), planned)
    pairs = [Pair(before.task, results[before.key], results[after.key]) for before, after in whole]
    check_enough_pairs(pairs, tasks)
    verdict = conclude(pairs, objective=objective, margin=margin, pass_at=pass_at, error=error_rate(look), look=look)
    return replace(verdict, cut_short=len(pairs) < len(planned))


def by_key(rollouts: Iterable[Rollout]) -> dict[tuple[str, str, str], Rollout]:
    return {(rollout.candidate, rollout.task, rollout.purpose): rollout for rollout in rollouts}


def check_enough_units(tasks: Sequence[Task]) -> None:
    if (units := len({task.unit for task in tasks})) < MIN_UNITS:
        raise InputError(
            f"Too few tasks for a verdict: it needs at least {MIN_UNITS}, counting each group once, and has {units}. "
            "Add tasks."
        )


def check_enough_pairs(pairs: Sequence[Pair], tasks: Sequence[Task]) -> None:
    """Refuse to waste a look on a small part of the test."""
    reached, units = len({pair.task.unit for pair in pairs}), len({task.unit for task in tasks})
    if reached < max(MIN_UNITS, units / 2):
        raise OverBudget(
            f"The budget ran out after {reached} of {units} test tasks (counting each group once), too few for a "
            "verdict. Go on with a larger budget: finished rollouts are kept."
        )
