"""What keeps the time and memory of a long search in proportion, with its thresholds lowered."""

import threading
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import lorimer
from lorimer.records import Decision, Note, Proposed, Rollout
from lorimer.run import bench
from lorimer.search import auction, ledger, study
from lorimer.search.ledger import extended
from lorimer.store import FolderStore
from tests.search.rounds.ward import Ward, cure, edit, fixed


def test_an_extended_array_leaves_its_earlier_states_as_they_were():
    states = [np.zeros((2, 0))]
    for number in range(600):
        states.append(extended(states[-1], [number, -number]))
    assert all(state.tolist() == [[*range(n)], [*range(0, -n, -1)]] for n, state in enumerate(states))


def test_a_search_that_holds_results_and_forgets_discarded_edits_finds_the_cures_and_resumes(project, monkeypatch):
    monkeypatch.setattr(auction, "_AT_ONCE", 0)
    monkeypatch.setattr(auction, "_PER_HELD", 100)
    monkeypatch.setattr(study, "ROOM", 40)
    harmful = [edit(early=True, breaks=["well"]) for _ in range(6)]
    ward = Ward(*harmful, rest=cure, well=12, cough=12, limp=12)
    ward.optimize("default", max_rollouts=120, out="run")
    result = lorimer.resume("run", agent=ward.agent, max_rollouts=400, **ward.parts)
    assert fixed(result) == {"cough", "limp"}
    assert not {f"e{number}" for number in range(1, 7)} & set(result.candidate.edit_ids)


@pytest.mark.parametrize("jobs", [1, 8])
def test_each_era_builds_on_the_edits_kept_before_it_and_leaves_none_racing(monkeypatch, jobs):
    monkeypatch.setattr(ledger, "ERA", 150)
    ward = Ward(well=8, flaky=8, cough=8, limp=8)
    ward.rest = lambda brief: edit(early=True) if brief.pattern == "flaky" else cure(brief)
    result = ward.optimize("default", max_rollouts=800, jobs=jobs)
    assert fixed(result) == {"cough", "limp"}
    eras = ward.notes("era")
    assert len(eras) > 2
    fates, final, late = {}, [], False
    for event in ward.events:
        if isinstance(event, Decision):
            assert event.edit not in final
            fates[event.edit], late = event.fate, late or "too late" in event.reason
        elif isinstance(event, Proposed) and event.edit:
            fates[event.edit.id] = "racing"
        elif isinstance(event, Note) and event in eras:
            final = event.data["kept"]
            assert not late
            assert {edit: fate for edit, fate in fates.items() if fate != "discarded"} == dict.fromkeys(final, "kept")
    assert final
    assert list(result.candidate.edit_ids[: len(final)]) == final


def test_a_resumed_search_reads_only_its_last_era_and_keeps_the_edits_of_earlier_ones(project, monkeypatch):
    monkeypatch.setattr(ledger, "ERA", 60)
    ward = Ward(edit(fixes=["cough"]), edit(fixes=["cough"]), edit(fixes=["cough"]), well=12, cough=12, limp=12)
    ward.parts["proposer"] = lambda brief: ward.proposer(brief) if ward.rest or brief.pattern == "cough" else None
    first = ward.optimize("default", max_rollouts=200, out="run", jobs=4)
    assert ward.notes("era")[-1].data["kept"] == list(first.candidate.edit_ids)
    told, tell = [], study.Study.tell
    monkeypatch.setattr(
        study.Study, "tell", lambda self, record, *price: told.append(record) or tell(self, record, *price)
    )
    ward.rest = cure
    result = lorimer.resume("run", agent=ward.agent, max_rollouts=400, **ward.parts)
    assert fixed(first) == {"cough"}
    assert fixed(result) == {"cough", "limp"}
    assert min(record.id for record in told if isinstance(record, Rollout)) > 120


@pytest.mark.parametrize(("rollouts", "waits"), [(80, True), (900, False)])
def test_only_a_long_search_cuts_its_last_slow_rollout_short_and_its_verdict_goes_on(project, rollouts, waits):
    ward = Ward(rest=lambda brief: cure(brief) if brief.pattern == "cough" else edit(early=True), cough=20, flaky=20)
    slow, ended = threading.Lock(), []

    def run(candidate, task, call):
        """One tape goes on until no other rollout has ended for three seconds."""
        if not candidate.edits and len(ward.rollouts()) > 12 and slow.acquire(blocking=False):
            seen = None
            while seen != (seen := len(ward.events)):
                for _ in range(30):
                    call({"prompt": []})
                    time.sleep(0.1)
            ended.append(task)
        return ward.run(candidate, task, call)

    ward.agent = replace(ward.agent, run=run)
    options = {"jobs": 4, "out": "run", "test_share": 0.3, "trials": 1, "rollout_calls": 10**6}
    result = ward.optimize("default", max_rollouts=rollouts, **options)
    with closing(FolderStore(project / "run")) as store:
        assert (len(ended), len(store.cut_short())) == ((1, 0) if waits else (0, 1))
    assert (result.verdict.test_tasks, result.verdict.cut_short) == (12, False)


def test_a_brief_holds_the_kept_edits_and_only_the_latest_discarded_ones(monkeypatch):
    monkeypatch.setattr(bench, "_DISCARDED_SHOWN", 5)
    ward = Ward(rest=lambda brief: cure(brief) if brief.pattern == "cough" else edit(), well=8, cough=8, limp=8)
    result = ward.optimize("default", max_rollouts=500)
    fates = {edit.id: decision and decision.fate for edit, decision in ward.briefs[-1].tried}
    assert len(ward.proposals()) > 30
    assert list(fates.values()).count("discarded") == 5
    assert [edit for edit, fate in fates.items() if fate == "kept"] == list(result.candidate.edit_ids) != []
