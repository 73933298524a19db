"""Checks a suite: each reference solution passes, and doing nothing fails."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lorimer.records import Task
from lorimer.rollout import in_parallel
from lorimer.rollout.executor import Outcome
from lorimer.rollout.replay import Limits
from lorimer.rollout.workspace import BrokenCheck, Workspace, invalid_checks
from lorimer.sandbox import require_sandbox, scratch

_REPEATS = 3


@dataclass(frozen=True)
class Soundness:
    tasks: int
    faults: dict[str, str]
    """What is wrong, by task."""
    unsolved: tuple[str, ...]
    """Tasks with a check and no solution, so that nothing shows that they can be passed."""

    @property
    def ok(self) -> bool:
        return not self.faults

    def to_json(self) -> dict[str, Any]:
        return {"ok": self.ok, "tasks": self.tasks, "faults": self.faults, "unsolved": self.unsolved}


def check_tasks(tasks: Sequence[Task], private: Sequence[Path], *, pass_at: float, jobs: int) -> Soundness:
    require_sandbox()
    invalid = {error.task: str(error) for error in invalid_checks(tasks)}
    found = dict(in_parallel(lambda task: (task.id, invalid.get(task) or _fault(task, private, pass_at)), tasks, jobs))
    faults = {task.id: fault for task in tasks if (fault := found[task.id])}
    return Soundness(len(tasks), faults, tuple(task.id for task in tasks if task.check and not task.solution))


def _fault(task: Task, private: Sequence[Path], pass_at: float) -> str | None:
    try:
        untouched = [_attempt(task, None, private) for _ in range(_REPEATS)]
        solved = [_attempt(task, task.solution, private) for _ in range(_REPEATS if task.solution else 0)]
    except BrokenCheck as error:
        return str(error)
    for outcomes, state in (untouched, "untouched"), (solved, "after its solution"):
        if len(rewards := {outcome.reward for outcome in outcomes}) > 1:
            return f"It is flaky: {state}, it scored {min(rewards):g} and {max(rewards):g}. Make its check repeatable."
    if untouched[0].reward >= pass_at:
        return "It passes when nothing is done. Make its check stricter."
    if solved and solved[0].reward < pass_at:
        return f"Its solution scores {solved[0].reward:g}. Fix the solution or the check. {solved[0].feedback[-500:]}"
    return None


def _attempt(task: Task, solution: str | None, private: Sequence[Path]) -> Outcome:
    limits = Limits()
    with scratch() as folder, closing(Workspace(task, folder, private)) as workspace:
        answer = workspace.execute({"command": solution, "timeout": limits.seconds})["output"] if solution else ""
        return workspace.score(answer, limits.check_seconds)
