"""What each part of the default strategy adds: true gain in points with the part taken out, on the same seeds.

PYTHONPATH=.:benchmarks/world:tests python benchmarks/ablation.py --worlds typical prompt-only --seeds 40

Slates carry only a library's edits, which the worlds lack. `--worlds library` is a weak agent with fifteen free edits.
"""

from __future__ import annotations

import argparse
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from search.clinic import Clinic, library
from world import WORLDS, World

from benchmarks.simulated import optimize
from lorimer.search import search
from lorimer.search.curricula import WorthiestPattern
from lorimer.search.judges import Informative, Race
from lorimer.search.ledger import Ledger
from lorimer.search.pool import FreshTapes
from lorimer.search.slates import Slates
from lorimer.search.strategies import STRATEGIES
from lorimer.search.study import Study
from lorimer.stats.effects import Floats


class AnyFailure(WorthiestPattern):
    """Propose as often, but from recent failures drawn at random, whatever their pattern or task."""

    def job(self, study: Study, pattern: str) -> Any:
        ledger = study.ledger
        weights = ledger.blame[:, : study.survey.size] @ study.survey.weight
        return super().job(study, list(ledger.patterns)[study.rng.choice(len(weights), p=weights / weights.sum())])

    def appeal(self, study: Study, pattern: str) -> Floats:
        return study.ledger.blame[study.ledger.patterns[pattern], : study.survey.size] * study.survey.weight


class EveryTaskAlike(Informative):
    def weights(self, insight: Floats) -> Floats:
        return (insight > 0).astype(float)


class EvenTapes(FreshTapes):
    def need(self, study: Study, trials: Floats) -> Floats:
        return 1 / (0.5 + trials)


DEFAULT, ALONE = STRATEGIES["default"], Slates(most=0)
VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "no replay": {"replay": False},
    "no slates": {"strategy": replace(DEFAULT, judge=Race(slates=ALONE), pool=FreshTapes(slates=ALONE))},
    "no probes": {},
    "no curriculum": {"strategy": replace(DEFAULT, curriculum=AnyFailure())},
    "no task weighting": {"strategy": replace(DEFAULT, judge=Race(tasks=EveryTaskAlike()), pool=EvenTapes())},
}


def play(name: str, variant: str, budget: float, seed: int) -> float:
    if name == "library":
        options = VARIANTS[variant]
        clinic = Clinic(library(seed), budget, seed, skill=(-0.7, -0.5, 0.0), replay=options.get("replay", True))
        best = search(clinic, options.get("strategy", DEFAULT), jobs=1, seed=seed)
        return float(100 * (clinic.score(best.edit_ids) - clinic.score(())))
    world = World(WORLDS[name], seed)
    with patch.object(Ledger, "can_probe", False) if variant == "no probes" else nullcontext():
        harness = optimize(world, budget, seed, **VARIANTS[variant])
    return 100 * (world.true_score(harness) - world.true_score(()))


def _mean(values: Floats) -> str:
    return f"{values.mean():.1f} ± {values.std(ddof=1) / len(values) ** 0.5:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--worlds", nargs="+", default=["typical"], choices=[*WORLDS, "library"])
    parser.add_argument("--variants", nargs="+", default=list(VARIANTS)[1:], choices=VARIANTS)
    parser.add_argument("--budget", type=float, default=2000)
    parser.add_argument("--seeds", type=int, default=100)
    args = parser.parse_args()
    print("| world | variant | gain | against the default |\n| --- | --- | --- | --- |")
    with ProcessPoolExecutor() as pool:
        for name in args.worlds:
            gains = {}
            for variant in ("default", *args.variants):
                gains[variant] = np.array(list(pool.map(partial(play, name, variant, args.budget), range(args.seeds))))
                change = _mean(gains[variant] - gains["default"]) if variant != "default" else ""
                print(f"| {name} | {variant} | {_mean(gains[variant])} | {change} |", flush=True)


if __name__ == "__main__":
    main()
