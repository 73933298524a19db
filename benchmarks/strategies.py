"""The published strategies, side by side. docs/strategies.md has the results.

PYTHONPATH=.:benchmarks/world python benchmarks/strategies.py simulated --seeds 10
PYTHONPATH=.:benchmarks/world python benchmarks/strategies.py risks
PYTHONPATH=.:benchmarks/world python benchmarks/strategies.py real milo
"""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import replace
from statistics import fmean, stdev
from tempfile import TemporaryDirectory

from cyclopts import App
from world import WORLDS, World

import lorimer
from benchmarks.simulated import harness_of, run_on
from lorimer.demo import SUITE
from lorimer.records import Decision, Note, Proposed
from lorimer.search import STRATEGIES
from lorimer.search.rounds import MILO, PRESETS, FourMoves, PatternBandit
from lorimer.tasks import read_suite

app = App()

MIXES = {"milo with pattern-bandit": replace(MILO, curriculum=PatternBandit())}
SIX = tuple(world for world in WORLDS if world != "null")


@app.command
def simulated(
    *strategies: str, worlds: tuple[str, ...] = SIX, seeds: int = 10, first: int = 0, budget: float = 2000
) -> None:
    """The true gain in points, as mean ± standard error over seeds."""
    print("| strategy |", *(f"{world} |" for world in worlds), "mean |")
    print("| --- " * (len(worlds) + 2) + "|")
    for name in strategies or STRATEGIES:
        gains = [[_gain(name, world, seed, budget) for seed in range(first, first + seeds)] for world in worlds]
        by_seed = [fmean(column) for column in zip(*gains, strict=True)]
        cells = (f"{fmean(row):.1f} ± {stdev(row) / len(row) ** 0.5:.1f} |" for row in [*gains, by_seed])
        print(f"| `{name}` |", *cells, flush=True)


def _gain(name: str, world_name: str, seed: int, budget: float) -> float:
    world = World(WORLDS[world_name], seed)
    result = run_on(world, strategy=(STRATEGIES | MIXES)[name], max_cost=budget, test_share=0, seed=seed)
    return 100 * (world.true_score(harness_of(result.candidate)) - world.true_score(()))


@app.command
def risks(*, seeds: int = 10) -> None:
    """How well replay names the tasks that an AHE edit puts at risk, in the typical world.

    Against the run's own replays the recall is 100% by construction. So the edited harness is run afresh, twice per
    task as in the paper, and a regression is a task that then scores less than it did on its tapes.
    """
    counts: dict[str, Counter[str]] = {"forks late": Counter(), "forks at once": Counter(), "all": Counter()}
    for seed in range(seeds):
        world, events = World(WORLDS["typical"], seed), []
        run_on(world, strategy="ahe", max_cost=2000, test_share=0, seed=seed, on_event=events.append)
        names = {e.edit.id: min(e.edit.changes).removeprefix("edits/") for e in events if isinstance(e, Proposed)}
        for event in events:
            if isinstance(event, Note) and event.role == "probe":
                last = event.data
            elif isinstance(event, Note) and event.role == "risks":
                harness = tuple(sorted(names[edit] for edit in event.data["edits"]))
                after = {
                    t: fmean(world.run(harness, t, world.model).reward for _ in range(2)) for t in event.data["passing"]
                }
                fell = {task for task, before in event.data["passing"].items() if after[task] < before}
                named = set(event.data["tasks"])
                for kind in "all", "forks at once" if last == 0 else "forks late":
                    counts[kind].update(
                        hits=len(named & fell), named=len(named), fell=len(fell), passing=len(after), edits=1
                    )
    print("| edits | count | recall | by chance | precision | by chance |\n" + "| --- " * 6 + "|")
    for kind, c in counts.items():
        shares = c["hits"] / c["fell"], c["named"] / c["passing"], c["hits"] / c["named"], c["fell"] / c["passing"]
        print(f"| {kind} | {c['edits']} |", *(f"{share:.0%} |" for share in shares))


@app.command
def real(strategy: str, *, size: str = "360M", window: int | None = None, rollouts: int = 40) -> None:
    """One short run on a local model and twelve demo tasks. It shows that each role works, and proves no gain."""
    tasks = list({task.unit: task for task in read_suite(SUITE)}.values())[:12]
    # So short a run has no time for three rounds of waiting.
    chosen = replace(MILO, orchestrator=FourMoves(patience=1)) if strategy == "milo" else PRESETS[strategy]

    def show(event: object) -> None:
        match event:
            case Note(text=text) if text:
                print(f"{event.role}: {json.dumps(event.data) if event.spent.calls else text}", flush=True)
            case Proposed():
                print(f"{event.proposer}: {(event.edit.manifest.change if event.edit else event.refusal)[:160]}")
            case Decision():
                print(f"{event.edit} {event.fate}: {event.reason}", flush=True)

    with TemporaryDirectory() as folder:
        options = {"max_rollouts": rollouts, "rollout_calls": 3, "trials": 1, "test_share": 0.45, "jobs": 2}
        options |= {"model": f"local:HuggingFaceTB/SmolLM2-{size}-Instruct", "context_window": window}
        result = lorimer.optimize(lorimer.init(folder), tasks, strategy=chosen, out=None, on_event=show, **options)
    print(result.verdict.sentence(), result.spent, result.findings, sep="\n")


if __name__ == "__main__":
    app()
