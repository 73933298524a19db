"""Who measures edits, and decides their fates."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from lorimer.records import Decision, Fate
from lorimer.search.assess import Belief
from lorimer.search.jobs import Offer, Run
from lorimer.search.ledger import Entry
from lorimer.search.slates import Slates
from lorimer.search.study import Study
from lorimer.stats.effects import Floats

INERT_AFTER = 14
"""Replays without a fork, after which an edit is taken never to fire."""
SETTLED = 2e-6
"""The gain per rollout below which measuring is not worth the wait."""


@dataclass(frozen=True)
class Informative:
    """Measure an edit on the tasks that would say most about it. Every task has some chance, so regressions show."""

    def weights(self, insight: Floats) -> Floats:
        return insight**3


@dataclass(frozen=True)
class Race:
    """Measure each edit for as long as that is the best use of the budget, and keep it on weak evidence."""

    slates: Slates = field(default_factory=Slates)
    tasks: Informative = field(default_factory=Informative)
    keep_at: float = 0.7
    caution: float = 0.1
    """An edit is kept once the loss that this risks is below such a share of its expected worth."""
    drop_at: float = 0.25
    discard_at: float = 0.14

    def decide(self, study: Study, *, final: bool) -> Decision | None:
        """The most pressing change of fate. One at a time, since each changes what is believed of the others."""
        entries = study.ledger.entries
        edits = list(study.ledger.live if final else study.changed)
        for edit in edits:
            screen = study.screens[edit]
            if screen.state != "passed" and entries[edit].fate == "racing":
                if screen.state == "inert":
                    return Decision(edit, "discarded", "it does not fire on the failures that it was written for")
                if screen.state == "failed":
                    return Decision(edit, "discarded", "it does not fix the failures that it was written for")
                if final:
                    return Decision(edit, "discarded", "the budget ended before it was tried")
        beliefs = [(edit, study.beliefs[edit]) for edit in edits if edit in study.beliefs]
        for edit, belief in sorted(beliefs, key=lambda item: -item[1].worth):
            if change := self._fate(study, entries[edit], belief, final):
                return Decision(edit, *change, belief.effect)
        return None

    def offer(self, study: Study) -> Offer | None:
        ledger = study.ledger
        offers, slated = [], []
        for edit, entry in ledger.live.items():
            belief, running = study.beliefs.get(edit), len(ledger.running(edit))
            # An edit is first screened, and replayed until it is known where it forks.
            if belief is None or (entry.fate == "racing" and not entry.forks and self._tape(study, entry, belief)):
                if not running:
                    return Offer(math.inf, edit)
                continue
            if belief.regret < SETTLED:
                continue
            tape = self._tape(study, entry, belief)
            insight = tape[0] if tape else 0.6 * belief.most_insight
            rate = belief.regret * insight / (1 + running / 2)
            if rate > SETTLED and ledger.toggled(edit, ledger.incumbent.edit_ids):
                shares = entry.fate == "racing" and self.slates.suits(study, entry, belief)
                (slated if shares else offers).append(Offer(rate, edit))
        if slated:
            first, *riders = sorted(slated, reverse=True)
            offers.append(
                Offer(first.rate + 0.3 * sum(rider.rate for rider in riders[: self.slates.most]), first.subject)
            )
        return max(offers, key=lambda offer: offer.rate, default=None)

    def job(self, study: Study, edit: str) -> Run:
        ledger = study.ledger
        entry = ledger.entries[edit]
        if study.screens[edit].state == "open":
            return self._replay(study, entry, self._evidence(study, entry), "screen")
        belief = study.beliefs[edit]
        if tape := self._tape(study, entry, belief):
            return self._replay(study, entry, tape[1], "replay")
        weights = self.tasks.weights(belief.insight)
        for running in ledger.running(edit):
            weights[ledger.index[running.task]] *= 0.3
        task = int(study.rng.choice(len(weights), p=weights / weights.sum()))
        # The side with fewer rollouts is run, which keeps measuring the incumbent so that its luck is not shared.
        candidate = self.slates.draw(study, task, {edit: bool(belief.surplus[task] < 0.5)})
        return Run(candidate, ledger.tasks[task].id, None, "slate", edit)

    def _fate(self, study: Study, entry: Entry, belief: Belief, final: bool) -> tuple[Fate, str] | None:
        ledger = study.ledger
        after = f"after {belief.trials} rollouts"
        inert = not entry.forks and sum(not replay.fired for _, replay in entry.replays) >= INERT_AFTER
        if entry.fate == "kept":
            doubted = belief.worth < 0 and (final or belief.chance < self.drop_at)
            if doubted and ledger.toggled(entry.edit.id, ledger.incumbent.edit_ids):
                return "discarded", f"it no longer earns its place, {after}"
            return None
        # Replays on passing tapes are nearly free, so where they can rule out regressions, they must.
        caution = self.caution / 3 if belief.tapes and not self.slates.suits(study, entry, belief) else self.caution
        clear = belief.chance >= self.keep_at and belief.regret < caution * belief.worth
        earned = belief.supported and belief.worth > 0 and (final or clear)
        # A large enough prize is worth a long shot. The bar for coming back is higher, so that fates do not flicker.
        hope = belief.chance + 30 * (belief.regret + max(belief.worth, 0))
        hopeful = not inert and not final and hope > self.discard_at * (1 if entry.fate == "racing" else 2)
        if not (earned or hopeful or entry.fate == "racing"):
            return None
        if not ledger.toggled(entry.edit.id, ledger.incumbent.edit_ids):
            return ("discarded", "it conflicts with a kept edit") if entry.fate == "racing" else None
        if entry.fate == "discarded":
            return ("racing", "newer rollouts put its discarding in doubt") if hopeful else None
        if earned:
            return "kept", f"it is {belief.chance:.0%} likely to be worth keeping, {after}"
        if hopeful or (not final and not inert and belief.trials < 3):
            return None
        if inert:
            return "discarded", f"it never fired in {len(entry.replays)} replays"
        return "discarded", f"it {'seems to harm' if belief.effect < -0.02 else 'showed no gain'}, {after}"

    def _tape(self, study: Study, entry: Entry, belief: Belief) -> tuple[float, int] | None:
        """The row to replay next, and its insight, unless a fresh rollout is the better way to measure the edit."""
        if not belief.tapes or self.slates.suits(study, entry, belief):
            return None
        taken = {job.parent.id for job in study.ledger.running(entry.edit.id) if job.parent}
        for insight, row in belief.tapes:
            if entry.forks and insight < 0.5 * belief.most_insight:
                break
            if (tape := study.ledger.tapes[row].id) not in entry.parents and tape not in taken:
                return insight, row
        return None

    def _evidence(self, study: Study, entry: Entry) -> int:
        """The evidence that has been tried least, leaving out tapes on which the edit does not fire."""
        tries = dict.fromkeys(entry.evidence, 0)
        for rollout in entry.screens:
            row = study.ledger.row[rollout.parent] if rollout.parent is not None else min(tries, key=tries.__getitem__)
            tries[row] += 1 if rollout.fired else 100
        return min(tries, key=tries.__getitem__)

    def _replay(self, study: Study, entry: Entry, row: int, purpose: str) -> Run:
        """The edit is added to the tape's own candidate, so that nothing else can fork."""
        ledger, edit = study.ledger, entry.edit.id
        tape = ledger.tapes[row]
        if candidate := ledger.toggled(edit, tape.edits):
            return Run(candidate, tape.task, tape, purpose, edit)
        others = [e for e in ledger.incumbent.edit_ids if e != edit]
        return Run(ledger.toggled(edit, others) or ledger.incumbent, tape.task, None, purpose, edit)
