"""Keeping the pool of tapes fresh, and its failures sorted into patterns."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from lorimer.search.jobs import Diagnose, Offer, Run
from lorimer.search.slates import Slates
from lorimer.search.study import Study
from lorimer.stats.effects import Floats

LONGEST_OPENING = 135
"""That many tapes show the commonest patterns, and the first edit that is kept makes further ones stale."""
FIRST_LOOK = 14
"""The tapes to have before anything is proposed."""


@dataclass(frozen=True)
class FreshTapes:
    """Run the incumbent afresh all through the search, most on the tasks that can flip and are least known."""

    slates: Slates = field(default_factory=Slates)
    opening: float = 0.16
    """The most that is spent on a first look at the tasks, as a share of the search's budget."""
    share: float = 0.2
    """The share of later spending that goes to fresh tapes."""
    depth: float = 1.6
    """How many rollouts a task that was never tried counts as having had, once passes are common."""
    diagnosis_share: float = 0.2

    def diagnosis(self, study: Study) -> Diagnose | None:
        """The newest failure that is still to be diagnosed, unless the analyst has had its share."""
        ledger = study.ledger
        if study.objective.thrifty or ledger.spent["diagnosis"] > self.diagnosis_share * ledger.spent["all"]:
            return None
        running = {job.rollout.id for job in ledger.pending if isinstance(job, Diagnose)}
        for rollout in reversed(ledger.undiagnosed.values()):
            # An edit's failure on its own evidence says nothing about the incumbent.
            if rollout.id not in running and rollout.purpose != "screen":
                return Diagnose(rollout)
        return None

    def offer(self, study: Study) -> Offer | None:
        """Tapes that are due come before all but free proposals, which can then ride on them."""
        ledger = study.ledger
        price, running = ledger.price("fresh"), len(ledger.running(None))
        opening = min(self.opening * ledger.total / price, 1.5 * len(ledger.tasks), LONGEST_OPENING)
        tapes = len(ledger.tapes) + running
        if tapes < min(opening, FIRST_LOOK):
            return Offer(math.inf, "")
        taken = ledger.count["for tape"] + ledger.count["for pilot"] + 0.15 * ledger.count["for slate"] + running
        # Free proposals and replays count a little too, so that a search of nothing else still comes to an end.
        # So do paid proposals under a cap on rollouts, which puts no price on them.
        paid = max(ledger.spent["all"] / price, 4 * ledger.count["proposal"])
        effort = paid + 0.2 * ledger.count["free proposal"] + 0.02 * ledger.count["unfired"]
        if tapes < opening or taken < opening + self.share * (effort - opening):
            return Offer(1.0, "")
        # With nothing else to do, more tapes may still show failures that no proposer has been asked about.
        few = tapes < 3 * ledger.breadth or any(len(kept.rows) + running < ledger.breadth for kept in ledger.kept)
        return Offer(0.0, "") if few and not ledger.awaits_person else None

    def job(self, study: Study, _: str) -> Run:
        ledger = study.ledger
        trials = study.survey.tally.trials.copy()
        for job in ledger.running(None):
            trials[ledger.index[job.task]] += 1
        need = self.need(study, trials)
        task = int(np.argmax(need * study.rng.uniform(0.6, 1, len(need))))
        return Run(self.slates.draw(study, task, {}), ledger.tasks[task].id, None, "tape")

    def need(self, study: Study, trials: Floats) -> Floats:
        """It takes a second look to know a task's pattern. While passes are rare, finding some comes first."""
        survey, reward = study.survey, study.ledger.reward
        depth = self.depth * min(max(reward.sum() / (len(reward) + 2) / 0.2 - 1, 0), 1)
        new = study.ledger.tries[0] == 0
        need: Floats = (0.05 + survey.failing * survey.solvable() ** 2) / (1 + trials + depth * new)
        return need
