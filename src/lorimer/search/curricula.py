"""What to propose an edit for, and from which evidence."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from lorimer.records import Rollout
from lorimer.search.jobs import Offer, Propose
from lorimer.search.ledger import size
from lorimer.search.study import Study
from lorimer.stats.effects import RELIEF, Floats

COSTLY = "costly-rollout"
"""The pattern of the dearest rollouts, when the objective is cost."""
CROWD = 16
"""Free proposals are gathered until so many edits are racing, since a slate measures them all at once."""


@dataclass(frozen=True)
class WorthiestPattern:
    """Aim at the pattern that loses most on solvable tasks, less so with each proposal that it has defeated."""

    failures: int = 3
    successes: int = 6
    patience: float = 5.0
    """After so many misses in a row, a pattern's worth is halved: it may be harmless, or beyond the proposer."""
    hope: float = 0.05
    """The share of a pattern's loss that one proposal is expected to win back."""

    def offer(self, study: Study) -> Offer | None:
        ledger = study.ledger
        price = ledger.price("proposal") / ledger.price("fresh") + 5
        crowded = sum(entry.fate == "racing" for entry in ledger.entries.values()) >= CROWD
        offers = []
        for pattern, loss in self.losses(study).items():
            if ledger.exhausted.get(pattern) == ledger.situation:
                continue
            earlier = ledger.proposals[pattern]
            running = sum(isinstance(job, Propose) and job.pattern == pattern for job in ledger.pending)
            misses = float(running)
            for proposed in earlier:
                entry = ledger.entries[proposed.edit.id] if proposed.edit else None
                misses = misses / 2 if entry and entry.fate == "kept" else misses + 1
                if entry and entry.fate == "racing":
                    belief = study.beliefs.get(entry.edit.id)
                    loss *= 1 - RELIEF * (belief.helps if belief else 0.2)
            rate = self.hope * loss / (1 + misses / self.patience) / price / (1 + running)
            free = not size(earlier[-1].spent) if earlier else ledger.count["free proposal"] > 0
            if free and not crowded and not running and misses < CROWD:
                rate = math.inf
            offers.append(Offer(rate, pattern))
        return max(offers, key=lambda offer: offer.rate, default=None)

    def job(self, study: Study, pattern: str) -> Propose:
        ledger, survey = study.ledger, study.survey
        appeal = self.appeal(study, pattern) * study.rng.uniform(0.4, 1, survey.size)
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
        stake = (survey.failing * survey.solvable() / (survey.diagnosed + 0.5))[survey.task] * survey.weight
        losses = ledger.blame[:, : survey.size] @ stake / len(ledger.tasks)
        return {pattern: float(losses[i]) for pattern, i in ledger.patterns.items() if losses[i] > 1e-5}

    def appeal(self, study: Study, pattern: str) -> Floats:
        """How good each tape is as evidence: recent, and of a solvable task that often fails in this way."""
        ledger, survey = study.ledger, study.survey
        if pattern not in ledger.patterns:
            return survey.weight * (ledger.cost + 1e-12)
        by_task = survey.failing * survey.share(pattern) * survey.solvable() ** 2
        appeal: Floats = ledger.blame[ledger.patterns[pattern], : survey.size] * survey.weight * by_task[survey.task]
        return appeal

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
