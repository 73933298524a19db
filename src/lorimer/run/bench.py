"""What the search sees of a run: the search tasks, and nothing of the test."""

from __future__ import annotations

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from lorimer.budget import Amount, Meter
from lorimer.candidates import Candidate, Edit
from lorimer.errors import OverBudget
from lorimer.propose import Advisor, Editor
from lorimer.propose.cures import Cures
from lorimer.records import Brief, Decision, Diagnosis, Guidance, Note, Proposed, Question, Record, Rollout, Task, Trace
from lorimer.rollout import Runner, in_parallel
from lorimer.rollout.journaled import JournalMeter, persist
from lorimer.rollout.probes import fork_of
from lorimer.store import Journal
from lorimer.store.journal import ProposalJob, QuestionJob, RolloutJob

_REFUSALS_SHOWN, _DISCARDED_SHOWN = 5, 500
_Answer = TypeVar("_Answer", Proposed, Note)


class RunBench:
    def __init__(
        self,
        runner: Runner,
        seed: Candidate,
        tasks: Sequence[Task],
        analyst: Callable[[Trace, Meter], tuple[str, ...]],
        editor: Editor,
        *,
        pass_at: float,
        replay: bool,
        jobs: int,
        advisor: Advisor | None,
        reference: Mapping[str, str],
    ) -> None:
        self.proposers, self.has_model = editor.names, advisor is not None
        self.one_proposal_at_a_time = "manual" in editor.names
        self._advisor, self._reference = advisor, reference
        self.seed, self.tasks, self.pass_at = seed, tasks, pass_at
        self._runner, self._store, self._budget = runner, runner.store, runner.budget
        self._analyst, self._editor, self._replay, self._jobs = analyst, editor, replay, jobs
        self._by_id = {task.id: task for task in tasks}
        self._edits: dict[str, Edit] = {}
        self._tried: dict[str, Decision | None] = {}
        self._discarded: deque[Decision] = deque()
        self._refusals: list[Proposed] = []
        self._fresh: set[int] = set()
        self._found: Counter[str] = Counter()
        self._lock = threading.Lock()
        for record in self._store.records:
            self._note(record)

    def catch_up(self) -> None:
        """Finish the rollouts and proposals that a stop cut short, since the search may not ask for them again."""
        jobs = [
            job
            for job in self._store.cut_short()
            if isinstance(job, ProposalJob) or (isinstance(job, RolloutJob) and job.task in self._by_id)
        ]
        for _ in in_parallel(self._finish, jobs, self._jobs):
            pass

    def run(self, candidate: Candidate, task: str, parent: Rollout | None, purpose: str) -> Rollout:
        parent = parent if self._replay else None
        rollout = self._runner.run(candidate, self._by_id[task], parent=parent, purpose=purpose)
        with self._lock:
            self._note(rollout)
        return rollout

    def probe(self, candidate: Candidate, parent: Rollout, purpose: str) -> Note:
        started = time.monotonic()
        attempt = partial(fork_of, self._runner, candidate, self._by_id[parent.task], parent)
        with self._store.journal(QuestionJob(purpose)) as journal:
            fork = persist(journal, attempt) if self._replay else 0
        self._add(note := Note("probe", "", fork, purpose, seconds=time.monotonic() - started))
        return note

    def consult(self, question: Question) -> Note:
        advisor = self._advisor
        assert advisor
        traces = [self._trace(rollout) for rollout in question.rollouts]
        return self._paid(QuestionJob(question.purpose), lambda meter: advisor.consult(question, traces, meter))

    def diagnose(self, rollout: Rollout) -> Diagnosis:
        meter = Meter(self._budget)
        diagnosis = Diagnosis(rollout.id, self._analyst(self._trace(rollout), meter), meter.usage)
        self._add(diagnosis)
        return diagnosis

    def propose(
        self,
        candidate: Candidate,
        pattern: str,
        failures: Sequence[Rollout],
        successes: Sequence[Rollout],
        guidance: Guidance | None = None,
    ) -> Proposed:
        with self._lock:
            tried, refusals = dict(self._tried), tuple(self._refusals[-_REFUSALS_SHOWN:])
            prevalence = {name: count / len(self._fresh) for name, count in self._found.items()}
        failed, passed = (tuple(rollout.id for rollout in rollouts) for rollouts in (failures, successes))
        guidance = guidance or Guidance()
        job = ProposalJob(candidate.edit_ids, pattern, failed, passed, tried, refusals, guidance, prevalence)
        return self._propose(candidate, job)

    def decide(self, decision: Decision | Note) -> None:
        self._add(decision)

    def cut_short(self) -> None:
        self._budget.close()

    def history(self) -> Iterable[Record]:
        return [r for r in self._store.records if not isinstance(r, Rollout) or r.task in self._by_id]

    def left(self) -> float:
        return self._budget.left()

    def price(self, record: Rollout | Diagnosis | Proposed | Note) -> float:
        if not isinstance(record, Rollout) or not record.spent.calls:
            return self._budget.caps.share(Amount.of(record.spent))
        live = record.seconds * record.spent.calls / max(record.afresh.calls, record.spent.calls)
        return self._budget.caps.share(Amount.of(record.spent, 1), live / self._jobs)

    def _finish(self, job: RolloutJob | ProposalJob) -> None:
        candidate = self.seed.plus(*(self._edits[name] for name in job.edits))
        with suppress(OverBudget):
            if isinstance(job, ProposalJob):
                self._propose(candidate, job)
            else:
                self.run(candidate, job.task, self._store.rollout(job.parent) if job.parent else None, job.purpose)

    def _propose(self, candidate: Candidate, job: ProposalJob) -> Proposed:
        self._budget.check()
        guidance = job.guidance
        if guidance.reference:
            guidance = replace(guidance, pages={**guidance.pages, **self._reference})
        failed, passed = ([self._trace(self._store.rollout(id)) for id in ids] for ids in (job.failures, job.successes))
        tried = [(self._edits[name], decision) for name, decision in job.tried.items()]
        brief = Brief(candidate, job.pattern, failed, passed, tried, job.refusals, guidance, job.prevalence)
        return self._paid(job, lambda meter: self._editor.propose(brief, meter))

    def _paid(self, job: ProposalJob | QuestionJob, work: Callable[[Meter], _Answer]) -> _Answer:
        with self._store.journal(job) as journal:
            meter = JournalMeter(self._budget, journal)
            self._add(record := persist(journal, lambda: work(meter)), journal)
        return record

    def _trace(self, rollout: Rollout) -> Trace:
        return Trace(rollout, self._by_id[rollout.task].instruction, self._store.tape(rollout))

    def _add(self, record: Diagnosis | Proposed | Decision | Note, journal: Journal | None = None) -> None:
        with self._lock:
            self._store.add(record, journal=journal)
            self._note(record)

    def _note(self, record: Record) -> None:
        if isinstance(record, Rollout):
            if record.parent is None:
                self._fresh.add(record.id)
        elif isinstance(record, Diagnosis):
            self._found.update(record.patterns if record.rollout in self._fresh else ())
        elif isinstance(record, Decision):
            self._tried[record.edit] = record
            # The library goes by its own edits' fates, so those are never left out.
            if record.fate == "discarded" and self._edits[record.edit].proposer != Cures.name:
                self._discarded.append(record)
            if len(self._discarded) > _DISCARDED_SHOWN and self._tried[(old := self._discarded.popleft()).edit] is old:
                del self._tried[old.edit]
        elif isinstance(record, Proposed) and record.edit:
            self._edits[record.edit.id], self._tried[record.edit.id] = record.edit, None
        elif isinstance(record, Proposed) and not record.exhausted:
            self._refusals.append(record)
