"""The default strategy at work: its parts bid for each free worker."""

from __future__ import annotations

from lorimer.candidates import Candidate
from lorimer.records import Decision
from lorimer.search.bench import Bench
from lorimer.search.jobs import Done, Job
from lorimer.search.ledger import Ledger
from lorimer.search.objectives import Objective
from lorimer.search.strategies import Strategy
from lorimer.search.study import Study


class Auction:
    needs_every_job = False

    def __init__(self, bench: Bench, strategy: Strategy, objective: Objective, seed: int) -> None:
        self._bench, self._strategy = bench, strategy
        self._ledger = Ledger(bench.seed, bench.tasks, bench.pass_at)
        self._study = Study(self._ledger, objective, seed)
        for record in bench.history():
            self._study.tell(record, 0.0 if isinstance(record, Decision) else bench.price(record))
        self._study.refit()

    def advance(self) -> None:
        self._settle(final=False)
        self._ledger.left = self._bench.left()

    def ask(self) -> Job | None:
        if job := self._strategy.ask(self._study):
            self._ledger.pending.append(job)
        return job

    def tell(self, job: Job, result: Done | None) -> None:
        self._ledger.pending.remove(job)
        if result:
            self._study.tell(result, self._bench.price(result))
        else:
            self._ledger.priced_out = True

    def close(self) -> Candidate:
        self._settle(final=True)
        return self._ledger.incumbent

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
