"""A long search goes in eras, so that its work for each rollout does not grow with its length.

Each era searches on from the edits that were kept before it. It reads none of the earlier tapes, which show an older
agent.
"""

from __future__ import annotations

from collections.abc import Sequence

from lorimer.records import Note, Proposed, Record
from lorimer.search.bench import Bench
from lorimer.search.ledger import Ledger

_ROLE = "era"


def last_era(bench: Bench) -> tuple[Ledger, Sequence[Record]]:
    """Its ledger, still empty, and its records."""
    history = list(bench.history())
    seed, early, begin = bench.seed, 0, 0
    ends = [(at, record) for at, record in enumerate(history) if isinstance(record, Note) and record.role == _ROLE]
    if ends:
        begin, end = ends[-1]
        edits = {record.edit.id: record.edit for record in history if isinstance(record, Proposed) and record.edit}
        seed, early = seed.plus(*(edits[edit] for edit in end.data["kept"])), end.data["early"]
    return Ledger(seed, bench.tasks, bench.pass_at, by_hand=bench.one_proposal_at_a_time, early=early), history[begin:]


def next_era(bench: Bench, ended: Ledger) -> Ledger:
    """Call once no edit is racing."""
    data = {"kept": list(ended.incumbent.edit_ids), "early": ended.early}
    bench.decide(Note(_ROLE, "the edits kept so far are final, and the tasks are measured anew", data))
    ledger = Ledger(ended.incumbent, ended.tasks, ended.pass_at, by_hand=ended.by_hand, early=ended.early)
    ledger.pending, ledger.priced_out = ended.pending, ended.priced_out
    return ledger
