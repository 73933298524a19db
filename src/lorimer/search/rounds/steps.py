"""Lets a strategy be written as plain steps that `await` their jobs, and still resume after a kill.

Nothing runs here. A strategy is deterministic given the results of its jobs, so a resumed one is started again from
the top, and each job that the history already answers is answered from there.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Coroutine, Generator, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from lorimer.records import Decision, Diagnosis, Record, Rollout
from lorimer.search.jobs import Commission, Consult, Diagnose, Done, Job, Probe, Run

T = TypeVar("T")
Step = Run | Diagnose | Commission | Probe | Consult


@dataclass(frozen=True)
class Batch:
    """Jobs that may run at once. Awaiting it gives their results in the same order, whichever ended first."""

    jobs: Sequence[Step]

    def __await__(self) -> Generator[Sequence[Step], list[Any], list[Any]]:
        return (yield self.jobs) if self.jobs else []


async def together(steps: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Advance several coroutines in step, so that their jobs share batches and their order is the same every time."""
    running = list(steps)
    results: dict[int, T] = {}
    replies: dict[int, list[Done] | None] = dict.fromkeys(range(len(running)))
    while replies:
        asked: dict[int, Sequence[Step]] = {}
        for index, reply in replies.items():
            try:
                asked[index] = running[index].send(reply)
            except StopIteration as stop:
                results[index] = stop.value
        done = iter(await Batch([job for jobs in asked.values() for job in jobs]))
        replies = {index: list(islice(done, len(jobs))) for index, jobs in asked.items()}
    return [results[index] for index in range(len(running))]


class Stepper:
    """Turns a coroutine into jobs to ask for and results to tell."""

    def __init__(
        self, steps: Coroutine[Any, Any, None], history: Iterable[Record], affords: Callable[[Sequence[Step]], bool]
    ) -> None:
        self._steps: Coroutine[Any, Any, None] | None = steps
        self._affords = affords
        self._stored = {_key(record): record for record in history if not isinstance(record, Decision)}
        self._batch: dict[Job, Done | None] | None = None
        self._waiting: deque[Step] = deque()
        self._missing = 0

    def advance(self) -> None:
        while not self._missing and self._steps:
            try:
                jobs = self._steps.send(None if self._batch is None else list(self._batch.values()))
            except StopIteration:
                self._steps = None
                return
            self._batch = {job: self._stored.pop(_key(job), None) for job in jobs}
            new = [job for job in jobs if self._batch[job] is None]
            self._missing = len(new)
            # Half a measurement decides nothing, so one that cannot be finished is left for a larger budget.
            if self._affords(new):
                self._waiting.extend(new)

    def ask(self) -> Job | None:
        return self._waiting.popleft() if self._waiting else None

    def tell(self, job: Job, result: Done | None) -> None:
        assert self._batch
        self._batch[job] = result
        self._missing -= result is not None


def _key(item: Step | Done) -> Hashable:
    """What a job and its stored result have in common."""
    match item:
        case Run():
            return item.purpose, item.task, item.candidate.key
        case Rollout():
            return item.purpose, item.task, item.candidate
        case Diagnose():
            return item.rollout.id
        case Diagnosis():
            return item.rollout
        case Commission():
            return item.guidance.purpose
        case Consult():
            return item.question.purpose
    return item.purpose
