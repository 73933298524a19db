"""What `compare` proves and spends on edits that fire late, beside a fixed paired test of 5 trials. Simulated.

Run `python benchmarks/compare_cost.py KIND`, where KIND is helpful, harmful or idle.
"""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import stats
from world.world import Params, World

from lorimer.budget import Budget, Caps
from lorimer.candidates import Candidate, File
from lorimer.records import Json, Reply, Task
from lorimer.rollout import Runner
from lorimer.rollout.function import Agent, FunctionExecutor
from lorimer.run.comparison import compare
from lorimer.stats.paired import interval
from lorimer.store import Store

TASKS = 100
EVIDENCE_TASKS = 30
FIXED_TRIALS = 5
KINDS: dict[str, Callable[[float], bool]] = {
    "helpful": lambda gain: gain > 0.02,
    "harmful": lambda gain: gain < -0.02,
    "idle": lambda gain: abs(gain) < 0.005,
}


class Case(NamedTuple):
    world: World
    edit: str
    gain: float


def cases(kind: str) -> Iterator[Case]:
    """At most one edit from each world, written from tasks that the comparison does not use."""
    for seed in itertools.count():
        world = World(Params(tasks=TASKS + EVIDENCE_TASKS, prompt_share=0), seed)
        rollouts = [world.run((), task, world.model) for task in world.tasks[TASKS:]]
        before = world.true_score(())
        for failure in (rollout for rollout in rollouts if not rollout.reward):
            edit = world.propose([failure])
            if KINDS[kind](gain := world.true_score((edit,)) - before):
                yield Case(world, edit, gain)
                break


def fixed(case: Case) -> dict[str, tuple[float, float]]:
    world = case.world

    def score(harness: tuple[str, ...], task: str) -> float:
        return sum(world.run(harness, task, world.model).reward for _ in range(FIXED_TRIALS)) / FIXED_TRIALS

    differences = np.array([score((case.edit,), task) - score((), task) for task in world.tasks[:TASKS]])
    ours = interval(differences)
    return {
        "fixed, 5 trials": (float(ours.low), float(ours.high)),
        "fixed, 5 trials, plain t": stats.ttest_1samp(differences, 0).confidence_interval(),
    }


def replayed(case: Case) -> dict[str, tuple[float, float]]:
    world = case.world

    def run(candidate: Candidate, task: Task, call: Callable[[Json], Json]) -> float:
        return world.run(tuple(candidate.files), task.id, call).reward

    runner = Runner(FunctionExecutor(Agent(run, lambda request: Reply(world.model(request)))), Budget(Caps()), Store())
    a, b = Candidate({}), Candidate({case.edit: File.of("")})
    return {"compare": compare(runner, runner, a, b, [Task(name) for name in world.tasks[:TASKS]]).interval}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("--edits", type=int, default=200)
    options = parser.parse_args()

    gains: list[float] = []
    results: dict[str, list[tuple[float, float, float]]] = {}
    for case in itertools.islice(cases(options.kind), options.edits):
        gains.append(case.gain)
        for test in (fixed, replayed):
            spent = case.world.spent
            for name, (low, high) in test(case).items():
                results.setdefault(name, []).append((low, high, case.world.spent - spent))

    print(f"{len(gains)} {options.kind} edits, with a mean true gain of {100 * np.mean(gains):+.1f} points\n")
    print("| test | better | worse | coverage | cost in rollouts | share of the fixed test's |")
    print("| --- | --- | --- | --- | --- | --- |")
    whole = np.mean(results["fixed, 5 trials"], axis=0)[2]
    for name, rows in results.items():
        low, high, cost = np.array(rows).T
        rates = (f"{np.mean(rate):.1%}" for rate in (low > 0, high < 0, (low <= gains) & (high >= gains)))
        print(f"| {name} | {' | '.join(rates)} | {cost.mean():.0f} | {cost.mean() / whole:.1%} |")


if __name__ == "__main__":
    main()
