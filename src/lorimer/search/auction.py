"""The default strategy at work: its parts bid for each free worker."""

from __future__ import annotations

from lorimer.candidates import Candidate
from lorimer.records import Decision
from lorimer.search.bench import Bench
from lorimer.search.eras import last_era, next_era
from lorimer.search.jobs import Done, Job
from lorimer.search.objectives import Objective
from lorimer.search.strategies import Strategy
from lorimer.search.study import Study

_AT_ONCE, _PER_HELD = 2000, 400
"""Taking in a result means surveying all tapes and tasks. So past a number of those, results are taken in together."""


class Auction:
    needs_every_job = False

    def __init__(self, bench: Bench, strategy: Strategy, objective: Objective, seed: int) -> None:
        self._bench, self._strategy = bench, strategy
        self._ledger, history = last_era(bench)
        self._study = Study(self._ledger, objective, seed)
        self._held: list[tuple[Job, Done | None]] = []
        for record in history:
            self._study.tell(record, 0.0 if isinstance(record, Decision) else bench.price(record))
        self._study.refit()

    def advance(self) -> None:
        self._settle(final=False)
        if self._ledger.full and not self._ledger.proposing and not self._study.untried:
            self._end_era()
        self._ledger.left = self._bench.left()

    def ask(self) -> Job | None:
        if job := self._strategy.ask(self._study):
            self._ledger.pending.append(job)
            return job
        if self._held:
            self._take_in()
        elif self._ledger.full and not self._ledger.pending:
            self._end_era()
        else:
            return None
        self.advance()
        return self.ask()

    def tell(self, job: Job, result: Done | None) -> None:
        self._held.append((job, result))
        tapes, tasks = len(self._ledger.tapes), len(self._ledger.tasks)
        if not result or len(self._held) * _PER_HELD > min(tapes + tasks - _AT_ONCE, 4 * tapes):
            self._take_in()

    def close(self) -> Candidate:
        self._take_in()
        self._settle(final=True)
        return self._ledger.incumbent

    def _end_era(self) -> None:
        self.close()
        self._ledger = next_era(self._bench, self._ledger)
        self._study = Study(self._ledger, self._study.objective, int(self._study.rng.integers(2**32)))

    def _take_in(self) -> None:
        for job, result in self._held:
            self._ledger.pending.remove(job)
            if result:
                self._study.tell(result, self._bench.price(result))
            else:
                self._ledger.priced_out = True
        self._held.clear()

    def _settle(self, *, final: bool) -> None:
        """Beliefs depend on fates, so the number of changes without a new rollout is bounded in case they cycle."""
        study = self._study
        study.update()
        for _ in range(2 * len(self._ledger.entries)):
            decision = self._strategy.judge.decide(study, final=final)
            if decision is None:
                return
            self._bench.decide(decision)
            study.tell(decision)
            study.update()
