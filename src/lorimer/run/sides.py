"""Which units may be sealed, and which may be searched."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from lorimer.errors import InputError
from lorimer.records import Task
from lorimer.run.units import Unit, shuffled_units
from lorimer.stats.paired import MIN_UNITS

_FEWEST_SEARCH_UNITS = 3


@dataclass(frozen=True)
class Sides:
    search: Sequence[Unit]
    """Searched, whatever the plan."""
    sealable: Sequence[Unit]
    """A plan tests the first so many."""
    held: int
    """How many of the sealable units the user put out of the search's reach, whether or not they are tested."""

    @property
    def held_tasks(self) -> int:
        return sum(map(len, self.sealable[: self.held]))

    def searched(self, tested: int) -> list[Task]:
        return [task for unit in (*self.search, *self.sealable[max(tested, self.held) :]) for task in unit]


def sides_of(tasks: Sequence[Task], test_share: float | None, seed: int) -> Sides:
    if test_share is not None and not 0 <= test_share < 1:
        raise InputError(f"--test-share is {test_share:g}. Give a share from 0 (no sealed test) to just under 1.")
    units = shuffled_units(tasks, seed)
    marked: dict[str | None, list[Unit]] = {"search": [], "test": [], None: []}
    for unit in units:
        marked[_side(unit)].append(unit)
    test, free = marked["test"], marked[None]
    if test_share is not None:
        wanted = round(test_share * len(units))
    elif test:
        wanted = len(test)
    else:
        wanted = max(len(units) // 2, min(MIN_UNITS, len(units) - _FEWEST_SEARCH_UNITS))
    taken = max(0, wanted - len(test))
    search, sealable = marked["search"] + free[taken:], test + free[:taken]
    if test_share != 0 and len(sealable) < MIN_UNITS:
        raise InputError(
            f"Too few tasks for a verdict: counting each group once, the suite has {len(units)}, of which "
            f"{len(sealable)} can be sealed, and a verdict needs at least {MIN_UNITS}. Add tasks, seal more of them "
            "with --test-share or the split field, or search with no verdict with --test-share 0."
        )
    if not search:
        raise InputError('No task is left for the search. Add tasks, lower --test-share, or set some to "search".')
    return Sides(search, sealable, held=len(test) if test_share is None else len(sealable))


def _side(unit: Unit) -> str | None:
    marked = {task.split: task for task in unit if task.split}
    if len(marked) > 1:
        raise InputError(
            f'Group "{unit[0].unit}" is on both sides of the split: task "{marked["search"].id}" is "search" and task '
            f'"{marked["test"].id}" is "test". Put the whole group on one side.'
        )
    return next(iter(marked), None)
