"""What a search believes at each moment. The parts of a strategy read this, and keep no state of their own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from lorimer.records import Decision, Diagnosis, Note, Proposed, Record, Rollout
from lorimer.search.assess import Belief, assess
from lorimer.search.jobs import Probe, Propose, Run
from lorimer.search.ledger import Entry, Ledger, extended
from lorimer.search.objectives import Objective
from lorimer.search.screen import Screen, screen
from lorimer.search.survey import Survey
from lorimer.search.triggers import chance_of_harm
from lorimer.stats import effects
from lorimer.stats.effects import RELIEF, Floats

USUAL_RATES = np.array([0.24, 0.1, 0.08, 0.08, 0.08, 0.08, 0.1, 0.24])
UPHEAVAL = 0.07
"""A change in mean reward after which every discarded edit is looked at again."""
HELPS, CLASHES = 0.35, 0.11
"""Before any evidence: the chance that an edit helps, and that two that fork at once clash."""
HARMS_EARLY, HARMS_LATE, HARMS_STOCK = 0.16, 0.06, 0.1
"""The chance that an edit that helps also harms: one that touches every rollout, one that forks late, a library's."""
FEWEST = 3
"""The rollouts before which no edit is kept."""
SHORT_RACE = 7
"""The rollouts that it takes to learn anything of an edit."""
ROOM = 400_000
"""Discarded edits times tasks. An edit takes memory for each task, so past this the oldest are forgotten for good."""


class Study:
    """One regression over all edits and tasks, fitted an edit at a time with the others held at their expectations."""

    def __init__(self, ledger: Ledger, objective: Objective, seed: int) -> None:
        self.ledger = ledger
        self.objective = objective
        self.rng = np.random.default_rng(seed)
        self.screens: dict[str, Screen] = {}
        self.beliefs: dict[str, Belief] = {}
        """Of the edits that have passed their screen."""
        self.changed: dict[str, None] = {}
        """The edits that were assessed since the last rollout."""
        self.pass_rate = 0.5
        self.hit_rate = 0.16
        """The share of paid proposals that help."""
        self._rates: Floats = USUAL_RATES
        self._shift: Floats = np.zeros((4, 0))
        self._shifts: dict[str, Floats] = {}
        self._survey: Survey | None = None
        self._stale: dict[str, None] = {}
        self._news: dict[str, float] = {}
        self._harmless: dict[str, list[float]] = defaultdict(list)
        self._reviewed = 0
        self._discarded: dict[str, None] = {}
        self._forgotten: set[str] = set()
        self._helps: dict[str, float] = {}
        """Of each belief, also once it is forgotten."""
        self._no_shift, self._no_tries = np.zeros((4, len(ledger.tasks))), np.zeros_like(ledger.tries)

    def tell(self, record: Record, price: float = 0.0) -> None:
        ledger = self.ledger
        if isinstance(record, Rollout) and not ledger.knows(record):
            return
        kept = ledger.incumbent.edit_ids
        if isinstance(record, Decision):
            self._shift_rows(ledger.entries[record.edit], self._no_shift)
        ledger.add(record, price)
        match record:
            case Rollout():
                self.changed.clear()
                in_both = set(kept).intersection(record.edits)
                differing = [edit for edit in (*record.edits, *kept) if edit not in in_both]
                if record.id in ledger.row:
                    shifts = [self._shifts[edit][:, ledger.task[-1]] for edit in differing]
                    self._shift = extended(self._shift, sum(shifts))
                    self._survey = None
                measured = differing if record.parent is None else record.edits[-1:]
                for edit in measured:
                    self._hear(edit, (1 if record.fired else 0.3) / len(measured) ** 0.5)
            case Diagnosis():
                self._survey = None
            case Note(role="probe") if (probed := Probe.subject_of(record)[0]) in ledger.entries:
                self._stale[probed] = None
            case Proposed(edit=edit) if edit:
                self._set_shift(ledger.entries[edit.id], None)
                self._stale[edit.id] = None
            case Decision():
                self._set_shift(ledger.entries[record.edit], self.beliefs.get(record.edit))
                self._make_room(record)
                if ledger.incumbent.edit_ids != kept and self.screens:  # With none, the history is still being read.
                    self._review(edit for edit in ledger.entries if self._is_near(edit, record))

    def update(self) -> None:
        """Bring the beliefs up to date with what has been told."""
        ledger = self.ledger
        if len(ledger.tapes) >= self._reviewed + 10 + self._reviewed // 12:
            self._review(ledger.live)
        self._stale = {edit: None for edit in self._stale if edit not in self._forgotten}
        for edit in self._stale:
            entry = ledger.entries[edit]
            self._news[edit] = 0.0
            if edit not in self.screens or self.screens[edit].state == "open":
                _, _, trigger = self.screens[edit] = self._screen(entry)
                if trigger.pattern:
                    entry.pattern = trigger.pattern
                    self._harmless[trigger.pattern].append(trigger.harmless)
            if self.screens[edit].state == "passed":
                self._assess(entry)
        self.changed.update(self._stale)
        self._stale.clear()

    def refit(self) -> None:
        """Each belief rests on the others, so after a whole history has been told they need a few rounds to agree."""
        for _ in range(2):
            self.update()
            self._review(self.ledger.live)

    def harmful(self, pattern: str) -> float:
        """The chance that a pattern makes rollouts fail, against that of one of which probes have shown nothing."""
        return chance_of_harm(self._harmless[pattern]) / chance_of_harm([])

    @property
    def survey(self) -> Survey:
        if self._survey is None:
            self._survey = Survey(self.ledger, self._shift, self._rates)
        return self._survey

    @property
    def closing(self) -> bool:
        """Whether what is left is better spent on settling edits than on finding more."""
        ledger = self.ledger
        reserve = max(0.02 * ledger.total, min(12 * ledger.price("fresh"), 0.25 * ledger.total))
        return ledger.priced_out or ledger.left < reserve + ledger.price("proposal")

    @property
    def stretched(self) -> bool:
        """Whether the edits that are racing need all that is left, so that no more should be bought or screened."""
        ledger = self.ledger
        racing = sum(entry.fate == "racing" and edit in self.beliefs for edit, entry in ledger.live.items())
        return ledger.left < SHORT_RACE * racing * ledger.price("fresh")

    @property
    def spoken_for(self) -> bool:
        """Whether edits that are being written or screened will need all that is left, so that idle workers wait."""
        ledger = self.ledger
        runs = [job for job in ledger.pending if isinstance(job, Run)]
        coming = sum(isinstance(job, Propose) for job in ledger.pending)
        if not coming and not any(run.purpose == "screen" for run in runs):
            return False
        racing = sum(entry.fate == "racing" for entry in ledger.live.values())
        return ledger.left < (len(runs) + SHORT_RACE * (coming + racing)) * ledger.price("fresh")

    @property
    def untried(self) -> bool:
        """Whether an edit that may be worth keeping has yet to have the rollouts that this takes."""
        racing = (self.beliefs.get(edit) for edit, entry in self.ledger.live.items() if entry.fate == "racing")
        return any(belief is None or (belief.trials < FEWEST and belief.worth > 0) for belief in racing)

    @property
    def perfect(self) -> bool:
        """Whether nothing has failed for so long that no edit could show a gain, and none is still owed its credit."""
        ledger = self.ledger
        if self.objective.thrifty or ledger.streak < max(40, 2 * ledger.breadth):
            return False
        racing = (self.beliefs.get(edit) for edit, entry in ledger.live.items() if entry.fate == "racing")
        return not any(belief and belief.supported for belief in racing)

    def _make_room(self, decision: Decision) -> None:
        self._discarded.pop(decision.edit, None)
        if decision.edit in self._forgotten:  # A release that forgot nothing brought it back.
            self._forgotten.remove(decision.edit)
            self.ledger.entries[decision.edit].tries = np.zeros_like(self._no_tries)
        if decision.fate == "discarded":
            self._discarded[decision.edit] = None
        if len(self._discarded) * len(self.ledger.tasks) > ROOM:
            entry = self.ledger.entries[edit := next(iter(self._discarded))]
            for known in self._discarded, self.beliefs, self.changed:
                known.pop(edit, None)
            self._forgotten.add(edit)
            entry.tries, self._shifts[edit] = self._no_tries, self._no_shift

    def _is_near(self, edit: str, decision: Decision) -> bool:
        """Whether an edit is in play, or a near miss that a change of incumbent may bring back."""
        belief = self.beliefs.get(edit)
        if self.ledger.entries[edit].fate != "discarded" or abs(decision.effect or 0) > UPHEAVAL:
            return True
        return belief is not None and belief.helps > 0.1 and belief.regret > 1e-3

    def _hear(self, edit: str, news: float) -> None:
        """Assessing takes time, so it waits until the news is a fair part of what is already known."""
        self._news[edit] = self._news.get(edit, 0.0) + news
        belief = self.beliefs.get(edit)
        if not belief or self._news[edit] >= min(0.85 + belief.trials / 16, 4) or not belief.trials:
            self._stale[edit] = None

    def _review(self, edits: Iterable[str]) -> None:
        self._reviewed = len(self.ledger.tapes)
        self._rates = self._fitted(self.survey)
        self.pass_rate = 1 - float(self._rates @ effects.FAILURE_RATES)
        self._survey = None
        helped = sum(helps for edit, helps in self._helps.items() if self.ledger.entries[edit].paid)
        self.hit_rate = (helped + 1.3) / (self.ledger.count["proposal"] + 8)
        self._stale.update(dict.fromkeys(edits))

    def _fitted(self, survey: Survey) -> Floats:
        """How failure rates are spread over tasks."""
        rates, tally = self._rates, survey.tally.at(np.flatnonzero(survey.tally.trials > 0.1))
        for _ in range(4):
            counts = effects.failure_rates(tally, rates).sum(axis=0) + 6 * USUAL_RATES
            rates = counts / counts.sum()
        return rates

    def _screen(self, entry: Entry) -> Screen:
        return Screen("passed") if self.objective.thrifty else screen(self.ledger, self.survey, entry)

    def _assess(self, entry: Entry) -> None:
        if entry.rows or entry.fate == "kept":
            self._set_shift(entry, None)
            survey = Survey(self.ledger, self._shift, self._rates, entry)
            if entry.fate == "kept":
                # The incumbent's rates hide what the edit adds, and those from before it credit it with any drift.
                survey = Survey(self.ledger, self._shift, (self._rates + self._fitted(survey)) / 2, entry)
        else:
            survey = self.survey
        belief = self.beliefs[entry.edit.id] = assess(self.ledger, survey, entry, self._prior(entry), self.objective)
        self._helps[entry.edit.id] = belief.helps
        self._set_shift(entry, belief)

    def _prior(self, entry: Entry) -> Floats:
        """Learned from the other edits of the same proposer that fork alike, since their screens were as strict."""
        entries, edit = self.ledger.entries, entry.edit
        peers = [
            helps
            for peer, helps in self._helps.items()
            if peer != edit.id and entries[peer].edit.proposer == edit.proposer and entries[peer].early == entry.early
        ]
        helps = (sum(peers) + 15 * HELPS) / (len(peers) + 15)
        odds = helps / (1 - helps) * self.screens[edit.id].discount * self.harmful(entry.pattern) ** 0.5
        if entry.fate == "kept":
            odds *= 8  # The rollouts that it was kept on lose weight as the incumbent moves on.
        rivals = self.ledger.early - (entry.fate == "kept" and entry.early)
        harms = HARMS_STOCK if not entry.evidence else HARMS_EARLY if entry.early else HARMS_LATE
        harms = 1 - (1 - harms) * (1 - CLASHES) ** (rivals * entry.early)
        broad, only_harms = (0.03, 0.5) if entry.evidence else (0.6, 0.3)
        return effects.at_odds(effects.prior(broad, harms, only_harms, self.pass_rate), odds)

    def _set_shift(self, entry: Entry, belief: Belief | None) -> None:
        """Record what an edit does to the rows in which it differs from the incumbent."""
        ledger, kept = self.ledger, entry.fate == "kept"
        shift = np.zeros((4, len(ledger.tasks)))
        if belief:
            shift[0] = 0.5 * np.log1p(-0.9 * belief.helped)
            shift[1] = np.log1p(-RELIEF * belief.helped)
            shift[2] = np.log1p(-belief.harm)
            shift[3] = -belief.saving
            if kept:
                shift[1:] *= -1
        shift[0, entry.seen] = (-0.5 if belief else 0.0) if kept else -20.0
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
