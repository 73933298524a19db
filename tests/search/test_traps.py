"""A placebo that forks gains nothing under each trap of replay, where the naive rule credits it."""

from dataclasses import replace

import numpy as np
from search.clinic import Clinic, Remedy

from lorimer.records import Decision, Rollout, Usage
from lorimer.search import STRATEGIES, search
from lorimer.search.ledger import Ledger
from lorimer.search.objectives import OBJECTIVES
from lorimer.search.study import Study

COINS = {"skill": (20.0, 20.0, 0.0), "spread": 0.7}
"""Only the last step can fail, and it is close to a coin flip."""


def placebo(name, **traits):
    """It forks before the last step, which is then drawn again."""
    return Remedy(name, stage="solve", meddles=1.0, **traits)


def studied(clinic):
    study = Study(Ledger(clinic.seed, clinic.tasks, clinic.pass_at), OBJECTIVES["accuracy"], 0)
    for record in clinic.history():
        study.tell(record)
    study.update()
    return study


def seed_tapes(clinic, trials):
    tapes = [clinic.run(clinic.seed, task.id, None, "tape") for task in clinic.tasks for _ in range(trials)]
    for tape in tapes:
        if not tape.reward:
            clinic.diagnose(tape)
    return tapes


def test_replaying_mostly_failed_tapes_credits_no_placebo():
    naive, believed = [], []
    for seed in range(12):
        clinic = Clinic([placebo("placebo")], 1000, seed, **COINS)
        tapes = seed_tapes(clinic, 2)
        child = clinic.seed.plus(clinic.propose(clinic.seed, "finish", [], []).edit)
        chosen = [tape for tape in tapes if not tape.reward] + [tape for tape in tapes if tape.reward][:12]
        naive.append(np.mean([clinic.run(child, tape.task, tape, "replay").reward - tape.reward for tape in chosen]))
        believed.append(studied(clinic).beliefs["placebo"].effect)
    assert np.mean(naive) > 0.2
    assert abs(np.mean(believed)) < 0.03


def test_passing_on_its_own_evidence_changes_nothing_that_is_believed_of_an_edit():
    clinic = Clinic([Remedy("crib", paid=True, memorizes=True)], 1000, **COINS)
    failures = [tape for tape in seed_tapes(clinic, 2) if not tape.reward][:3]
    child = clinic.seed.plus(clinic.propose(clinic.seed, "finish", failures, []).edit)
    beliefs = []
    for _ in range(2):
        assert all(clinic.run(child, tape.task, tape, "screen").reward for tape in failures * 3)
        assert all(clinic.run(child, tape.task, None, "slate").reward for tape in failures * 3)
        beliefs.append(studied(clinic).beliefs["crib"])
    assert not any(belief.supported for belief in beliefs)
    assert abs(beliefs[1].effect - beliefs[0].effect) < 1e-3


def test_a_kept_edit_is_not_doubted_for_tasks_that_were_never_run_without_it():
    effects = []
    for seed in range(3):
        clinic = Clinic([Remedy("advice", boosts={"finish": 1.5})], 10_000, seed, tasks=1500, **COINS)
        child = clinic.seed.plus(clinic.propose(clinic.seed, "finish", [], []).edit)
        for task in clinic.tasks[:100]:
            clinic.run(clinic.seed, task.id, None, "tape")
        clinic.decide(Decision("advice", "kept", "it helps"))
        for task in clinic.tasks:
            clinic.run(child, task.id, None, "tape")
        study = studied(clinic)
        study.refit()
        effects.append(study.beliefs["advice"].effect)
    assert min(effects) > 0.05


def test_a_tapes_own_result_is_not_in_its_weight():
    usual = []
    for skill in (20.0, -20.0):
        clinic = Clinic([], 1000, tasks=200, **COINS)
        seed_tapes(clinic, 2)
        clinic.skill[0] = skill
        last = clinic.run(clinic.seed, "0", None, "tape")
        assert last.reward == (skill > 0)
        usual.append(studied(clinic).survey.usual[-1])
    assert abs(usual[0] - usual[1]) < 0.01


def test_an_unlucky_pool_is_measured_again_and_credits_no_placebo():
    naive, believed = [], []
    for seed in range(40):
        clinic = Clinic(
            [placebo(f"late{i}") for i in range(3)] + [Remedy(f"early{i}") for i in range(3)], 400, seed, **COINS
        )
        clinic.skill[:, 2] -= 1.2
        pool = seed_tapes(clinic, 1)
        clinic.skill[:, 2] += 1.2
        search(clinic, STRATEGIES["default"], jobs=1, seed=seed)
        baseline = {tape.task: tape.reward for tape in pool}
        naive.append(
            np.mean([rollout.reward - baseline[rollout.task] for rollout in clinic.rollouts() if rollout.edits])
        )
        believed += [belief.effect for belief in studied(clinic).beliefs.values()]
    assert np.mean(naive) > 0.2
    assert abs(np.mean(believed)) < 0.03


def test_replaying_mostly_long_failures_credits_no_placebo_with_a_saving():
    naive, believed = [], []
    for seed in range(6):
        clinic = Clinic([placebo("placebo")], 1000, seed, **COINS)
        tapes = seed_tapes(clinic, 2)
        child = clinic.seed.plus(clinic.propose(clinic.seed, "finish", [], []).edit)
        chosen = [tape for tape in tapes if not tape.reward] + [tape for tape in tapes if tape.reward][:12]
        naive.append(np.mean([clinic.run(child, tape.task, tape, "replay").reward - tape.reward for tape in chosen]))
        clinic.records = [
            replace(record, afresh=Usage(cost=2 - record.reward)) if isinstance(record, Rollout) else record
            for record in clinic.records
        ]
        believed.append(studied(clinic).beliefs["placebo"].saving)
    assert np.mean(naive) > 0.2
    assert abs(np.mean(believed)) < 0.06
