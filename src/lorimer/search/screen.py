"""An edit's trial on its own evidence, and its probes. They may discard or re-aim it, and never credit it."""

from __future__ import annotations

from typing import Literal, NamedTuple

from lorimer.search.ledger import Entry, Ledger
from lorimer.search.survey import Survey
from lorimer.search.triggers import Trigger, trigger_of
from lorimer.stats.effects import RELIEF

MOST_TRIES = 4
FAIL_ODDS, PASS_ODDS = 0.3, 5.0
ASTRAY = 0.2
"""The discount for an edit that missed its own evidence because another pattern sets it off."""


class Screen(NamedTuple):
    state: Literal["open", "passed", "inert", "failed"]
    discount: float = 1.0
    """Scales the prior odds that the edit helps. It is never above one."""
    trigger: Trigger = Trigger()


def screen(ledger: Ledger, survey: Survey, entry: Entry) -> Screen:
    if not entry.evidence:
        return Screen("passed")
    tried = _on_evidence(ledger, survey, entry)
    # A resumed search screens its edits again, and by now the tasks may look otherwise.
    raced = entry.replays or any(ledger.tapes[row].purpose != "screen" for row in entry.rows)
    if entry.fate == "kept" or (raced and tried.state == "open"):
        tried = Screen("passed")
    elif raced and tried.state != "passed":
        tried = Screen("passed", ASTRAY)
    if tried.state == "open" or entry.early:
        return tried
    trigger = trigger_of(ledger, survey, entry, go_on=entry.fate == "racing" and not raced and ledger.can_probe)
    if trigger.probe is not None:
        return Screen("open", trigger=trigger)
    if tried.state != "passed" and trigger.pattern not in (None, entry.edit.pattern):
        return Screen("passed", ASTRAY, trigger)
    return tried._replace(trigger=trigger)


def _on_evidence(ledger: Ledger, survey: Survey, entry: Entry) -> Screen:
    fired = [rollout for rollout in entry.screens if rollout.fired]
    if not fired and len(entry.screens) >= len(entry.evidence):
        return Screen("inert")
    solvable = survey.solvable(entry)
    odds = 1.0
    for rollout in fired:
        task = ledger.index[rollout.task]
        placebo = 1 - survey.failing[task]
        if rollout.fork and rollout.parent is not None:
            taped = ledger.reward[ledger.row[rollout.parent]]
            placebo = max(taped + 0.4 * (placebo - taped), 0.04)
        fixed = placebo + 0.85 * RELIEF * solvable[task] * (1 - placebo)
        reward = min(max(rollout.reward, 0.0), 1.0)
        odds *= (fixed / placebo) ** reward * ((1 - fixed) / (1 - placebo)) ** (1 - reward)
    # An edit that forks at once is dear to race, so more is asked of it here.
    enough = 2 * PASS_ODDS if entry.early else PASS_ODDS
    if odds >= enough:
        return Screen("passed")
    if odds <= FAIL_ODDS:
        return Screen("failed")
    if len(entry.screens) < MOST_TRIES:
        return Screen("open")
    return Screen("passed", odds / enough) if odds > 0.7 else Screen("failed")
