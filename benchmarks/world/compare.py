"""Grade optimizers on the simulated worlds: true gain in points, mean ± standard error over seeds.

    PYTHONPATH=. python benchmarks/world/compare.py --optimizer benchmarks.simulated:optimize --seeds 40

An optimizer is `f(world, budget, seed) -> harness`. Every optimizer meets the same seeds.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pkgutil import resolve_name

import numpy as np
from baselines import BASELINES
from world import WORLDS, Harness, Params, World

Optimizer = Callable[[World, float, int], Harness]


def play(optimizer: Optimizer, params: Params, budget: float, seed: int) -> tuple[float, float]:
    """The true gain in points, and the share of the budget that was spent."""
    world = World(params, seed)
    harness = optimizer(world, budget, seed)
    return 100 * (world.true_score(harness) - world.true_score(())), world.spent / budget


def grade(optimizer: Optimizer, params: Params, budget: float, seeds: range) -> tuple[float, float, float]:
    """Mean gain, its standard error, and the largest share of the budget that any run spent."""
    with ProcessPoolExecutor() as pool:
        gains, spent = np.transpose(list(pool.map(partial(play, optimizer, params, budget), seeds)))
    return gains.mean(), gains.std(ddof=1) / len(gains) ** 0.5, spent.max()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--optimizer", nargs="*", default=[], metavar="MODULE:FUNCTION")
    parser.add_argument("--baselines", nargs="*", default=list(BASELINES), choices=BASELINES)
    parser.add_argument("--worlds", nargs="+", default=[w for w in WORLDS if w != "null"], choices=WORLDS)
    parser.add_argument("--budgets", nargs="+", type=float, default=[500, 2000])
    parser.add_argument("--seeds", type=int, default=100)
    args = parser.parse_args()
    optimizers = {n: BASELINES[n] for n in args.baselines} | {n: resolve_name(n) for n in args.optimizer}
    print("| world | optimizer |", *(f"gain at {b:.0f} |" for b in args.budgets), "most spent |")
    print("| --- " * (len(args.budgets) + 3) + "|")
    for world in args.worlds:
        for name, optimizer in optimizers.items():
            rows = [grade(optimizer, WORLDS[world], b, range(args.seeds)) for b in args.budgets]
            gains = (f"{mean:.1f} ± {error:.1f} |" for mean, error, _ in rows)
            print(f"| {world} | {name} |", *gains, f"{max(r[2] for r in rows):.0%} |", flush=True)


if __name__ == "__main__":
    main()
