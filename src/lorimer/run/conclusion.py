"""From pairs of rollouts to a verdict."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np

from lorimer.records import Rollout, Task
from lorimer.stats.paired import Floats, Interval, best_of, error_rate, interval
from lorimer.stats.power import trials_needed, units_needed

Objective = Literal["accuracy", "cost"]
Outcome = Literal["better", "cheaper", "inconclusive", "worse"]
Requirement = Literal["better", "no-worse"]
Both = tuple[float, float]
"""A figure before and after."""

MARGIN = 0.05
"""The loss of score that still counts as no worse, unless the user states another."""


@dataclass(frozen=True)
class Verdict:
    """Every mean counts each unit once, however many tasks it has. Figures are None where nothing was measured."""

    verdict: Outcome
    gain: float
    interval: tuple[float, float]
    before: float | None = None
    after: float | None = None
    test_tasks: int = 0
    units: int = 0
    trials: int = 0
    """The most that any task had."""
    look: int = 1
    margin: float = MARGIN
    pass_rate: Both | None = None
    tokens: Both | None = None
    """Per task when run afresh, as are `dollars` and `seconds`."""
    dollars: Both | None = None
    seconds: Both | None = None
    saving: tuple[float, float] | None = None
    """The interval of the share of cost saved: in dollars if they are known, and otherwise in tokens."""
    retry_ceiling: float | None = None
    """The most that the seed could score by keeping its best attempt, with as many tokens as the candidate."""
    more_tasks: int | None = None
    """How many more test tasks would probably settle an inconclusive verdict."""
    more_trials: int | None = None
    """How many more trials of each task would. None if none would, or one trial left their noise unknown."""
    cut_short: bool = False
    """Whether the budget ran out before all planned rollouts were made."""

    def meets(self, requirement: Requirement) -> bool:
        """Whether a gain is proved, or for `no-worse` that any loss is within the margin."""
        if requirement == "better":
            return self.verdict == "better"
        return self.interval[0] >= -self.margin

    def sentence(self) -> str:
        if self.before is None or self.after is None:
            return "Inconclusive: the harness is unchanged, so nothing was spent on testing it."
        low, high = (100 * end for end in self.interval)
        groups = f" in {self.units} groups" if self.units != self.test_tasks else ""
        short = ", all that the budget paid for" if self.cut_short else ""
        return (
            f"{self.verdict.capitalize()}: the score went from {self.before:.1%} to {self.after:.1%} on "
            f"{self.test_tasks} test tasks{groups}{short} ({100 * self.gain:+.1f} points, "
            f"{100 - 200 * error_rate(self.look):g}% interval {low:+.1f} to {high:+.1f}).{self._advice()}"
        )

    def _advice(self) -> str:
        if self.verdict == "inconclusive":
            if self.more_tasks is None:
                return " No suite of a practical size would settle so small a difference."
            if not self.more_tasks:
                return f" Any difference is under {100 * max(map(abs, self.interval)):.1f} points."
            trials = f", or {self.more_trials} more trials of each," if self.more_trials else ""
            return f" About {self.more_tasks} more test tasks{trials} would probably settle it."
        if self.saving and self.saving[0] > 0 and self.verdict != "worse":
            within = f", and any loss is within {100 * self.margin:g} points" if self.verdict == "cheaper" else ""
            return f" It costs at least {self.saving[0]:.0%} less{within}."
        if self.verdict == "better" and self.retry_ceiling and self.after and self.retry_ceiling >= self.after:
            return f" Retrying the original with the same tokens could reach up to {self.retry_ceiling:.1%}."
        return ""


class Pair(NamedTuple):
    task: Task
    before: Rollout
    after: Rollout


Trials = Sequence[Pair]


class Table:
    """Pairs by unit and task. Trials are averaged within a task, and tasks within a unit."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        units: dict[str, dict[str, list[Pair]]] = defaultdict(lambda: defaultdict(list))
        for pair in pairs:
            units[pair.task.unit][pair.task.id].append(pair)
        self.units = [list(tasks.values()) for tasks in units.values()]
        self.tasks = [trials for unit in self.units for trials in unit]
        rewards = [rollout.reward for pair in pairs for rollout in (pair.before, pair.after)]
        self.floor, self.top = min(0.0, *rewards), max(1.0, *rewards)
        self.span = self.top - self.floor

    def by_unit(self, of_task: Callable[[Trials], float]) -> Floats:
        return np.array([fmean(map(of_task, unit)) for unit in self.units])

    def sides(self, value: Callable[[Rollout], float]) -> tuple[Floats, Floats]:
        return (
            self.by_unit(lambda trials: fmean(value(pair.before) for pair in trials)),
            self.by_unit(lambda trials: fmean(value(pair.after) for pair in trials)),
        )

    def means(self, value: Callable[[Rollout], float]) -> Both:
        before, after = self.sides(value)
        return float(before.mean()), float(after.mean())

    def noise(self) -> float | None:
        """The variance that chance adds to a unit's difference. None until a task has had two trials."""
        repeated = [[p.after.reward - p.before.reward for p in trials] for trials in self.tasks if len(trials) > 1]
        if not repeated:
            return None
        per_trial = fmean(float(np.var(differences, ddof=1)) for differences in repeated)
        return per_trial * fmean(1 / sum(map(len, unit)) for unit in self.units)


def conclude(
    pairs: Sequence[Pair], *, objective: Objective, margin: float, pass_at: float, error: float, look: int = 1
) -> Verdict:
    """Test the pairs, allowing this error rate on each side."""
    table = Table(pairs)
    before, after = table.sides(lambda rollout: rollout.reward)
    gain = interval(after - before, error, table.span)
    priced = all(rollout.afresh.cost is not None for pair in pairs for rollout in (pair.before, pair.after))
    tokens = table.means(lambda rollout: rollout.afresh.tokens)
    dollars = table.means(lambda rollout: rollout.afresh.cost or 0.0) if priced else None
    in_dollars = dollars is not None and dollars[0] > 0
    saving = _saving(*table.sides(lambda r: (r.afresh.cost or 0.0) if in_dollars else r.afresh.tokens), error)
    verdict = Verdict(
        verdict=_outcome(gain, saving if objective == "cost" else None, margin),
        gain=float(after.mean()) - float(before.mean()),
        interval=(float(gain.low), float(gain.high)),
        before=float(before.mean()),
        after=float(after.mean()),
        test_tasks=len(table.tasks),
        units=len(table.units),
        trials=max(map(len, table.tasks)),
        look=look,
        margin=margin,
        pass_rate=table.means(lambda rollout: rollout.reward >= pass_at),
        tokens=tokens,
        dollars=dollars,
        seconds=table.means(lambda rollout: rollout.seconds),
        saving=saving,
        retry_ceiling=_retry_ceiling(table, max(1.0, tokens[1] / tokens[0])) if tokens[0] else None,
    )
    if verdict.verdict != "inconclusive":
        return verdict
    return _with_what_would_settle(verdict, table, float(np.var(after - before, ddof=1)), objective)


def _outcome(gain: Interval, saving: tuple[float, float] | None, margin: float) -> Outcome:
    if gain.low > 0:
        return "better"
    # Both claims must hold for this one to, so each may use the whole error rate.
    if saving and saving[0] > 0 and gain.low >= -margin:
        return "cheaper"
    return "worse" if gain.high < 0 else "inconclusive"


def _saving(before: Floats, after: Floats, error: float) -> tuple[float, float] | None:
    if not before.any():
        return None
    saved = interval(before - after, error, span=max(before.max(), after.max()))
    return float(saved.low / before.mean()), min(1.0, float(saved.high / before.mean()))


def _retry_ceiling(table: Table, attempts: float) -> float:
    best = table.by_unit(lambda trials: best_of([pair.before.reward for pair in trials], attempts, table.floor))
    return min(table.top, float(best.mean()))


def _with_what_would_settle(verdict: Verdict, table: Table, variance: float, objective: Objective) -> Verdict:
    """Size the next look, supposing that the estimate is the truth."""
    size, error = abs(verdict.gain), error_rate(verdict.look + 1)
    # A small difference is settled sooner by showing that it is within the margin.
    distance = max(size, verdict.margin + verdict.gain if objective == "cost" else verdict.margin - size)
    units = units_needed(distance, variance, error, table.span)
    if units is None:
        return verdict
    more_tasks = round(max(0, units - verdict.units) * verdict.test_tasks / verdict.units)
    noise = table.noise()
    if noise is None or not more_tasks:
        return replace(verdict, more_tasks=more_tasks)
    trials = trials_needed(distance, variance, noise, verdict.units, verdict.trials, error, table.span)
    return replace(verdict, more_tasks=more_tasks, more_trials=trials and trials - verdict.trials)
