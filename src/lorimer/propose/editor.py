"""The one gate between proposers and the search: a proposal becomes an edit here, or is refused for free."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from lorimer.budget import Meter
from lorimer.candidates import Candidate, Change, Edit, File, Files
from lorimer.errors import RunError
from lorimer.propose.cures import Cures
from lorimer.propose.faults import fault_in_files
from lorimer.propose.proposer import Proposer, Unusable
from lorimer.propose.quotes import Quotes
from lorimer.propose.rewrite import Rewrite
from lorimer.records import Brief, Proposal, Proposed, Task

_MOST_FAILURES = 4
"""In a row, after which a proposer is dead."""
_MOST_REFUSALS = 6
"""In a row for one pattern and candidate, after which a proposer is taken to have no more ideas for them."""

_Content = frozenset[tuple[str, str, str]]


class Editor:
    def __init__(
        self,
        proposers: Sequence[Proposer],
        *,
        tasks: Sequence[Task],
        may_edit: Callable[[str], bool],
        loads: Callable[[Candidate], str | None],
        past: Iterable[Proposed] = (),
        specialists: Mapping[str, Proposer] | None = None,
    ) -> None:
        """`tasks` are the search tasks, `loads` returns a candidate's load error, and `past` is for a resumed run.

        A specialist is asked only when a brief names it, and then alone.
        """
        self.names = [proposer.name for proposer in proposers]
        self._proposers, self._specialists = proposers, specialists or {}
        self._units = {task.id: task.unit for task in tasks}
        self._quotes = Quotes(tasks)
        self._may_edit = may_edit
        self._loads = loads
        edits = [proposed.edit for proposed in past if proposed.edit]
        self._ids = {_content(edit.changes): edit.id for edit in edits}
        self._count = max((edit.number for edit in edits), default=0)
        self._productive = {edit.proposer for edit in edits}
        self._failures: Counter[str] = Counter()
        self._refusals: Counter[tuple[str, str, str]] = Counter()
        # With the library to fall back on, a run is worth finishing even if its small model can write nothing.
        weak = {Cures.name, Rewrite.name}
        self._expendable = weak if weak <= {proposer.name for proposer in proposers} else set()
        self._lock = threading.Lock()

    def propose(self, brief: Brief, meter: Meter) -> Proposed:
        """Ask the proposers in order until one offers. Raises `RunError` when one proves dead."""
        first = brief.guidance.proposer
        ordered = sorted(self._proposers, key=lambda proposer: proposer.name != first)
        proposed = self._propose([self._specialists[first]] if first in self._specialists else ordered, brief, meter)
        return replace(proposed, purpose=brief.guidance.purpose)

    def _propose(self, proposers: Sequence[Proposer], brief: Brief, meter: Meter) -> Proposed:
        for proposer in proposers:
            name = proposer.name
            streak = name, brief.pattern, brief.candidate.key
            retired = name in self._expendable and self._failures[name] >= _MOST_FAILURES
            # The library runs out by itself, and one cure's refusal says nothing of the next.
            if retired or (self._refusals[streak] >= _MOST_REFUSALS and name != Cures.name):
                continue
            try:
                proposal = proposer.propose(brief, meter)
            except Unusable as error:
                self._fail(name, str(error))
                return Proposed(brief.pattern, None, str(error), meter.usage, name)
            if proposal is None:
                continue
            if proposal.said and not proposal.files:  # A turn may be spent on measuring alone.
                return Proposed(brief.pattern, None, "No file changed.", meter.usage, name, said=proposal.said)
            result = self._admit(name, proposal, brief)
            with self._lock:
                self._refusals[streak] = self._refusals[streak] + 1 if isinstance(result, str) else 0
            if isinstance(result, str):
                return Proposed(brief.pattern, None, result, meter.usage, name, said=proposal.said)
            return Proposed(brief.pattern, result, "", meter.usage, name, said=proposal.said)
        return Proposed(brief.pattern, None, "No proposer has anything more to offer.", exhausted=True)

    def _admit(self, name: str, proposal: Proposal, brief: Brief) -> Edit | str:
        """The edit, or the reason for refusing it."""
        harness = brief.candidate.files
        changes = _changes(proposal, harness)
        if not changes:
            # One that has written edits before is alive, and has only run out of them.
            if name not in self._productive:
                self._fail(name, f"It changed no file. {proposal.manifest.change}".strip())
            return "The edit is empty: it changes no file."
        with self._lock:
            self._failures[name] = 0
        shown = {trace.rollout.id: trace.rollout.task for trace in (*brief.failures, *brief.successes)}
        if proposal.sources is not None:
            shown = {rollout: shown[rollout] for rollout in proposal.sources if rollout in shown}
        read = {*shown.values(), *(brief.guidance.tasks if proposal.sources is None else ())}
        content = _content(changes)
        refusal = self._repeat(content) or fault_in_files(changes, harness, self._may_edit)
        for path in changes.keys() & brief.guidance.protected:
            if not ((after := changes[path].after) and after.data.strip()):
                refusal = f"{path} may be changed, but neither deleted nor emptied."
        # A cure that read no rollout cannot have copied from one, so a match could only be chance.
        if not refusal and (read or name != Cures.name):
            refusal = self._quotes.fault(changes, harness, read)
        if refusal:
            return refusal
        seen = frozenset(self._units.get(task, task) for task in read)
        edit = Edit("", changes, proposal.manifest, name, brief.pattern, tuple(shown), seen)
        if error := self._loads(brief.candidate.plus(edit)):
            return f"It does not load: {error}"
        with self._lock:
            if refusal := self._repeat(content):  # Another thread may have admitted it during the load check.
                return refusal
            self._count += 1
            self._ids[content] = f"e{self._count}"
            self._productive.add(name)
            return replace(edit, id=self._ids[content])

    def _repeat(self, content: _Content) -> str | None:
        earlier = self._ids.get(content)
        return earlier and f"It is an exact repeat of edit {earlier}. Try another idea."

    def _fail(self, name: str, reason: str) -> None:
        with self._lock:
            self._failures[name] += 1
            if self._failures[name] >= _MOST_FAILURES and name not in self._expendable:
                raise RunError(
                    f'The proposer "{name}" failed {_MOST_FAILURES} times in a row. Mend it, or choose another with '
                    f"--proposer. The last time: {reason}"
                )


def _changes(proposal: Proposal, harness: Files) -> dict[str, Change]:
    changes = {}
    for path, new in sorted(proposal.files.items()):
        before = harness.get(path)
        after = File(new.encode(errors="replace"), bool(before and before.executable)) if isinstance(new, str) else new
        if before != after:
            changes[path] = Change(before, after)
    return changes


def _content(changes: Mapping[str, Change]) -> _Content:
    return frozenset(
        (path, change.before.digest if change.before else "", change.after.digest if change.after else "")
        for path, change in changes.items()
    )
