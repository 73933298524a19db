"""A paired test that looks after each trial of every task, and may stop there."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lorimer.stats.paired import error_rate, half_width, unseen_share

_EARLY_ERROR = 0.01
"""What the early looks share on each side. With the last look's 2.5%, coverage stays at 93% or more."""
_Z_FUTILE = 1.2816  # The normal quantile of a one in ten chance.


def error_after(trials: int, most: int) -> float:
    """The error rate allowed on each side when the test ends after so many trials."""
    return error_rate() if trials == most else _EARLY_ERROR / (most - 1)


def futile(
    lead: ArrayLike, variance: ArrayLike, noise: ArrayLike, units: int, done: float, *, to_margin: bool = False
) -> NDArray[np.bool_]:
    """Whether the last look is unlikely to clear a bound that the mean is now past by `lead`.

    `noise` is the part of the units' variance that trials shrink, and `done` the share of the trials made so far.
    """
    removable = np.minimum(noise, variance) * (1 - done)
    needed = half_width((np.asarray(variance) - removable) * (units - 1), units, error_rate())
    if to_margin:
        needed = np.maximum(needed, unseen_share(0, units, error_rate()))
    return np.asarray(np.asarray(lead) + _Z_FUTILE * np.sqrt(removable / units) < needed)
