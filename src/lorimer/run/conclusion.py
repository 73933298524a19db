"""From pairs of rollouts to a verdict."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from lorimer.run.table import Both, Table
from lorimer.stats.paired import Floats, Interval, best_of, interval, unseen_share
from lorimer.stats.power import trials_needed, units_needed

Objective = Literal["accuracy", "cost"]
Outcome = Literal["better", "cheaper", "inconclusive", "worse"]
Requirement = Literal["better", "no-worse"]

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
    confidence: float = 0.95
    """The level of the intervals. It is higher at a later look, and when a comparison stops early."""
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
        return self.verdict != "worse" and self.interval[0] >= -self.margin

    def sentence(self) -> str:
        if self.before is None or self.after is None:
            return "Inconclusive: the harness is unchanged, so nothing was spent on testing it."
        low, high = (100 * end for end in self.interval)
        groups = f" in {self.units} groups" if self.units != self.test_tasks else ""
        short = ", all that the budget paid for" if self.cut_short else ""
        return (
            f"{self.verdict.capitalize()}: the score went from {self.before:.1%} to {self.after:.1%} on "
            f"{self.test_tasks} test tasks{groups}{short} ({100 * self.gain:+.1f} points, "
            f"{100 * self.confidence:.4g}% interval {low:+.1f} to {high:+.1f}).{self._advice()}"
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


def unchanged(margin: float) -> Verdict:
    """The verdict on a harness against itself, which needs no test."""
    return Verdict("inconclusive", 0.0, (0.0, 0.0), margin=margin)


def conclude(
    table: Table, objective: Objective, margin: float, pass_at: float, *, error: float, next_error: float, look: int = 1
) -> Verdict:
    """Test the pairs, allowing `error` on each side. Advice is for a further test that allows `next_error`."""
    before, after = float(table.before.mean()), float(table.after.mean())
    gain = table.gain(error, look)
    priced = all(rollout.afresh.cost is not None for rollout in table.rollouts)
    tokens = table.means(lambda rollout: rollout.afresh.tokens)
    dollars = table.means(lambda rollout: rollout.afresh.cost or 0.0) if priced else None
    in_dollars = dollars is not None and dollars[0] > 0
    saving = _saving(*table.sides(lambda r: (r.afresh.cost or 0.0) if in_dollars else r.afresh.tokens), error)
    verdict = Verdict(
        verdict=_outcome(gain, saving if objective == "cost" else None, margin),
        gain=after - before,
        interval=(float(gain.low), float(gain.high)),
        before=before,
        after=after,
        test_tasks=len(table.tasks),
        units=len(table.units),
        trials=max(map(len, table.tasks)),
        look=look,
        confidence=1 - 2 * error,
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
    return _with_what_would_settle(verdict, table, objective, next_error)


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
    best = table.by_unit(lambda trials: best_of([pair.before.reward for pair in trials], attempts))
    return min(1.0, float(best.mean()))


def _with_what_would_settle(verdict: Verdict, table: Table, objective: Objective, error: float) -> Verdict:
    """Size a further test, supposing that the estimate is the truth."""
    size, variance, noise = abs(verdict.gain), table.variance, table.noise
    # A small difference is settled sooner by showing that it is within the margin.
    distance = max(size, verdict.margin + verdict.gain if objective == "cost" else verdict.margin - size)
    to_margin = distance > size
    units = units_needed(distance, variance, error, to_margin=to_margin)
    if units is None:
        return verdict
    more_tasks = round(max(0, units - verdict.units) * verdict.test_tasks / verdict.units)
    if noise is None or not more_tasks or (to_margin and unseen_share(0, verdict.units, error) > distance):
        return replace(verdict, more_tasks=more_tasks)
    trials = trials_needed(distance, variance, noise, verdict.units, verdict.trials, error)
    return replace(verdict, more_tasks=more_tasks, more_trials=trials and trials - verdict.trials)
