import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from search.clinic import STAGES, Clinic, Remedy, library

from lorimer.candidates import Change, File
from lorimer.errors import InfrastructureError, OverBudget
from lorimer.records import Decision, Proposed
from lorimer.search import STRATEGIES, search

ADVICE = Remedy("advice", boosts={"solve": 3.0, "act": 2.0})
REPAIR = Remedy("repair", "finish", stage="finish", repairs=0.95)
WEAK = (-0.7, -0.5, 0.0)


def improve(clinic, jobs=1, seed=0, **options):
    return search(clinic, STRATEGIES["default"], jobs=jobs, seed=seed, **options).edit_ids


@pytest.mark.parametrize("setting", [{}, {"replay": False}, {"partial": True}])
def test_it_keeps_what_helps_and_discards_what_harms(setting):
    harmful = [Remedy("lecture", boosts={"act": -2.5}), Remedy("meddler", stage="solve", meddles=0.6, ruins=0.8)]
    clinic = Clinic([*harmful, ADVICE, REPAIR], 300, skill=(1.0, 0.0, -0.5), **setting)
    assert set(improve(clinic)) == {"advice", "repair"}
    assert all(clinic.decisions(remedy.name)[-1].fate == "discarded" for remedy in harmful)


def test_a_weak_agent_gets_most_of_what_a_library_offers_from_250_rollouts():
    shares = []
    for seed in range(4):
        clinic = Clinic(library(seed), 250, seed, skill=WEAK)
        before, best = clinic.score(()), clinic.score(["unfenced", "examples", "stop", "look"])
        shares.append((clinic.score(improve(clinic, seed=seed)) - before) / (best - before))
    assert np.mean(shares) > 0.6


def test_while_nothing_passes_tapes_go_to_new_tasks_and_late_edits_ride_on_them():
    guards = [Remedy(f"guard{i}", stage="solve", meddles=0.3) for i in range(8)]
    clinic = Clinic(guards, 80, tasks=120, skill=(-20.0, 0.0, 0.0))
    improve(clinic)
    assert len({rollout.task for rollout in clinic.rollouts()}) > 30
    assert sum(rollout.spent.cost for rollout in clinic.rollouts() if rollout.parent is not None) < 8


def test_a_librarys_first_edit_is_raced_alone():
    clinic = Clinic([replace(ADVICE, boosts=dict.fromkeys(STAGES, 3.0)), *library(0)], 110, tasks=100, skill=WEAK)
    assert improve(clinic)[0] == "advice"
    before = clinic.records[: clinic.records.index(clinic.decisions("advice")[0])]
    assert sum(isinstance(record, Proposed) for record in before) == 1


def test_edits_that_fork_at_once_share_rollouts():
    clinic = Clinic([Remedy(f"advice{i}") for i in range(6)], 120)
    improve(clinic)
    assert np.mean([len(rollout.edits) for rollout in clinic.rollouts() if rollout.purpose == "slate"]) > 1.5


def test_an_edit_that_never_fires_is_discarded_for_free():
    clinic = Clinic([Remedy("asleep", stage="solve")], 1000)
    assert improve(clinic) == ()
    assert "never fired" in clinic.decisions("asleep")[-1].reason
    assert not any(rollout.spent.cost for rollout in clinic.rollouts() if rollout.edits)


def test_an_edit_that_only_fixes_its_own_evidence_is_not_kept():
    clinic = Clinic([Remedy("crib", paid=True, memorizes=True)], 300)
    assert improve(clinic) == ()
    assert any(rollout.reward for rollout in clinic.rollouts() if rollout.purpose == "screen")


def test_an_edit_that_needs_another_is_kept_with_it():
    clinic = Clinic([replace(ADVICE, needs="repair"), REPAIR], 300, skill=(0.0, -1.0, -1.0))
    assert set(improve(clinic)) == {"advice", "repair"}


def test_of_two_edits_that_conflict_one_is_kept():
    clinic = Clinic([replace(ADVICE, name=name, path="prompt") for name in "ab"], 300)
    (kept,) = improve(clinic)
    assert "conflicts" in clinic.decisions({"a": "b", "b": "a"}[kept])[-1].reason


def test_an_edit_written_on_one_that_is_gone_is_discarded_unrun():
    class Orphaning(Clinic):
        def propose(self, *brief):
            proposed = super().propose(*brief)
            if proposed.edit:
                proposed.edit.changes["orphan"] = Change(File.of("gone"), File.of("changed"))
            return proposed

    clinic = Orphaning([Remedy("orphan", paid=True)], 100)
    assert improve(clinic) == ()
    assert "conflicts" in clinic.decisions("orphan")[-1].reason
    assert not any(rollout.edits for rollout in clinic.rollouts())


def test_a_kept_edit_that_proves_harmful_is_dropped():
    clinic = Clinic([Remedy("advice", boosts={"solve": -3.0})], 300)
    clinic.run(clinic.seed, "0", None, "pilot")
    clinic.propose(clinic.seed, "solve", [], [])
    clinic.decide(Decision("advice", "kept", "it was lucky"))
    assert "advice" not in improve(clinic)
    assert "no longer earns" in clinic.decisions("advice")[-1].reason


def test_the_cost_objective_takes_savings_that_lose_no_accuracy():
    shelf = [Remedy("terse", cost=0.6), Remedy("hasty", boosts={"solve": -2.5}, cost=0.6), replace(ADVICE, cost=2.0)]
    assert improve(Clinic(shelf, 300), objective="cost") == ("terse",)


def test_cost_breaks_ties_in_accuracy():
    assert improve(Clinic([Remedy("terse", cost=0.5), Remedy("wordy", cost=2.0)], 400, spread=30)) == ("terse",)


@pytest.mark.parametrize("skill", [(20.0, 20.0, 20.0), (-20.0, -20.0, -20.0), WEAK])
def test_it_ends_with_budget_to_spare_when_there_is_nothing_to_try(skill):
    clinic = Clinic([], 10_000, skill=skill)
    assert improve(clinic) == ()
    assert clinic.spent <= 3 * len(clinic.tasks)


@pytest.mark.parametrize("budget", [0.5, 1, 3, 20])
@pytest.mark.parametrize("tasks", [1, 2, 45])
def test_tiny_budgets_and_suites_end_with_every_edit_settled(budget, tasks):
    clinic = Clinic(library(0), budget, tasks=tasks)
    improve(clinic)
    edits = [record.edit.id for record in clinic.records if isinstance(record, Proposed) and record.edit]
    assert all(clinic.decisions(edit)[-1].fate != "racing" for edit in edits)


def test_endless_free_edits_that_never_fire_do_not_make_it_spin():
    clinic = Clinic([Remedy(f"asleep{i}", stage="solve") for i in range(1000)], 40)
    improve(clinic)
    assert sum(isinstance(record, Proposed) for record in clinic.records) < 200


def test_one_job_at_a_time_is_deterministic():
    first, second = Clinic(library(0), 100), Clinic(library(0), 100)
    improve(first), improve(second)
    assert [(r.task, r.edits) for r in first.rollouts()] == [(r.task, r.edits) for r in second.rollouts()]


def test_a_resumed_search_goes_on_from_its_history():
    clinic = Clinic([ADVICE, REPAIR], 150, skill=(1.0, 0.0, -0.5))
    kept = improve(clinic)
    clinic.budget, records = clinic.spent + 0.5, len(clinic.records)
    assert len(kept) == 2
    assert improve(clinic) == kept
    assert all(not record.spent.cost for record in clinic.records[records:])


def test_rollouts_go_on_while_a_proposer_thinks():
    class Slow(Clinic):
        overtaken = threading.Event()

        def propose(self, *brief):
            before, deadline = len(self.rollouts()), time.monotonic() + 10
            while not self.overtaken.is_set() and time.monotonic() < deadline:
                if len(self.rollouts()) >= before + 10:
                    self.overtaken.set()
                time.sleep(0.001)
            return super().propose(*brief)

    clinic = Slow([ADVICE], 400)
    assert improve(clinic, jobs=8) == ("advice",)
    assert clinic.overtaken.is_set()


def test_a_person_is_asked_for_one_edit_at_a_time_and_waiting_costs_nothing():
    class Desk(Clinic):
        one_proposal_at_a_time = True
        asked, waits = 0, []

        def propose(self, *brief):
            self.asked += 1
            if self.asked == 2:
                time.sleep(1)
                self.waits.append((self.asked, self.spent))
            return Proposed(brief[1], None, refusal="It is empty.") if self.asked == 1 else super().propose(*brief)

    clinic = Desk([], 200)
    improve(clinic, jobs=8)
    ((asked, spent),) = clinic.waits
    assert asked == 2
    assert spent < 0.2 * clinic.budget


def test_idle_workers_leave_the_budget_to_an_edit_that_is_being_screened():
    class Slow(Clinic):
        def run(self, candidate, task, parent, purpose):
            time.sleep(0.5 * (purpose == "screen"))
            return super().run(candidate, task, parent, purpose)

    cure = Remedy("cure", boosts={"solve": 40.0}, paid=True)
    clinic = Slow([cure], 20, tasks=12, skill=(20.0, -20.0, 20.0))
    clinic.run(clinic.seed, "0", None, "pilot")
    assert improve(clinic, jobs=8) == ("cure",)


@pytest.mark.parametrize("seed", range(3))
def test_once_everything_passes_it_keeps_nothing_more_and_stops(seed):
    shelf = [Remedy("cure", boosts={"solve": 40.0}), *(Remedy(f"advice{i}") for i in range(8))]
    clinic = Clinic(shelf, 1000, seed, tasks=10, skill=(20.0, -20.0, 20.0))
    assert improve(clinic, seed=seed) == ("cure",)
    assert clinic.spent < 100


def test_an_idle_edit_that_costs_tokens_is_kept_less_often_than_a_free_one():
    def idle_kept(cost):
        big = replace(ADVICE, boosts=dict.fromkeys(STAGES, 2.0))
        shelf = [big, *(Remedy(f"idle{i}", cost=cost) for i in range(8))]
        runs = (improve(Clinic(shelf, 55, seed, tasks=100, skill=WEAK), seed=seed) for seed in range(12))
        return sum(name != "advice" for kept in runs for name in kept)

    assert idle_kept(1.5) < 0.75 * idle_kept(1.0)


@pytest.mark.parametrize("jobs", [1, 4])
def test_errors_other_than_the_budget_propagate(jobs):
    class Broken(Clinic):
        def diagnose(self, rollout):
            raise InfrastructureError("The provider is down.")

    with pytest.raises(InfrastructureError):
        improve(Broken([], 100), jobs=jobs)


def test_measuring_goes_on_when_the_budget_refuses_a_proposal():
    class Dear(Clinic):
        def propose(self, *brief):
            if self._offered:
                self.refused_after = len(self.rollouts())
                raise OverBudget("A proposal costs too much.")
            return super().propose(*brief)

    clinic = Dear([replace(ADVICE, paid=True)], 400, 2, skill=WEAK)
    assert improve(clinic) == ("advice",)
    assert len(clinic.rollouts()) > clinic.refused_after + 8
