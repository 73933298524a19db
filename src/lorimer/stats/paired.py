"""The paired test. Arrays hold one value per unit on their last axis, so one call can serve many tests."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

MIN_UNITS = 5
"""With fewer units, the interval spans nearly every possible gain."""
COARSE_PAIRS = 5
"""Up to so many pairs of passes and failures for each unit, their noise keeps small, even gains from misleading."""
_UNSEEN = 2.0
"""How many more full differences a sample with no spread must allow for. With the usual one, the rule of three."""


class Interval(NamedTuple):
    mean: Floats
    low: Floats
    high: Floats


def error_rate(look: int = 1) -> float:
    """The chance allowed on each side of the interval at one look. All looks together stay within 5%."""
    return 0.05 * 0.5**look


def critical(units: ArrayLike, error: ArrayLike) -> Floats:
    """The t statistic that so many units exceed by chance at this error rate."""
    from scipy.special import stdtrit

    return np.asarray(-stdtrit(np.asarray(units, dtype=float) - 1, np.asarray(error, dtype=float)))


def half_width(squares: ArrayLike, units: ArrayLike, error: float, span: float = 1.0) -> Floats:
    """Half the interval, from the sum of squared deviations of differences between scores that lie within `span`."""
    n = np.asarray(units, dtype=float)
    # One more difference of full size stands in for the rare large change that a small sample tends to miss.
    return np.asarray(critical(n, error) * np.sqrt((np.asarray(squares) + span**2) / (n * (n - 1))))


def interval(differences: ArrayLike, error: float = error_rate(), span: float = 1.0, *, pairs: float = 1) -> Interval:
    """`pairs` is how many pairs of passes and failures make one difference. It is infinite for partial rewards."""
    values = np.asarray(differences, dtype=float)
    units = values.shape[-1]
    mean = values.mean(axis=-1)
    squares, deviations = values.var(axis=-1) * units, values - np.median(values, axis=-1, keepdims=True)
    above, below = ((np.maximum(side, 0) ** 2).sum(axis=-1) for side in (deviations, -deviations))
    # The usual level leaves little of the 5% to further looks at the same tasks, so those are more wary.
    uneven = 0.6 if error >= error_rate() else 2.0

    def reach(opposite: Floats) -> Floats:
        # Small, even gains look the same as ones that a rare, unsampled break cancels. Uneven ones do not.
        evenness = np.clip(1 - opposite / (uneven * span**2), 0, max(1 - COARSE_PAIRS / pairs, 0))
        return half_width(squares + _UNSEEN * span**2 * evenness, units, error, span)

    return Interval(mean, np.maximum(mean - reach(above), -span), np.minimum(mean + reach(below), span))


def unseen_share(flips: ArrayLike, units: ArrayLike, error: float) -> Floats:
    """How far the share of all tasks that flip may exceed the sample's: Clopper and Pearson's one-sided bound."""
    from scipy.special import betaincinv

    n = np.asarray(units, dtype=float)
    seen = np.minimum(flips, n - 1)
    return np.asarray(betaincinv(seen + 1, n - seen, 1 - 2 * error) - seen / n)


def gain_interval(differences: ArrayLike, error: float = error_rate(), *, pairs: float = 1) -> Interval:
    """The `interval` of a gain in reward, with ends that also bound a loss of a few breaks, and a gain of a few fixes.

    A sample with too few of them understates both the change and its spread. No proof of a gain or a loss changes.
    """
    values = np.asarray(differences, dtype=float)
    mean, low, high = interval(values, error, pairs=pairs)
    # Where most tasks flip outright, the few are those that do not.
    usual = np.asarray(np.trunc(np.median(values, axis=-1)))

    def widened(end: Floats, sign: int) -> Floats:
        """As a lower end. With a sign of -1, that is the upper end of the opposite change."""
        few = (np.maximum(sign * (usual[..., None] - values), 0) ** 2).sum(axis=-1)
        # Among units that are fixed, one that breaks lies twice as far down.
        once, twice = (size * unseen_share(few / size**2, values.shape[-1], error) for size in (1, 2))
        exact = np.clip(sign * mean - np.where(sign * usual > 0, np.maximum(once, twice), once), -1, end)
        return np.where((end <= 0) | ((sign * usual > 0) & (exact > 0)), exact, end)

    return Interval(mean, widened(low, 1), -widened(-high, -1))


def plain_z(changes: Iterable[tuple[str, float]]) -> float:
    """The paired z that papers report, from each task's unit and change. No verdict rests on it."""
    units = defaultdict(list)
    for unit, change in changes:
        units[unit].append(change)
    means = np.array([np.mean(each) for each in units.values()])
    return float(means.mean() * len(means) ** 0.5 / max(means.std(ddof=1), 1e-3)) if len(means) > 1 else 0.0


def best_of(rewards: Sequence[float], attempts: float) -> float:
    """The expected best reward of so many attempts at one task. Past the attempts seen, it is an upper bound."""
    ranked = sorted(rewards)

    def expected(draws: int) -> float:
        if not draws:
            return 0.0
        return sum(reward * comb(rank, draws - 1) for rank, reward in enumerate(ranked)) / comb(len(ranked), draws)

    # No attempt adds more than the one before it, so the last step seen bounds all later ones.
    below = min(int(attempts), len(ranked) - 1)
    return expected(below) + (attempts - below) * (expected(below + 1) - expected(below))
