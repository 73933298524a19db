"""What the tapes say about each task."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lorimer.search.ledger import Entry, Ints, Ledger
from lorimer.stats import effects
from lorimer.stats.effects import FAILURE_RATES, Floats, Tally


class Survey:
    """The incumbent's tasks as they stand, or as they would without one edit.

    `shift` holds four logs for each row: its weight as a sample of the incumbent, and the factors by which the edits
    that set it apart from the incumbent are expected to scale its failures, its passes and its cost.
    """

    def __init__(self, ledger: Ledger, shift: Floats, prior: Floats, without: Entry | None = None) -> None:
        self._ledger, self._prior = ledger, prior
        self.size = shift.shape[1]
        self.task, self.reward = ledger.task, ledger.reward
        self._factors = np.exp(shift)
        self.weight: Floats = self._factors[0].copy()
        if without:
            self.weight[without.rows] = 0
        self.tally = self._tally(self.task, self.reward, self.weight, self._factors)
        self.rates = effects.failure_rates(self.tally, prior)
        self.failing: Floats = self.rates @ FAILURE_RATES

    def tally_of(self, rows: Ints) -> Tally:
        factors = self._factors[:, rows]
        return self._tally(self.task[rows], self.reward[rows], factors[0], factors)

    def solvable(self, without: Entry | None = None) -> Floats:
        """Each task's chance of being within the model's reach. Passes under any harness show that it is."""
        tries, reward = self._ledger.tries - without.tries if without else self._ledger.tries
        odds_against: Floats = 0.35 * (1 + tries - reward) * np.exp(-2.3 * reward)
        return 1 / (1 + odds_against)

    def share(self, pattern: str) -> Floats:
        """The share of each task's failures that a pattern causes."""
        index = self._ledger.patterns.get(pattern)
        return np.ones(len(self.failing)) if index is None else self._shares([index])[0]

    @cached_property
    def shares(self) -> Floats:
        """The same for each of the ledger's patterns."""
        return self._shares(range(len(self._ledger.patterns)))

    @cached_property
    def presence(self) -> Floats:
        """The chance that each pattern is present in each failed row, from its own diagnosis and its task's."""
        share, blamed = np.minimum(self.shares, 0.7)[:, self.task], self._ledger.blame[:, : self.size] > 0
        return np.where(blamed, 0.4 + 0.6 * share / 0.7, share)

    @cached_property
    def losses(self) -> list[float]:
        """The mean reward that each of the ledger's patterns costs on solvable tasks."""
        losses: list[float] = (self.shares @ (self.failing * self.solvable()) / len(self.failing)).tolist()
        return losses

    @cached_property
    def usual(self) -> Floats:
        """For each row, its task's mean reward with that row left out, so that a tape's luck is not in its weight."""
        failing = self._prior @ FAILURE_RATES
        strength = failing * (1 - failing) / (self._prior @ (FAILURE_RATES - failing) ** 2) - 1
        reward = self.tally.reward[self.task] - self.weight * self.reward
        usual: Floats = (reward + strength * (1 - failing)) / (self.tally.trials[self.task] - self.weight + strength)
        return usual

    @cached_property
    def row_cost(self) -> Floats:
        """What each row would have cost without the other edits that set it apart from the incumbent."""
        cost: Floats = self._ledger.cost[: self.size] / self._factors[3]
        return cost

    @cached_property
    def cost(self) -> Floats:
        """Each task's mean cost, or that of all tasks where none is known."""
        total = np.bincount(self.task, self.weight * self.row_cost, len(self.failing))
        cost: Floats = (total + 0.01 * total.sum() / self.tally.trials.sum()) / (self.tally.trials + 0.01)
        return cost

    @cached_property
    def is_diagnosed(self) -> NDArray[np.bool_]:
        return np.asarray(self._ledger.blame[:, : self.size].any(axis=0))

    @cached_property
    def diagnosed(self) -> Floats:
        return np.bincount(self.task, self.weight * self.is_diagnosed, len(self.failing)).astype(float)

    def _shares(self, patterns: Sequence[int]) -> Floats:
        tasks, blame = len(self.failing), self._ledger.blame[:, : self.size]
        blamed = np.array([np.bincount(self.task, self.weight * blame[p], tasks) for p in patterns], np.float64)
        return effects.pattern_shares(blamed.reshape(-1, tasks), self.diagnosed)

    def _tally(self, task: Ints, reward: Floats, weight: Floats, factors: Floats) -> Tally:
        tasks = len(self._ledger.tasks)
        trials = np.bincount(task, weight, tasks).astype(np.float64) + 1e-9
        scales = ((np.bincount(task, weight * factor, tasks) + 1e-9) / trials for factor in factors[1:3])
        return Tally(trials, np.bincount(task, weight * reward, tasks).astype(float), *scales)
