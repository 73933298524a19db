"""What an edit is worth, from what it does to accuracy and to cost."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lorimer.stats.effects import Floats


@dataclass(frozen=True)
class Objective:
    gain: float
    loss: float
    """The worth of accuracy gained, and the price of accuracy lost."""
    saving: float
    """The worth of a saving, on a log scale: the accuracy for which cost may grow e-fold."""
    upkeep: float = 0.002
    """What any edit must earn, since someone has to read and maintain it."""

    def worth(self, effect: Floats, saving: float) -> Floats:
        return np.where(effect > 0, self.gain, self.loss) * effect + self.saving * saving - self.upkeep

    @property
    def thrifty(self) -> bool:
        return self.saving > self.gain


OBJECTIVES = {
    "accuracy": Objective(gain=1.0, loss=1.0, saving=0.015),
    "cost": Objective(gain=0.0, loss=4.0, saving=0.1),
}
