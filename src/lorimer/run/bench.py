"""What the search sees of a run: the search tasks, and nothing of the test."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from lorimer.budget import Amount, Meter
from lorimer.candidates import Candidate, Edit
from lorimer.propose import Advisor, Editor
from lorimer.records import Brief, Decision, Diagnosis, Guidance, Note, Proposed, Question, Record, Rollout, Task, Trace
from lorimer.rollout import Runner
from lorimer.rollout.probes import fork_of

_REFUSALS_SHOWN = 5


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
        self._advisor, self._reference = advisor, reference
        self.seed, self.tasks, self.pass_at = seed, tasks, pass_at
        self._runner, self._store, self._budget = runner, runner.store, runner.budget
        self._analyst, self._editor, self._replay, self._jobs = analyst, editor, replay, jobs
        self._by_id = {task.id: task for task in tasks}
        self._tried: dict[str, tuple[Edit, Decision | None]] = {}
        self._refusals: list[Proposed] = []
        self._fresh: set[int] = set()
        self._found: Counter[str] = Counter()
        self._lock = threading.Lock()
        for record in self._store.records:
            self._note(record)

    def run(self, candidate: Candidate, task: str, parent: Rollout | None, purpose: str) -> Rollout:
        parent = parent if self._replay else None
        rollout = self._runner.run(candidate, self._by_id[task], parent=parent, purpose=purpose)
        with self._lock:
            self._note(rollout)
        return rollout

    def probe(self, candidate: Candidate, parent: Rollout, purpose: str) -> Note:
        fork = fork_of(self._runner, candidate, self._by_id[parent.task], parent) if self._replay else 0
        self._add(note := Note("probe", "", fork, purpose))
        return note

    def consult(self, question: Question) -> Note:
        assert self._advisor
        traces = [self._trace(rollout) for rollout in question.rollouts]
        self._add(note := self._advisor.consult(question, traces, Meter(self._budget)))
        return note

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
        self._budget.check()
        guidance = guidance or Guidance()
        if guidance.reference:
            guidance = replace(guidance, pages={**guidance.pages, **self._reference})
        with self._lock:
            tried, refusals = list(self._tried.values()), self._refusals[-_REFUSALS_SHOWN:]
            prevalence = {name: count / len(self._fresh) for name, count in self._found.items()}
        failed, passed = ([self._trace(rollout) for rollout in rollouts] for rollouts in (failures, successes))
        brief = Brief(candidate, pattern, failed, passed, tried, refusals, guidance, prevalence)
        proposed = self._editor.propose(brief, Meter(self._budget))
        self._add(proposed)
        return proposed

    def decide(self, decision: Decision | Note) -> None:
        self._add(decision)

    def history(self) -> Iterable[Record]:
        return [r for r in self._store.records if not isinstance(r, Rollout) or r.task in self._by_id]

    def left(self) -> float:
        return self._budget.left()

    def price(self, record: Rollout | Diagnosis | Proposed | Note) -> float:
        if not isinstance(record, Rollout) or not record.spent.calls:
            return self._budget.caps.share(Amount.of(record.spent))
        live = record.seconds * record.spent.calls / max(record.afresh.calls, record.spent.calls)
        return self._budget.caps.share(Amount.of(record.spent, 1), live / self._jobs)

    def _trace(self, rollout: Rollout) -> Trace:
        return Trace(rollout, self._by_id[rollout.task].instruction, self._store.tape(rollout))

    def _add(self, record: Diagnosis | Proposed | Decision | Note) -> None:
        with self._lock:
            self._store.add(record)
            self._note(record)

    def _note(self, record: Record) -> None:
        if isinstance(record, Rollout):
            if record.parent is None:
                self._fresh.add(record.id)
        elif isinstance(record, Diagnosis):
            self._found.update(record.patterns if record.rollout in self._fresh else ())
        elif isinstance(record, Decision):
            self._tried[record.edit] = self._tried[record.edit][0], record
        elif isinstance(record, Proposed) and record.edit:
            self._tried[record.edit.id] = record.edit, None
        elif isinstance(record, Proposed) and not record.exhausted:
            self._refusals.append(record)
