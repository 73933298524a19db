"""What a paired test of a given size can prove."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from lorimer.stats.paired import Floats, error_rate, half_width, unseen_share

_Z_POWER = 0.8416  # The normal quantile of 80% power.
_LUMPINESS = 0.7  # An edit mostly fixes some tasks outright and leaves the rest, which would be 1. An even lift is 0.
_SIZES = np.unique(np.geomspace(2, 100_000, 600).astype(int))
_MOST_TRIALS = 50


def detectable(variance: ArrayLike, units: ArrayLike, error: float) -> Floats:
    """The mean that is told from zero with 80% power, when the units' differences have this variance."""
    spread, n = np.asarray(variance), np.asarray(units)
    return np.asarray(half_width(spread * (n - 1), n, error) + _Z_POWER * np.sqrt(spread / n))


def provable_gain(units: ArrayLike, noise: ArrayLike, error: float = error_rate()) -> Floats:
    """The smallest gain that is proved with 80% power. `noise` is what chance adds to a unit's variance."""
    gain = np.full(np.broadcast(units, noise).shape, 0.5)
    for _ in range(20):  # The spread of an edit's effects grows with its gain, so solve for a fixed point.
        share = np.minimum(gain, 0.5)
        gain = detectable(_LUMPINESS * share * (1 - share) + np.asarray(noise), units, error)
    return gain


def units_needed(distance: float, variance: float, error: float, *, to_margin: bool = False) -> int | None:
    """How many units would show a mean this far from zero, or from the margin. None if no practical suite would."""
    least = unseen_share(0, _SIZES, error) if to_margin else 0
    enough = _SIZES[np.maximum(detectable(variance, _SIZES, error), least) <= distance]
    return int(enough[0]) if enough.size else None


def trials_needed(distance: float, variance: float, noise: float, units: int, trials: int, error: float) -> int | None:
    """How many trials of the same units would. `noise` is the part of the variance that more trials shrink."""
    noise = min(noise, variance)
    more = np.arange(trials + 1, _MOST_TRIALS + 1)
    enough = more[detectable(variance - noise + noise * trials / more, units, error) <= distance]
    return int(enough[0]) if enough.size else None
