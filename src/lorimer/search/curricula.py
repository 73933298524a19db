"""What to propose an edit for, and from which evidence."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lorimer.records import Rollout
from lorimer.search.jobs import Offer, Propose
from lorimer.search.study import Study
from lorimer.stats.effects import RELIEF, Floats, usual_reach

COSTLY = "costly-rollout"
"""The pattern of the dearest rollouts, when the objective is cost."""
FIRST = 2.0
"""A rate above that of any measuring, and of tapes that are due."""
HEAD_START = 16
CROWD = 20
"""Free proposals are gathered until so many edits are racing, since a slate measures them all at once."""
BACKLOG = 50
"""While so many edits are in a race, any measuring comes before one more proposal."""


@dataclass(frozen=True)
class WorthiestPattern:
    """Aim at the pattern that loses most on solvable tasks, less so with each proposal that it has defeated."""

    failures: int = 2
    successes: int = 6
    patience: float = 15.0
    """After so many misses in a row, a pattern's worth is halved: it may be harmless, or beyond the proposer."""
    hope: float = 0.28
    """The share of a pattern's loss that a proposal wins back, if it helps."""

    def offer(self, study: Study) -> Offer | None:
        ledger = study.ledger
        if ledger.awaits_person or ledger.full or self._awaits_first(study):
            return None
        price = ledger.price("proposal") / ledger.price("fresh") + 5
        hope = self.hope * usual_reach(study.pass_rate) * study.hit_rate
        losses = self.losses(study)
        racing = {edit: entry.pattern for edit, entry in ledger.live.items() if entry.fate == "racing"}
        for edit, pattern in racing.items():
            if pattern in losses:
                losses[pattern] *= 1 - RELIEF * (belief.helps if (belief := study.beliefs.get(edit)) else 0.2)
        running = [job.pattern for job in ledger.pending if isinstance(job, Propose)]
        # The first proposal is made early, to learn whether proposals are free.
        maybe_free = ledger.count["free proposal"] > 0 or not ledger.count["proposal"]
        # Free edits can be made of successes, so new successes are worth one more request.
        restocked = ledger.count["free proposal"] > 0 and ledger.stock > ledger.stock_when_asked and not running
        in_race = sum(edit in study.beliefs for edit in racing)
        offers, situation, stretched = [], ledger.situation, study.stretched
        for pattern, loss in losses.items():
            if ledger.exhausted.get(pattern) == situation:
                continue
            misses = ledger.misses[pattern]
            rate = hope * loss / (1 + misses / self.patience) / price / (1 + running.count(pattern)) ** 2
            free = ledger.free.get(pattern, maybe_free) and pattern not in running and max(len(racing), misses) < CROWD
            if free or restocked:
                offers.append(Offer(FIRST + rate, pattern))
            elif not stretched:
                offers.append(Offer(rate * (in_race < BACKLOG), pattern))
        ranked = sorted(offers, key=lambda offer: -offer.rate)
        return next((offer for offer in ranked if not self._seems_cured(study, offer.subject)), None)

    def job(self, study: Study, pattern: str) -> Propose:
        ledger, survey = study.ledger, study.survey
        appeal = self.appeal(study, pattern) * (1 - study.rng.random(survey.size))
        # A task that is shown can never credit the edit, so a rare pattern shows few.
        affected = len(np.unique(survey.task[appeal > 0.2 * appeal.max()]))
        shown: set[str] = set()
        failures: list[Rollout] = []
        for row in np.argsort(-appeal)[: np.count_nonzero(appeal)]:
            tape = ledger.tapes[row]
            if len(shown | {tape.task}) <= 1 + affected // 8 and appeal[row] > 0.2 * appeal.max():
                shown.add(tape.task)
                failures.append(tape)
            if len(failures) == self.failures:
                break
        return Propose(ledger.incumbent, pattern, tuple(failures), self._successes(study))

    def losses(self, study: Study) -> dict[str, float]:
        """The mean reward that each pattern is thought to cost."""
        ledger, survey = study.ledger, study.survey
        if study.objective.thrifty:
            return {COSTLY: study.objective.saving} if ledger.tapes else {}
        losses = zip(ledger.patterns, survey.losses, strict=True)
        return {pattern: loss * study.harmful(pattern) for pattern, loss in losses if loss > 1e-5}

    def appeal(self, study: Study, pattern: str) -> Floats:
        """How good each tape is as evidence: recent, and of a solvable task that often fails in this way."""
        ledger, survey = study.ledger, study.survey
        if pattern not in ledger.patterns:
            return survey.weight * (ledger.cost + 1e-12)
        by_task = survey.failing**0.5 * survey.share(pattern) ** 2 * survey.solvable() ** 2
        blame = ledger.blame[ledger.patterns[pattern], : survey.size]
        appeal: Floats = blame * survey.weight**0.7 * by_task[survey.task]
        return appeal

    def _seems_cured(self, study: Study, pattern: str) -> bool:
        relapses = study.ledger.relapses(pattern)
        return relapses is not None and not len(relapses)

    def _awaits_first(self, study: Study) -> bool:
        """A library offers its best guess first. That is raced alone for a while, since the rest build on it."""
        ledger = study.ledger
        if not ledger.entries:
            return not ledger.count["proposal"] and ledger.proposing
        first = next(iter(ledger.entries.values()))
        alone = len(ledger.entries) == 1 and first.fate == "racing" and not first.paid and not first.evidence
        return alone and first.tries[0].sum() < HEAD_START and len(ledger.tapes) < 3 * HEAD_START

    def _successes(self, study: Study) -> tuple[Rollout, ...]:
        """Recent passes, one for each group of tasks."""
        ledger = study.ledger
        found: dict[str, Rollout] = {}
        for tape in reversed(ledger.tapes):
            if tape.reward >= ledger.pass_at:
                found.setdefault(ledger.tasks[ledger.index[tape.task]].unit, tape)
                if len(found) == self.successes:
                    break
        return tuple(found.values())
