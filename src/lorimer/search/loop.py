"""The one loop: ask the strategy for a job whenever a worker is free, and tell it each result as it comes."""

from __future__ import annotations

import threading
import time
from queue import Empty, SimpleQueue
from typing import Literal, Protocol

from lorimer.candidates import Candidate
from lorimer.errors import OverBudget
from lorimer.records import Rollout
from lorimer.search.auction import Auction
from lorimer.search.bench import Bench
from lorimer.search.jobs import Done, Job, Probe, Run
from lorimer.search.objectives import OBJECTIVES
from lorimer.search.rounds.program import Player, Program
from lorimer.search.strategies import Strategy

AnyStrategy = Strategy | Program
Result = tuple[Job, Done | BaseException]

_DREGS = 0.02
"""The largest share of the budget that a search leaves unspent because it could keep only a few workers busy."""
_PATIENCE, _DISPENSABLE = 2, 0.01
"""With the budget spent, jobs are cut short after so many mean rollouts' time, if they are such a share of all."""


class Searcher(Protocol):
    """A strategy at work, which has read the bench's history."""

    needs_every_job: bool
    """If not, it goes on measuring when the budget can pay for rollouts but no longer for a proposal."""

    def advance(self) -> None:
        """Draw the conclusions of what has been told."""

    def ask(self) -> Job | None:
        """The next job, or None if there is nothing to do until a job under way ends."""

    def tell(self, job: Job, result: Done | None) -> None:
        """None means that the budget could not pay for the job."""

    def close(self) -> Candidate: ...


def search(
    bench: Bench,
    strategy: AnyStrategy,
    *,
    jobs: int,
    seed: int,
    objective: Literal["accuracy", "cost"] = "accuracy",
    pick: str | None = None,
) -> Candidate:
    """Improve the seed until the budget ends or nothing is left to try, going on from the bench's history."""
    searcher: Searcher
    if isinstance(strategy, Program):
        searcher = Player(bench, strategy, seed, pick or ("tokens" if objective == "cost" else None))
    else:
        searcher = Auction(bench, strategy, OBJECTIVES[objective], seed)
    results: SimpleQueue[Result] = SimpleQueue()
    affordable, running, paid, cost = True, 0, 0, 0.0
    began = last_start = time.monotonic()
    while True:
        searcher.advance()
        if affordable and running < jobs and (job := searcher.ask()):
            running, last_start = running + 1, time.monotonic()
            if jobs == 1:
                _work(bench, job, results)
            else:
                # A daemon, so that Ctrl-C does not wait for a model call.
                threading.Thread(target=_work, args=(bench, job, results), daemon=True).start()
            if results.empty():
                continue
        if not running:
            return searcher.close()
        ending = not affordable or (running < jobs and bench.left() < _DREGS)
        if ending and running <= _DISPENSABLE * paid and not bench.one_proposal_at_a_time:
            job, result = _hurried(bench, results, last_start + _PATIENCE * jobs * (last_start - began) / paid)
        else:
            job, result = results.get()
        running -= 1
        if isinstance(result, OverBudget):
            affordable &= not (searcher.needs_every_job or isinstance(job, Run | Probe))
            searcher.tell(job, None)
        elif isinstance(result, BaseException):
            raise result
        else:
            searcher.tell(job, result)
            if jobs > 1 and not searcher.needs_every_job and isinstance(result, Rollout) and result.spent.calls:
                # A rollout starts only with twice the mean in hand, so the rest would go on ever fewer at a time.
                paid, cost = paid + 1, cost + bench.price(result)
                affordable &= bench.left() >= min(2 * jobs * cost / paid, _DREGS)


def _hurried(bench: Bench, results: SimpleQueue[Result], deadline: float) -> Result:
    try:
        return results.get(timeout=max(deadline - time.monotonic(), 0))
    except Empty:
        bench.cut_short()
        return results.get()


def _work(bench: Bench, job: Job, results: SimpleQueue[Result]) -> None:
    try:
        results.put((job, job.do(bench)))
    except BaseException as error:
        results.put((job, error))
