"""A run's events, in words."""

from __future__ import annotations

import re
from pathlib import Path

from lorimer.budget import Budget
from lorimer.cli.summaries import spending
from lorimer.records import Decision, Note, Proposed, Rollout
from lorimer.run.events import Event, Notice, Opened, Stage
from lorimer.run.plan import Plan


class Progress:
    def __init__(self) -> None:
        self.folder: Path | None = None
        self._budget: Budget | None = None
        self._stage, self._finished = Stage("starting"), 0
        self._fates: dict[str, str] = {}
        self._said: set[str] = set()

    def lines(self, event: Event) -> list[str]:
        """Takes an event in, and gives what is worth a line of its own."""
        match event:
            case Opened():
                self.folder, self._budget = event.folder, event.budget
                return [f"Run: {event.folder}"]
            case Stage():
                self._stage, self._finished = event, 0
                return [f"Stage: {event.name}"]
            case Notice():
                return self._new([event.text])
            case Plan():
                # The pilot changes a warning's numbers a little, which is no reason to repeat it.
                said = {re.sub(r"\d+", "", warning) for warning in self._said}
                return [_plan(event), *self._new([w for w in event.warnings if re.sub(r"\d+", "", w) not in said])]
            case Rollout():
                self._finished += 1
            case Proposed(edit=edit) if edit:
                self._fates[edit.id] = "racing"
                return [f"  {edit.id} from {edit.proposer}, for {event.pattern}: {_short(edit.manifest.change)}"]
            case Proposed(exhausted=False):
                return [f"  refused from {event.proposer}: {_short(event.refusal)}"]
            case Note() if event.text:
                return [f"  {event.role}: {_short(event.text)}"]
            case Decision() if self._fates.get(event.edit) != event.fate:
                self._fates[event.edit] = event.fate
                return [f"  {event.edit} {event.fate}: {event.reason}"]
        return []

    def status(self) -> str:
        stage, budget = self._stage, self._budget
        if budget is None:
            return "Starting. A local model is downloaded and converted on its first use."
        parts = [f"{stage.name} {self._finished}/{stage.rollouts}" if stage.rollouts else stage.name]
        parts.append(spending(budget.rollouts, budget.usage.tokens, budget.usage.cost, budget.seconds))
        if share := budget.caps.share(budget.spent, budget.seconds):
            parts.append(f"{share:.0%} of the budget")
        fates = list(self._fates.values())
        if stage.name == "search":
            parts.append(f"{fates.count('racing')} racing, {fates.count('kept')} kept")
        return " | ".join(parts)

    def _new(self, warnings: list[str]) -> list[str]:
        new = [warning for warning in warnings if warning not in self._said]
        self._said.update(new)
        return [f"Note: {warning}" for warning in new]


def _plan(plan: Plan) -> str:
    words = f"Plan: {len(plan.search)} search tasks"
    if plan.test and plan.provable:
        words += (
            f", and {len(plan.test)} sealed test tasks at {plan.trials} trial{'s' * (plan.trials > 1)} each, "
            f"which can prove a gain of about {100 * plan.provable:.0f} points"
        )
    return words + (f". The budget buys about {plan.rollouts:,} rollouts." if plan.rollouts else ".")


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 140 else f"{line[:139]}…"
