"""The one loop: ask the strategy for a job whenever a worker is free, and tell it each result as it comes."""

from __future__ import annotations

import threading
from queue import SimpleQueue
from typing import Literal

from lorimer.candidates import Candidate
from lorimer.errors import OverBudget
from lorimer.records import Decision, Diagnosis, Proposed, Rollout
from lorimer.search.bench import Bench
from lorimer.search.jobs import Job
from lorimer.search.ledger import Ledger
from lorimer.search.objectives import OBJECTIVES
from lorimer.search.strategies import Strategy
from lorimer.search.study import Study

Result = tuple[Job, Rollout | Diagnosis | Proposed | BaseException]


def search(
    bench: Bench, strategy: Strategy, *, jobs: int, seed: int, objective: Literal["accuracy", "cost"] = "accuracy"
) -> Candidate:
    """Improve the seed until the budget ends or nothing is left to try, going on from the bench's history."""
    ledger = Ledger(bench.seed, bench.tasks, bench.pass_at)
    study = Study(ledger, OBJECTIVES[objective], seed)
    for record in bench.history():
        study.tell(record, 0.0 if isinstance(record, Decision) else bench.price(record))
    results: SimpleQueue[Result] = SimpleQueue()
    affordable = True
    while True:
        _settle(bench, strategy, study, final=False)
        ledger.left = bench.left()
        if affordable and len(ledger.pending) < jobs and (job := strategy.ask(study)):
            ledger.pending.append(job)
            if jobs == 1:
                _work(bench, job, results)
            else:
                # A daemon, so that Ctrl-C does not wait for a model call.
                threading.Thread(target=_work, args=(bench, job, results), daemon=True).start()
            if results.empty():
                continue
        if not ledger.pending:
            break
        job, result = results.get()
        ledger.pending.remove(job)
        if isinstance(result, OverBudget):
            affordable = False
        elif isinstance(result, BaseException):
            raise result
        else:
            study.tell(result, bench.price(result))
    _settle(bench, strategy, study, final=True)
    return ledger.incumbent


def _work(bench: Bench, job: Job, results: SimpleQueue[Result]) -> None:
    try:
        results.put((job, job.do(bench)))
    except BaseException as error:
        results.put((job, error))


def _settle(bench: Bench, strategy: Strategy, study: Study, *, final: bool) -> None:
    """Beliefs depend on fates, so the number of changes without a new rollout is bounded in case they cycle."""
    study.update()
    for _ in range(2 * len(study.ledger.entries)):
        decision = strategy.judge.decide(study, final=final)
        if decision is None:
            return
        bench.decide(decision)
        study.tell(decision)
        study.update()
