"""Strategies: named choices of parts for the one loop."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from lorimer.records import Decision
from lorimer.search.curricula import WorthiestPattern
from lorimer.search.jobs import Job, Offer
from lorimer.search.judges import Race
from lorimer.search.pool import FreshTapes
from lorimer.search.study import Study


class Bidder(Protocol):
    """A part that competes for the budget. It does no I/O."""

    def offer(self, study: Study) -> Offer | None:
        """The best that it could do next, given the jobs under way."""

    def job(self, study: Study, subject: str, /) -> Job:
        """The job for an offer that was taken."""


class Judge(Bidder, Protocol):
    def decide(self, study: Study, *, final: bool) -> Decision | None:
        """The next change in an edit's fate. When `final`, nothing more will be measured."""


@dataclass(frozen=True)
class Strategy:
    curriculum: Bidder
    judge: Judge
    pool: FreshTapes

    def ask(self, study: Study) -> Job | None:
        """The next job, or None if there is nothing to do until a job under way ends."""
        closing = study.closing
        if not closing and (diagnosis := self.pool.diagnosis(study)):
            return diagnosis
        if not closing and self.pool.due(study):
            return self.pool.job(study)
        measure = self.judge.offer(study)
        propose = None if closing else self.curriculum.offer(study)
        if propose and (not measure or propose.rate > measure.rate):
            return self.curriculum.job(study, propose.subject)
        if measure:
            return self.judge.job(study, measure.subject)
        return self.pool.job(study) if not closing and self.pool.thin(study) else None


STRATEGIES = {"default": Strategy(curriculum=WorthiestPattern(), judge=Race(), pool=FreshTapes())}
