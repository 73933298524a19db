"""Who measures edits, and decides their fates."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from lorimer.records import Decision, Fate
from lorimer.search.assess import Belief
from lorimer.search.jobs import Offer, Probe, Run
from lorimer.search.ledger import Entry
from lorimer.search.slates import Slates
from lorimer.search.study import FEWEST, Study
from lorimer.stats.effects import Floats

INERT_AFTER = 14
"""Replays without a fork, after which an edit is taken never to fire."""
LONG_RACE = 60
"""Rollouts after which one more counts half: doubt that has lasted so long is seldom of the kind that they remove."""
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
    caution: float = 0.18
    """An edit is kept once the loss that this risks is below such a share of its expected worth."""
    drop_at: float = 0.33
    discard_at: float = 0.17

    def decide(self, study: Study, *, final: bool) -> Decision | None:
        """The most pressing change of fate. One at a time, since each changes what is believed of the others."""
        edits = study.ledger.live if final else study.changed
        for edit in sorted(edits, key=lambda e: -study.beliefs[e].worth if e in study.beliefs else -math.inf):
            entry, belief = study.ledger.entries[edit], study.beliefs.get(edit)
            change = self._fate(study, entry, belief, final) if belief else self._screened(study, entry, final)
            if entry.fate == "racing" or change:
                movable = study.ledger.toggled(edit, study.ledger.incumbent.edit_ids)
                if not movable and entry.fate == "racing":
                    return Decision(edit, "discarded", "it conflicts with the kept edits")
                if movable and change:
                    return Decision(edit, *change, belief.effect if belief else None)
        return None

    def offer(self, study: Study) -> Offer | None:
        ledger = study.ledger
        offers: list[Offer] = []
        slated: list[Offer] = []
        for edit, entry in ledger.live.items():
            belief, running = study.beliefs.get(edit), len(ledger.running(edit))
            # An edit is first screened, and replayed until it is known where it forks.
            if belief is None or (entry.fate == "racing" and not entry.forks and self._tape(study, entry, belief)):
                if not running and (belief or not study.stretched):
                    return Offer(math.inf, edit)
                offers += [] if running else [Offer(0.0, edit)]
                continue
            # However sure it looks, an edit is lost unless it has had its rollouts.
            stake = belief.regret + max(belief.worth, 0) * (entry.fate == "racing" and belief.trials < FEWEST)
            if stake < SETTLED:
                continue
            tape = self._tape(study, entry, belief)
            insight = tape[0] if tape else 0.75 * belief.most_insight
            rate = stake * insight / (1 + running / 2) / (1 + belief.trials / LONG_RACE)
            if entry.fate == "kept":
                rate *= 0.3  # The pool's tapes measure it anyway.
            if rate > SETTLED and ledger.toggled(edit, ledger.incumbent.edit_ids):
                shares = self.slates.takes(study, entry, belief)
                (slated if shares else offers).append(Offer(rate, edit))
        if slated:
            first, *riders = sorted(slated, reverse=True)
            shared = sum(rider.rate for rider in riders[: self.slates.most])
            offers.append(Offer(first.rate + 0.3 * shared, first.subject))
        return max(offers, key=lambda offer: offer.rate, default=None)

    def job(self, study: Study, edit: str) -> Run | Probe:
        ledger = study.ledger
        entry = ledger.entries[edit]
        if (row := study.screens[edit].trigger.probe) is not None:
            probed = ledger.toggled(edit, ledger.tapes[row].edits)
            assert probed
            return Probe.of_edit(probed, ledger.tapes[row], edit)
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
        candidate = self.slates.draw(study, task, {edit: bool(belief.surplus[task] < (1 if entry.evidence else 0.5))})
        return Run(candidate, ledger.tasks[task].id, None, "slate", edit)

    def _screened(self, study: Study, entry: Entry, final: bool) -> tuple[Fate, str] | None:
        state = study.screens[entry.edit.id].state
        if entry.fate == "discarded":
            return (
                ("racing", "there is budget to try it now") if not (entry.screens or final or study.closing) else None
            )
        if state == "inert":
            return "discarded", "it does not fire on the failures that it was written for"
        if state == "failed":
            return "discarded", "it does not fix the failures that it was written for"
        return ("discarded", "it came too late to be tried") if final else None

    def _fate(self, study: Study, entry: Entry, belief: Belief, final: bool) -> tuple[Fate, str] | None:
        after = f"after {belief.trials} rollout{'' if belief.trials == 1 else 's'}"
        inert = not entry.forks and sum(not replay.fired for _, replay in entry.replays) >= INERT_AFTER
        if entry.fate == "kept":
            doubted = belief.worth < 0 and (final or belief.chance < self.drop_at)
            return ("discarded", f"it no longer earns its place, {after}") if doubted else None
        # Replays on passing tapes are nearly free, so where they can rule out regressions, they must.
        # A library's edit has passed no screen.
        careful = not entry.evidence or (belief.tapes and not self.slates.suits(study, entry, belief))
        caution = self.caution / 2 if careful else self.caution
        clear = belief.trials >= FEWEST and belief.chance >= self.keep_at and belief.regret < caution * belief.worth
        favoured = belief.trials >= (FEWEST if entry.evidence else 5) and belief.chance > (0.5 if entry.paid else 0.4)
        earned = belief.supported and belief.worth > 0 and (clear or (final and favoured))
        # A large enough prize is worth a long shot. The bar for coming back is higher, so that fates do not flicker.
        hope = belief.chance + 30 * (belief.regret + max(belief.worth, 0))
        hopeful = not inert and not final and hope > self.discard_at * (1 if entry.fate == "racing" else 2)
        if entry.fate == "discarded":
            return ("racing", "newer rollouts put its discarding in doubt") if hopeful else None
        if earned:
            return "kept", f"it is {belief.chance:.0%} likely to be worth keeping, {after}"
        if hopeful or (not final and not inert and belief.trials < FEWEST):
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
            if entry.forks and insight < 0.3 * belief.most_insight:
                break
            tape = study.ledger.tapes[row]
            if (
                tape.id not in entry.parents
                and tape.id not in taken
                and study.ledger.toggled(entry.edit.id, tape.edits)
            ):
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
        return Run(ledger.incumbent.plus(entry.edit), tape.task, None, purpose, edit)
