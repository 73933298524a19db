"""A strategy that is written as steps: how it is fitted to its budget, played in the one loop, and ended."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import zip_longest
from statistics import fmean
from typing import Annotated

from pydantic import Field

from lorimer.candidates import Candidate
from lorimer.errors import InputError, nearest
from lorimer.records import Decision, Note, Proposed, Rollout
from lorimer.search.bench import Bench
from lorimer.search.jobs import Run
from lorimer.search.rounds.lab import Lab
from lorimer.search.rounds.nodes import Node
from lorimer.search.rounds.steps import Step, Stepper

Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, lt=1)]

VALIDATION = 0.3
LATER = "later"
"""As a pick: the user will choose, having seen the front."""
_FEWEST_TASKS = 6


@dataclass(kw_only=True)
class Program(ABC):
    trials: Count = 1
    validation: Share = VALIDATION
    """The share of the search tasks that only score candidates."""
    sweeps: Count = 6
    """The budget has to buy so many whole measurements. If it does not, trials are cut first, and then tasks."""

    @abstractmethod
    async def play(self, lab: Lab) -> None:
        """Search until nothing is left to try. The budget can end it at any `await`. The best admitted node wins."""


class Player(Stepper):
    needs_every_job = True

    def __init__(self, bench: Bench, program: Program, seed: int, pick: str | None) -> None:
        self._bench, self._pick, self._lab = bench, pick, Lab(bench, seed)
        history = list(bench.history())
        pilot = [r for r in history if isinstance(r, Rollout) and r.purpose == "pilot"]
        self._price = fmean([bench.price(rollout) for rollout in pilot] or [0.0])
        # Resuming with more budget must come to the same steps, so the size is settled once.
        sized = next((r for r in history if isinstance(r, Note) and r.role == "size"), None)
        self._fit(program, sized.data if sized else int(bench.left() / max(self._price, 1e-9)), pilot)
        super().__init__(deepcopy(program).play(self._lab), history, self._can_pay)

    def close(self) -> Candidate:
        """Choose, and leave every edit with the fate that follows."""
        lab, bench = self._lab, self._bench
        tasks = lab.validation or lab.tasks
        points = {node: node.point(tasks) for node in lab.admitted if node.on(tasks) or node is lab.seed}
        front = [node for node in points if not any(other.dominates(points[node]) for other in points.values())]
        chosen = self._picked(front, tasks)
        fates = {r.edit.id: "racing" for r in bench.history() if isinstance(r, Proposed) and r.edit}
        fates |= {r.edit: r.fate for r in bench.history() if isinstance(r, Decision)}
        for edit, fate in fates.items():
            if edit in chosen.candidate.edit_ids and fate != "kept":
                bench.decide(Decision(edit, "kept", "it is in the chosen candidate"))
            elif edit not in chosen.candidate.edit_ids and fate != "discarded":
                reason = (
                    "it is not in the chosen candidate" if fate == "kept" else "the search ended before its judgement"
                )
                bench.decide(Decision(edit, "discarded", reason))
        summary = {
            "rounds": lab.round,
            "search_gain": lab.score(chosen) - lab.score(lab.seed),
            "front": [{"name": node.name, **points[node]._asdict()} for node in front if node.on(tasks)],
        }
        bench.decide(Note("summary", "", summary | lab.findings))
        return chosen.candidate

    def _picked(self, front: Sequence[Node], tasks: Sequence[str]) -> Node:
        lab, named = self._lab, {node.name: node for node in self._lab.admitted}
        if self._pick in (None, LATER, "accuracy"):
            return lab.best()
        if self._pick in ("tokens", "seconds"):
            sound = [node for node in front if node.point(tasks).accuracy >= lab.seed.point(tasks).accuracy]
            return min(sound, key=lambda node: getattr(node.point(tasks), str(self._pick)))
        if self._pick not in named:
            known = ["accuracy", "tokens", "seconds", *(node.name for node in front)]
            raise InputError(f"--pick {self._pick!r} is no candidate of this run. {nearest(str(self._pick), known)}")
        return named[self._pick]

    def _fit(self, program: Program, room: int, pilot: Sequence[Rollout]) -> None:
        lab = self._lab
        groups = defaultdict(list)
        for task in lab.by_id.values():
            groups[task.unit].append(task.id)
        units = lab.rng.sample(sorted(groups), len(groups))
        # One task of each group before a second of any, so that a cut keeps the variety.
        spread = [task for row in zip_longest(*(groups[unit] for unit in units)) for task in row if task]
        tasks = spread[: max(_FEWEST_TASKS, room // program.sweeps)]
        used = units[: len(tasks)]
        held = set(used[: min(round(program.validation * len(used) + 0.49), len(used) - 1)])
        lab.validation = [task for task in tasks if lab.by_id[task].unit in held]
        lab.tasks = [task for task in tasks if lab.by_id[task].unit not in held]
        lab.trials = max(1, min(program.trials, room // (program.sweeps * len(tasks))))
        lab.give(lab.seed, pilot)
        words = (
            f"{len(lab.tasks)} tasks to learn from and {len(lab.validation)} for validation, at {lab.trials} trial(s)."
        )
        cut = len(tasks) < len(spread) or lab.trials < program.trials
        full = f" The budget is too small for all {len(spread)} tasks at {program.trials}."
        lab.note("size", words + full * cut, room)

    def _can_pay(self, jobs: Sequence[Step]) -> bool:
        fresh = sum(isinstance(job, Run) and job.parent is None for job in jobs)
        return not fresh or fresh * self._price <= self._bench.left() + 1e-9
