"""In-process agents whose model rolls a die, behind a real runner, budget and store."""

import random
from collections.abc import Callable

from lorimer.budget import Budget, Caps
from lorimer.candidates import Candidate, File
from lorimer.records import Reply, Task, Usage
from lorimer.rollout import Runner
from lorimer.rollout.function import Agent, FunctionExecutor
from lorimer.store import Store

Play = Callable[[int, Callable[[str], float]], float]
"""Scores the task with this number. It may roll: a request gets a number from 0 to 1, at one token a letter."""

A, B = (Candidate({"name": File.of(name)}) for name in "ab")


def suite(units: int, size: int = 1) -> list[Task]:
    return [Task(str(number), group=f"g{number // size}") for number in range(units * size)]


def runner_of(a: Play, b: Play, *, seed: int = 0, price: float | None = 0.001, **caps: float) -> Runner:
    rng = random.Random(seed)

    def run(candidate, task, call):
        return float((a if candidate is A else b)(int(task.id), call))

    def model(request):
        return Reply(rng.random(), Usage(len(request), cost=price and price * len(request), calls=1))

    return Runner(FunctionExecutor(Agent(run, model)), Budget(Caps(**caps)), Store())


def chance(rate: float, request: str = "ask") -> Play:
    return lambda _, roll: roll(request) < rate


def solves(below: int, request: str = "ask") -> Play:
    """Always passes the first so many tasks, and never the rest."""
    return lambda task, roll: roll(request) >= 0 and task < below
