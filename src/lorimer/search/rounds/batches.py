"""Curricula that learn from a few tasks at a time: ActiveSaddler's, and the orders that it is compared with."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import PositiveFloat

from lorimer.records import MOST_PATTERNS, Guidance, Rollout, pattern_name
from lorimer.search.rounds.draws import softmax
from lorimer.search.rounds.lab import Lab, prompt
from lorimer.search.rounds.nodes import Aim, Node
from lorimer.search.rounds.parts import Curriculum
from lorimer.search.rounds.program import Count
from lorimer.search.rounds.ratings import form, rate
from lorimer.search.rounds.steps import together

_SCALES = ("severity", "fixability", "breadth", "risk")


@dataclass
class FixedOrder(Curriculum):
    order: Literal["shuffled", "easy-to-hard"] = "shuffled"
    batch: Count = 3
    _queue: list[str] = field(default_factory=list, init=False)
    _epoch: int = field(default=0, init=False)

    async def aims(self, lab: Lab, parent: Node) -> Sequence[Aim]:
        if not self._queue:
            self._epoch += 1
            self._queue = lab.rng.sample(tasks := lab.focus or lab.tasks, len(tasks))
            if self.order == "easy-to-hard":
                await lab.measure(lab.seed, lab.tasks, "baseline")
                self._queue.sort(key=lab.seed.reward, reverse=True)
        batch, self._queue = self._queue[: self.batch], self._queue[self.batch :]
        failures = [rollout for rollout in await lab.run(parent, batch, "batch") if rollout.reward < lab.pass_at]
        await lab.diagnose(failures)
        return _aim(lab, failures, batch, all_seen=self._epoch > 1)


@dataclass
class Arm:
    failing: dict[str, Rollout] = field(default_factory=dict)
    """Its tasks, each with its evidence. One that passes leaves."""
    persistence: float = 1.0
    """A moving average of the share of its tasks that still fail in this way when they are run again."""
    pulls: int = 0
    edits: int = 0
    kept: int = 0
    harmful: int = 0

    def update(self, before: Sequence[str]) -> None:
        if before:
            self.persistence = (self.persistence + sum(task in self.failing for task in before) / len(before)) / 2

    def __str__(self) -> str:
        return (
            f"{len(self.failing)} tasks, persistence {self.persistence:.2f}, pulled {self.pulls} times; "
            f"of {self.edits} edits {self.kept} were kept and {self.harmful} broke a task"
        )


@dataclass
class PatternBandit(Curriculum):
    """At each step, draw unseen tasks or pull the arm of a known pattern."""

    arms: Literal["pattern", "category", "task"] = "pattern"
    scores: Literal["model", "persistence", "ucb-air"] = "model"
    """Only `model` has an extractor, a controller and a prioritizer."""
    batch: Count = 3
    temperature: PositiveFloat = 0.15
    _arms: dict[str, Arm] = field(default_factory=dict, init=False)
    _seen: set[str] = field(default_factory=set, init=False)
    _passed: set[str] = field(default_factory=set, init=False)
    _steps: Counter[str] = field(default_factory=Counter, init=False)

    async def aims(self, lab: Lab, parent: Node) -> Sequence[Aim]:
        live = {name: arm for name, arm in self._arms.items() if arm.failing}
        pool = [task for task in lab.tasks if task not in self._seen]
        if all_seen := not pool:
            visited = all(arm.pulls for arm in live.values())
            pool = [task for task in lab.tasks if task in self._passed] if visited else []
        name = None if not live or (pool and await self._draws(lab, live, len(pool))) else await self._pull(lab, live)
        self._steps["pull" if name else "draw"] += 1
        if name:
            live[name].pulls += 1
            pool = list(live[name].failing)
        pool = [task for task in pool if task in lab.focus] or pool
        batch = lab.rng.sample(pool, min(self.batch, len(pool)))
        rollouts = await lab.run(parent, batch, "batch")
        failures = [rollout for rollout in rollouts if rollout.reward < lab.pass_at]
        if self.scores == "model" and self.arms == "pattern":
            await together(_extract(lab, rollout) for rollout in failures)
        await lab.diagnose(failures)
        self._file(lab, rollouts)
        pattern = name if name and self.arms == "pattern" else ""
        return _aim(lab, failures, batch, all_seen=all_seen, pattern=pattern)

    def learn(self, lab: Lab, child: Node) -> None:
        assert child.aim
        for name in {name for rollout in child.aim.failures for name in self._names(lab, rollout)}:
            arm = self._arms[name]
            arm.edits += 1
            arm.kept += child.fate == "kept"
            arm.harmful += min(child.changes(child.aim.tasks).values(), default=0) < 0
        if child.fate == "kept":
            self._file(lab, [rollout for rollout in child.on(child.aim.tasks) if rollout.reward >= lab.pass_at])

    async def _draws(self, lab: Lab, live: dict[str, Arm], unseen: int) -> bool:
        """The controller."""
        if self.scores != "model" or not lab.has_model:
            return bool(self._steps["draw"] < (self._steps.total() + 1) ** 0.75)
        arms = "\n".join(f"- {name}: {arm}" for name, arm in live.items())
        text = prompt("controller", arms=arms, unseen=unseen, draws=self._steps["draw"], pulls=self._steps["pull"])
        answer: Any = await lab.ask("controller", text, form("Step", action=("draw", "pull")))
        return bool(answer and answer.action == "draw")

    async def _pull(self, lab: Lab, live: dict[str, Arm]) -> str:
        """The prioritizer."""
        if self.scores == "ucb-air":
            spread = 2 * math.log(self._steps.total())
            return max(live, key=lambda name: live[name].persistence + math.sqrt(spread / (live[name].pulls + 1e-9)))
        if self.scores == "persistence":
            return softmax(lab.rng, {name: arm.persistence for name, arm in live.items()}, self.temperature)
        facts = {name: str(arm) for name, arm in live.items()} if len(live) > 1 else {}
        widest = max(len(arm.failing) for arm in live.values())
        ratings = await rate(lab, "prioritizer", facts, _SCALES) or {
            name: [a.persistence, (a.kept + 1) / (a.edits + 2), len(a.failing) / widest, a.harmful / (a.edits + 1)]
            for name, a in live.items()
        }
        priorities = {name: (sum(rating[:3]) + 1 - rating[3]) / 4 for name, rating in ratings.items()}
        name = softmax(lab.rng, priorities, self.temperature)
        lab.note("priorities", f"It pulls {name}, at {priorities[name]:.2f}.", priorities)
        return name

    def _file(self, lab: Lab, rollouts: Sequence[Rollout]) -> None:
        """Move each task to the arms that its newest rollout belongs to."""
        tasks = [rollout.task for rollout in rollouts]
        before = {name: [task for task in tasks if arm.failing.pop(task, None)] for name, arm in self._arms.items()}
        self._seen.update(tasks)
        for rollout in rollouts:
            if rollout.reward >= lab.pass_at:
                self._passed.add(rollout.task)
            else:
                for name in self._names(lab, rollout):
                    self._arms.setdefault(name, Arm()).failing[rollout.task] = rollout
        for name, earlier in before.items():
            self._arms[name].update(earlier)

    def _names(self, lab: Lab, failure: Rollout) -> tuple[str, ...]:
        if self.arms == "pattern":
            return lab.patterns[failure.id]
        return (failure.task,) if self.arms == "task" else lab.by_id[failure.task].tags[:1] or ("untagged",)


async def _extract(lab: Lab, failure: Rollout) -> None:
    """Name the symptom before seeing the known patterns, which would otherwise pull every failure their way."""
    symptom: Any = await lab.ask("extractor", prompt("symptom"), form("Symptom", name=str), [failure])
    if not (name := symptom and pattern_name(symptom.name)):
        return
    known = sorted({pattern for patterns in lab.patterns.values() for pattern in patterns})
    if not known or name in known:
        lab.patterns[failure.id] = (name,)
        return
    first = [*known, *[name] * (len(known) < MOST_PATTERNS)]
    text = prompt("match", name=name, symptom=symptom.reason, known=", ".join(known))
    match: Any = await lab.ask("extractor", text, form("Match", pattern=first, also=["none", *known]))
    if match:
        lab.patterns[failure.id] = tuple(dict.fromkeys([match.pattern, *[match.also] * (match.also != "none")]))


def _aim(
    lab: Lab, failures: Sequence[Rollout], batch: Sequence[str], *, all_seen: bool, pattern: str = ""
) -> list[Aim]:
    shown = Counter(name for rollout in failures for name in lab.patterns[rollout.id])
    if not shown:
        return []
    advice = prompt("text-edits" if all_seen else "code-edits")
    return [Aim(pattern if pattern in shown else shown.most_common(1)[0][0], failures, batch, Guidance(advice=advice))]
