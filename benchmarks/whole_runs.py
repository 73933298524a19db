"""Whole runs on the simulated worlds, pilot and sealed verdict included: the true gain, and how often it is proved.

PYTHONPATH=.:benchmarks/world python benchmarks/whole_runs.py --worlds typical weak-model --budgets 150 300 1000
PYTHONPATH=.:benchmarks/world python benchmarks/whole_runs.py --worlds null --budgets 300 --seeds 200
"""

from __future__ import annotations

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from world import WORLDS, World

from benchmarks.simulated import harness_of, run_on


def play(name: str, budget: int, seed: int) -> tuple[float, bool, bool, float]:
    world = World(WORLDS[name], seed)
    result = run_on(world, max_cost=budget, seed=seed)
    assert result.verdict
    gain = world.true_score(harness_of(result.candidate)) - world.true_score(())
    low, high = result.verdict.interval
    return 100 * gain, result.verdict.verdict == "better", low - 1e-9 <= gain <= high + 1e-9, world.spent / budget


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--worlds", nargs="+", default=["typical"], choices=WORLDS)
    parser.add_argument("--budgets", nargs="+", type=int, default=[150, 300, 1000])
    parser.add_argument("--seeds", type=int, default=100)
    args = parser.parse_args()
    print("| world | budget | true gain | ends `better` | interval holds the truth | most spent |")
    print("| --- " * 6 + "|")
    with ProcessPoolExecutor() as pool:
        for name in args.worlds:
            for budget in args.budgets:
                gain, proved, covered, spent = np.transpose(
                    list(pool.map(partial(play, name, budget), range(args.seeds)))
                )
                error = gain.std(ddof=1) / len(gain) ** 0.5
                figures = (
                    f"{gain.mean():.1f} ± {error:.1f} | {proved.mean():.1%} | {covered.mean():.0%} | {spent.max():.0%}"
                )
                print(f"| {name} | {budget:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
