"""What probes show of an edit that forks late: which pattern sets it off, and whether that pattern does harm.

A probe replays a tape up to the fork and stops, so it costs no model call and says nothing of the edit's result.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from lorimer.search.ledger import Entry, Ledger
from lorimer.search.survey import Survey
from lorimer.stats.effects import Floats

MOST_FAILURES, MOST_PASSES = 14, 12
"""The probes of one edit, on each kind of tape."""
SURE = 0.8
_UNSELECTIVE = np.array([0.9, 0.1])
"""How often an edit fires that no pattern sets off: nearly always, or seldom."""
_STRAY = np.array([0.08, 0.25, 0.6]), np.array([0.45, 0.45, 0.1])
"""How often an edit fires without its pattern, and the chances of each."""
_IN_PASSES = np.array([0.25, 0.75])
"""How often a pattern shows in the passes of a task that is prone to it: if it does harm, and if it does none."""
_MOST_USES, _MOST_ODDS = 3, 8.0


class Trigger(NamedTuple):
    pattern: str | None = None
    """The one that sets the edit off, if that is clear."""
    harmless: float = 1.0
    """Scales the odds that this pattern costs nothing."""
    probe: int | None = None
    """The row to probe next, if there is more to learn."""


def trigger_of(ledger: Ledger, survey: Survey, entry: Entry, *, go_on: bool) -> Trigger:
    if not ledger.patterns:
        return Trigger()
    failed = {row: fired for row, (fired, _) in entry.probes.items() if ledger.reward[row] < ledger.pass_at}
    located = len(failed) == MOST_FAILURES or len(failed) < len(entry.probes)
    firing = np.concatenate([0.2 + 0.75 * survey.presence, np.repeat(_UNSELECTIVE[:, None], survey.size, axis=1)])
    seen = {ledger.row[one.parent]: one.fired for one in entry.screens if one.parent is not None} | failed
    chances = np.where(list(seen.values()), firing[:, list(seen)], 1 - firing[:, list(seen)]).prod(axis=1)
    chances[ledger.patterns.get(entry.edit.pattern, -1)] *= 5
    chances /= chances.sum()
    if go_on and not located and chances.max() < 0.93:
        doubt = chances @ firing**2 - (chances @ firing) ** 2
        appeal = np.where(doubt > 0.005, doubt, 0) * survey.is_diagnosed * survey.weight**0.3
        if (row := _best(ledger, entry, appeal)) is not None:
            return Trigger(probe=row)
    if (index := int(chances.argmax())) >= len(ledger.patterns) or chances[index] < SURE:
        return Trigger()
    return _on_passes(ledger, survey, entry, list(ledger.patterns)[index], go_on=go_on)


def _on_passes(ledger: Ledger, survey: Survey, entry: Entry, pattern: str, *, go_on: bool) -> Trigger:
    """A pattern that is as common in the passes of its tasks as in their failures is not why they fail."""
    share = survey.share(pattern)[survey.task]
    rows = [row for row in entry.probes if ledger.reward[row] >= ledger.pass_at]
    if go_on and len(rows) < MOST_PASSES:
        uses = np.bincount(np.array(ledger.probed, np.intp), minlength=survey.size)
        blamed = np.bincount(survey.task, ledger.blame[ledger.patterns[pattern], : survey.size])[survey.task]
        prone = (blamed > 0) & (share > 0.25)
        appeal = share / (1 + uses) * (prone & (survey.reward >= ledger.pass_at) & (uses < _MOST_USES))
        for peer in ledger.entries.values():
            if peer.pattern == pattern:  # There the pattern may have shown, and been mended.
                appeal[peer.rows] = 0
        if (row := _best(ledger, entry, appeal)) is not None:
            return Trigger(probe=row)
    fired, repeats = np.array([entry.probes[row] for row in rows], float).reshape(-1, 2).T
    stray, chances = _STRAY
    firing = 1 - (1 - stray[:, None]) * (1 - _IN_PASSES[:, None, None] * np.minimum(share[rows] / 0.65, 0.95))
    harmful, harmless = (np.where(fired, firing, 1 - firing) ** (1 / (1 + repeats))).prod(axis=2) @ chances
    # The trigger may be something that only goes with the pattern, so no one edit settles it.
    return Trigger(pattern, min(0.2 + 0.8 * float(harmless / harmful), _MOST_ODDS))


def chance_of_harm(odds: list[float]) -> float:
    """That a pattern does harm, from what each of its edits says."""
    return max(1 / (1 + 0.25 * math.prod(odds)), 0.1)


def _best(ledger: Ledger, entry: Entry, appeal: Floats) -> int | None:
    appeal[entry.seen[ledger.task]] = 0
    appeal[list(entry.probes)] = 0
    while appeal[row := int(appeal.argmax())] > 0:
        edits = ledger.tapes[row].edits
        if entry.edit.id not in edits and ledger.toggled(entry.edit.id, edits):
            return row
        appeal[row] = 0
    return None
