"""Simulated verdicts with known truth: how often they are wrong, and what they can prove.

Run `python benchmarks/verdicts.py`. It exits 1 if a guarantee fails.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import stats

from lorimer.run.comparison import MAX_TRIALS
from lorimer.stats.paired import Floats, Interval, error_rate, gain_interval
from lorimer.stats.power import provable_gain
from lorimer.stats.sequential import error_after, futile

VERDICTS = 10_000
SIZES = (10, 30, 100)
TRUE_GAIN = 0.10
SEED_SCORE = 0.525
SEED_NOISE = 0.35 / 6

Shape = tuple[int, int]
Effect = Callable[[np.random.Generator, Shape, float], tuple[Floats, Floats]]
"""Draws each unit's expected score before and after, such that the mean gain over all units is the one given."""


def seed_scores(rng: np.random.Generator, shape: Shape) -> Floats:
    """30% of tasks never pass, 35% always do, and the rest are flaky."""
    return np.clip((rng.random(shape) - 0.3) / 0.35, 0, 1)


def lifted(scores: Floats, gain: float) -> Floats:
    return scores + gain * ((1 - scores) / (1 - SEED_SCORE) if gain > 0 else scores / SEED_SCORE)


def even(rng: np.random.Generator, shape: Shape, gain: float) -> tuple[Floats, Floats]:
    before = seed_scores(rng, shape)
    return before, lifted(before, gain)


def outright(rng: np.random.Generator, shape: Shape, gain: float, churn: float = 0.0) -> tuple[Floats, Floats]:
    """Some tasks are fixed outright. With churn, others change at random."""
    before = seed_scores(rng, shape)
    after = np.where(rng.random(shape) < churn, seed_scores(rng, shape), before)
    return before, np.where(rng.random(shape) < gain / (1 - SEED_SCORE), 1.0, after)


def skewed(rng: np.random.Generator, shape: Shape, gain: float, share: float, to: int) -> tuple[Floats, Floats]:
    """A few tasks flip all the way to 0 or to 1, and small changes to the rest make up for them."""
    before, rare = seed_scores(rng, shape), rng.random(shape) < share
    after = lifted(before, (gain - share * (2 * to - 1)) / (1 - share))
    return np.where(rare, 1.0 - to, before), np.where(rare, float(to), after)


EFFECTS: dict[str, Effect] = {
    "even": even,
    "churn": partial(outright, churn=0.2),
    "3% break": partial(skewed, share=0.03, to=0),
    "10% break": partial(skewed, share=0.1, to=0),
    "20% break": partial(skewed, share=0.2, to=0),
    "10% fixed": partial(skewed, share=0.1, to=1),
}
SUITES = ("pass or fail", "unequal groups", "partial rewards")


class Test(NamedTuple):
    measure: Callable[[int], Floats]
    """Runs so many fresh trials of the test tasks, and gives the differences."""
    pairs: float
    """How many pairs of passes and failures one trial gives a unit."""


def drawn(rng: np.random.Generator, effect: Effect, suite: str, shape: Shape, gain: float) -> Test:
    before, after = effect(rng, shape, gain)
    tasks = rng.geometric(0.4, shape) if suite == "unequal groups" else 1

    def scores(expected: Floats, trials: int) -> Floats:
        if suite == "partial rewards":
            weight = 3 * trials - 1  # Gives a trial a third of the variance that passing or failing would.
            return rng.beta(weight * expected + 1e-9, weight * (1 - expected) + 1e-9)
        return rng.binomial(trials * tasks, expected) / (trials * tasks)

    pairs = math.inf if suite == "partial rewards" else float(np.mean(tasks))
    return Test(lambda trials: scores(after, trials) - scores(before, trials), pairs)


def continued(first: Interval, second: Interval, stops: Floats) -> Interval:
    return Interval(*(np.where(stops, ended, went_on) for ended, went_on in zip(first, second, strict=True)))


def two_looks(test: Test, trials: int) -> tuple[Interval, Interval]:
    """The first look, and the result for a user who looks again whenever that is not `better`."""
    first, second = (
        gain_interval(test.measure(trials), error_rate(look), pairs=test.pairs * trials * look) for look in (1, 2)
    )
    return first, continued(first, second, first.low > 0)


def sequential(test: Test) -> Interval:
    """A comparison without replay, under the stopping rule of `lorimer.run.comparison`."""
    rounds = np.array([test.measure(1) for _ in range(MAX_TRIALS)])
    result = gain_interval(rounds.mean(axis=0), error_after(MAX_TRIALS, MAX_TRIALS), pairs=test.pairs * MAX_TRIALS)
    for trials in range(MAX_TRIALS - 1, 0, -1):
        differences = rounds[:trials].mean(axis=0)
        look = gain_interval(differences, error_after(trials, MAX_TRIALS), pairs=test.pairs * trials)
        variance = differences.var(axis=-1, ddof=1)
        noise = rounds[:trials].var(axis=0, ddof=1).mean(axis=-1) / trials if trials > 1 else variance
        hopeless = futile(abs(look.mean), variance, noise, rounds.shape[-1], trials / MAX_TRIALS)
        result = continued(look, result, (look.low > 0) | (look.high < 0) | hopeless)
    return result


class Rates(NamedTuple):
    """At one look, after a second look, and for a comparison. Each is the worse of 1 and 5 trials, if it has them."""

    false_better: tuple[float, ...]
    coverage: tuple[float, ...]


def rates(rng: np.random.Generator, effect: Effect, suite: str, shape: Shape) -> Rates:
    def tests(gain: float) -> list[Sequence[Interval]]:
        test = drawn(rng, effect, suite, shape, gain)
        return [*zip(two_looks(test, 1), two_looks(test, 5), strict=True), [sequential(test)]]

    return Rates(
        tuple(max(float(np.mean(end.low > 0)) for end in test) for test in tests(0.0)),
        tuple(
            min(float(np.mean((end.low <= TRUE_GAIN) & (end.high >= TRUE_GAIN))) for end in test)
            for test in tests(TRUE_GAIN)
        ),
    )


def powers(differences: Floats, pairs: float) -> tuple[float, ...]:
    """Of Lorimer's test, of the reference formula written out afresh, and of the plain t test."""
    n, mean = differences.shape[-1], differences.mean(axis=-1)
    squares = ((differences - mean[:, None]) ** 2).sum(axis=-1)
    reference, plain = (mean > stats.t.ppf(0.975, n - 1) * np.sqrt((squares + k) / (n * (n - 1))) for k in (1, 0))
    return tuple(
        float(np.mean(better)) for better in (gain_interval(differences, pairs=pairs).low > 0, reference, plain)
    )


Gains = Callable[[np.random.Generator, Shape, float], Floats]
HIDING: dict[str, tuple[float, Gains]] = {
    "partial rewards, no noise": (math.inf, lambda _, shape, gain: np.full(shape, gain)),
    "partial rewards, some noise": (math.inf, lambda rng, shape, gain: rng.normal(gain, (1 / shape[1]) ** 0.5, shape)),
    "pass or fail, 5 trials": (5, lambda rng, shape, gain: rng.binomial(5, gain, shape) / 5),
    "pass or fail, 10 trials": (10, lambda rng, shape, gain: rng.binomial(10, gain, shape) / 10),
}
"""Gains that are as even as each kind of test allows, with the pairs that make one difference."""


def worst_case(rng: np.random.Generator, units: int, pairs: float, gains: Gains) -> tuple[float, ...]:
    """Every task gains a little, but for the share of breaks that misleads most: one look, two, and the reference."""

    def rates_at(breaks: float) -> tuple[float, ...]:
        broken = rng.random((VERDICTS, units)) < breaks / (units + breaks)
        looks = [np.where(broken, -1.0, gains(rng, (VERDICTS, units), breaks / units)) for _ in range(2)]
        first, second = (gain_interval(looks[n - 1], error_rate(n), pairs=pairs * n).low > 0 for n in (1, 2))
        return first.mean(), (first | second).mean(), powers(looks[0], pairs)[1]

    # The highest of many estimates is too high, so the share that gave it is measured again.
    tried = np.geomspace(2.1, min(12, units), 12)
    _, ours, reference = tried[np.argmax([rates_at(breaks) for breaks in tried], axis=0)]
    first, both, _ = np.mean([rates_at(ours) for _ in range(4)], axis=0)
    return first, both, rates_at(reference)[2]


def show(title: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    heads = [*heads, *(f"{units} units" for units in SIZES)]
    print(f"\n{title}\n")
    for row in (heads, ["---"] * len(heads), *rows):
        print(f"| {' | '.join(row)} |")


def cell(values: Iterable[float]) -> str:
    return " / ".join(f"{100 * value:.1f}" for value in values)


def main() -> int:
    rng = np.random.default_rng(0)
    found = {
        (name, suite): [rates(rng, effect, suite, (VERDICTS, units)) for units in SIZES]
        for name, effect in EFFECTS.items()
        for suite in SUITES
    }
    for title, column in (("`better` with no mean effect", 0), ("Coverage of a true 10-point gain", 1)):
        rows = [[*case, *(cell(size[column]) for size in sizes)] for case, sizes in found.items()]
        show(f"{title}, % (one look / two looks / comparison)", ["effect", "suite"], rows)

    def power_at(
        gain: float, trials: int, units: int, effect: Effect = outright, suite: str = SUITES[0]
    ) -> tuple[float, ...]:
        test = drawn(rng, effect, suite, (VERDICTS, units), gain)
        return powers(test.measure(trials), test.pairs * trials)

    power = {
        (f"{100 * gain:.0f}", str(trials)): [power_at(gain, trials, units) for units in SIZES]
        for gain in (0.05, 0.08, 0.15, 0.25, 0.35)
        for trials in (1, 5)
    }
    rows = [[*case, *map(cell, sizes)] for case, sizes in power.items()]
    show("Power, % (Lorimer / reference formula / plain t)", ["true gain", "trials"], rows)
    rows = [
        [name, suite, *(cell(power_at(0.1, 5, units, effect, suite)[:2]) for units in SIZES)]
        for name, effect in (("outright", outright), ("even", even))
        for suite in SUITES
    ]
    show("Power for 10 points at 5 trials, % (Lorimer / reference formula)", ["effect", "suite"], rows)

    def promise(trials: int, units: int) -> str:
        gain = float(provable_gain(units, 2 * SEED_NOISE / trials))
        proved = f"{100 * power_at(gain, trials, units)[0]:.0f}%" if gain < 1 - SEED_SCORE else "out of reach"
        return f"{100 * gain:.0f} points: {proved}"

    rows = [[str(trials), *(promise(trials, units) for units in SIZES)] for trials in (1, 5)]
    show("The gain that a plan calls provable, and how often it is proved", ["trials"], rows)
    worst = {name: [worst_case(rng, units, *case) for units in SIZES] for name, case in HIDING.items()}
    rows = [[name, *map(cell, sizes)] for name, sizes in worst.items()]
    show("`better` when breaks hide behind even gains, % (one look / two looks / reference formula)", ["test"], rows)

    everything = [size for sizes in found.values() for size in sizes]
    false_better = max(max(size.false_better) for size in everything)
    false_better = max(false_better, *(size[1] for sizes in worst.values() for size in sizes))
    coverage = min(min(size.coverage) for size in everything)
    as_powerful = all(ours >= reference for sizes in power.values() for ours, reference, _ in sizes)
    print(f"\nAt most {false_better:.1%} false `better`, and coverage of at least {coverage:.1%}.")
    return int(false_better > 0.05 or coverage < 0.93 or not as_powerful)


if __name__ == "__main__":
    sys.exit(main())
