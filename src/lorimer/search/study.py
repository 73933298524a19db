"""What a search believes at each moment. The parts of a strategy read this, and keep no state of their own."""

from __future__ import annotations

import numpy as np

from lorimer.records import Decision, Diagnosis, Proposed, Record, Rollout
from lorimer.search.assess import Belief, assess
from lorimer.search.ledger import Entry, Ledger
from lorimer.search.objectives import Objective
from lorimer.search.screen import Screen, screen
from lorimer.search.survey import Survey
from lorimer.stats import effects
from lorimer.stats.effects import RELIEF, Floats

USUAL_RATES = np.array([0.24, 0.1, 0.08, 0.08, 0.08, 0.08, 0.1, 0.24])
HELPS, HARMS, CLASHES = 0.35, 0.06, 0.08
"""Before any evidence: the chance that an edit helps, that one that helps also harms, and that two early ones clash."""


class Study:
    """One regression over all edits and tasks, fitted an edit at a time with the others held at their expectations."""

    def __init__(self, ledger: Ledger, objective: Objective, seed: int) -> None:
        self.ledger = ledger
        self.objective = objective
        self.rng = np.random.default_rng(seed)
        self.screens: dict[str, Screen] = {}
        self.beliefs: dict[str, Belief] = {}
        """Of the edits that have passed their screen."""
        self._rates: Floats = USUAL_RATES
        self._shift: Floats = np.zeros((3, 0))
        self._shifts: dict[str, Floats] = {}
        self._survey: Survey | None = None
        self._stale: dict[str, None] = {}
        self._reviewed = 0

    def tell(self, record: Record, price: float = 0.0) -> None:
        ledger = self.ledger
        kept = ledger.incumbent.edit_ids
        if isinstance(record, Decision):
            self._shift_rows(ledger.entries[record.edit], np.zeros((3, len(ledger.tasks))))
        ledger.add(record, price)
        match record:
            case Rollout():
                differing = [edit for edit in (*record.edits, *kept) if (edit in kept) != (edit in record.edits)]
                if record.id in ledger.row:
                    column = np.zeros((3, 1))
                    for edit in differing:
                        column[:, 0] += self._shifts[edit][:, ledger.task[-1]]
                    self._shift = np.concatenate([self._shift, column], axis=1)
                    self._survey = None
                self._stale.update(dict.fromkeys(differing if record.parent is None else record.edits[-1:]))
            case Diagnosis():
                self._survey = None
            case Proposed(edit=edit) if edit:
                self._set_shift(ledger.entries[edit.id], None)
                self._stale[edit.id] = None
            case Decision():
                self._set_shift(ledger.entries[record.edit], self.beliefs.get(record.edit))
                if ledger.incumbent.edit_ids != kept:
                    self._review(ledger.entries)

    def touch(self, edit: str) -> None:
        """Have an edit assessed again."""
        self._stale[edit] = None

    def update(self) -> None:
        """Bring the beliefs up to date with what has been told."""
        ledger = self.ledger
        if len(ledger.tapes) >= self._reviewed + 10 + self._reviewed // 20:
            self._review({edit: entry for edit, entry in ledger.entries.items() if entry.fate != "discarded"})
        for edit in self._stale:
            entry = ledger.entries[edit]
            if edit not in self.screens or self.screens[edit].state == "open":
                self.screens[edit] = self._screen(entry)
            if self.screens[edit].state == "passed":
                self._assess(entry)
        self._stale.clear()

    @property
    def survey(self) -> Survey:
        if self._survey is None:
            self._survey = Survey(self.ledger, self._shift, self._rates)
        return self._survey

    @property
    def closing(self) -> bool:
        """Whether what is left is better spent on settling edits than on finding more."""
        ledger = self.ledger
        reserve = max(0.03 * ledger.total, min(12 * ledger.price("fresh"), 0.25 * ledger.total))
        return ledger.left < reserve + ledger.price("proposal")

    def _review(self, entries: dict[str, Entry]) -> None:
        self._reviewed = len(self.ledger.tapes)
        for _ in range(2):
            self._rates = (self.survey.rates.sum(axis=0) + 20 * USUAL_RATES) / (len(self.ledger.tasks) + 20)
            self._survey = None
        self._stale.update(dict.fromkeys(entries))

    def _screen(self, entry: Entry) -> Screen:
        if self.objective.thrifty or entry.fate == "kept":
            return Screen("passed")
        return screen(self.ledger, self.survey, entry)

    def _assess(self, entry: Entry) -> None:
        if entry.rows or entry.fate == "kept":
            self._set_shift(entry, None)
            survey = Survey(self.ledger, self._shift, self._rates, entry)
        else:
            survey = self.survey
        belief = self.beliefs[entry.edit.id] = assess(self.ledger, survey, entry, self._prior(entry), self.objective)
        self._set_shift(entry, belief)

    def _prior(self, entry: Entry) -> Floats:
        """Learned from the other edits of the same proposer."""
        entries, edit = self.ledger.entries, entry.edit
        peers = [b.helps for e, b in self.beliefs.items() if e != edit.id and entries[e].edit.proposer == edit.proposer]
        helps = (sum(peers) + 10 * HELPS) / (len(peers) + 10)
        odds = helps / (1 - helps) * self.screens[edit.id].discount
        if entry.fate == "kept":
            odds *= 4  # The rollouts that it was kept on lose weight as the incumbent moves on.
        rivals = sum(entries[e].early for e in self.ledger.incumbent.edit_ids if e != edit.id) if entry.early else 0
        harms = 1 - (1 - HARMS) * (1 - CLASHES) ** rivals
        return effects.prior(odds / (1 + odds), 0.08 if entry.evidence else 0.6, harms)

    def _set_shift(self, entry: Entry, belief: Belief | None) -> None:
        """Record what an edit does to the rows in which it differs from the incumbent."""
        ledger, kept = self.ledger, entry.fate == "kept"
        shift = np.zeros((3, len(ledger.tasks)))
        if belief:
            shift[1] = np.log1p(-RELIEF * belief.helped)
            shift[2] = np.log1p(-belief.harm)
            if kept:
                shift[1:] *= -1
                shift[0] = 1.5 * np.log1p(-0.9 * belief.helped)
            else:
                shift[0] = 0.5 * np.log1p(-0.9 * belief.helped)
        shift[0, entry.seen] = (-2.0 if belief else 0.0) if kept else -20.0
        self._shift_rows(entry, shift)

    def _shift_rows(self, entry: Entry, shift: Floats) -> None:
        ledger = self.ledger
        change = shift - self._shifts.get(entry.edit.id, 0.0)
        self._shifts[entry.edit.id] = shift
        rows = np.array(entry.rows, np.intp)
        if entry.fate == "kept":
            rows = np.delete(np.arange(len(ledger.tapes)), rows)
        if len(rows):
            self._shift[:, rows] += change[:, ledger.task[rows]]
            self._survey = None
