from dataclasses import replace

import pytest

from lorimer import Manifest, Proposal
from lorimer.search.rounds import AHE
from tests.search.rounds.ward import Ward, edit, fixed

ONCE = replace(AHE, rounds=1)


def test_a_harmful_edit_is_undone_and_the_rest_of_its_round_stands():
    ward = Ward(edit(fixes=["cough"]), edit(breaks=["well"]), edit(), well=8, cough=8)
    assert ward.optimize(ONCE).candidate.edit_ids == ("e1",)
    outcomes = [ward.decision(name).reason.partition(":")[0] for name in ("e1", "e2", "e3")]
    assert outcomes == ["effective", "harmful", "ineffective"]


@pytest.mark.parametrize(("well", "fate"), [(2, "kept"), (20, "discarded")])
def test_a_mixed_edit_stands_only_if_it_gains_on_the_whole(well, fate):
    ward = Ward(edit(fixes=["cough"], breaks=["well"]), well=well, cough=12)
    ward.optimize(ONCE)
    assert (ward.decision("e1").fate, ward.decision("e1").reason[:5]) == (fate, "mixed")


def test_edits_that_fork_at_once_share_a_run_and_are_told_apart_by_their_manifests():
    wrong, right = (Manifest(fixes=(f"{name}-1 and {name}-10",)) for name in ("limp", "cough"))
    ward = Ward(edit(early=True, manifest=wrong), edit(early=True, fixes=["cough"], manifest=right))
    assert ward.optimize(ONCE).candidate.edit_ids == ("e2",)
    assert {rollout.edits for rollout in ward.rollouts("measure")} == {("e1", "e2"), ("e2",)}


def test_an_edit_that_rode_on_an_undone_edits_gain_does_not_stand():
    wrong, lucky = (Manifest(fixes=(f"{name}-1",)) for name in ("limp", "cough"))
    ward = Ward(edit(early=True, fixes=["cough"], manifest=wrong), edit(early=True, manifest=lucky))
    ward.optimize(ONCE)
    assert [ward.decision(name).fate for name in ("e1", "e2")] == ["discarded"] * 2
    assert "rest of its round" in ward.decision("e2").reason


def test_predictions_are_scored_beside_chance():
    manifest = Manifest(fixes=("cough-0", "limp-0"), risks=("well-0",))
    ward = Ward(edit(fixes=["cough"], breaks=["well"], manifest=manifest), well=4, cough=10, limp=6)
    found = ward.optimize(ONCE).findings
    assert ward.decision("e1").reason.startswith("mixed: it fixed 1 of 2")
    assert (found["fixes_precision"], found["fixes_precision_by_chance"]) == (0.5, 0.5)
    assert (found["fixes_recall"], found["fixes_recall_by_chance"]) == (0.1, 0.1)
    assert (found["risks_precision"], found["risks_recall"], found["replay_risks_recall"]) == (1, 0.25, 1)


def test_replay_names_the_tasks_at_risk_before_any_is_paid_for():
    ward = Ward(edit(breaks=["flaky"]), well=10, cough=4, flaky=10)
    ward.optimize(ONCE)
    (note,) = ward.notes("risks")
    assert ward.events.index(note) < ward.events.index(ward.rollouts("measure")[0])
    assert set(note.data["tasks"]) == {task for task in note.data["passing"] if task.startswith("flaky")}
    assert note.data["tasks"]
    assert not any(rollout.task.startswith("well") for rollout in ward.rollouts("measure"))


def test_without_replay_a_round_is_one_fresh_run_of_all_its_edits():
    ward = Ward(edit(fixes=["cough"]), edit(fixes=["cough"]), well=4, cough=12)
    assert fixed(ward.optimize(ONCE, replay=False)) == {"cough"}
    assert {(rollout.edits, rollout.parent) for rollout in ward.rollouts("measure")} == {(("e1", "e2"), None)}


def test_the_second_of_two_edits_of_one_file_is_discarded():
    ward = Ward(*[edit(fixes=["cough"], path="same.py")] * 2, well=4, cough=12)
    assert ward.optimize(ONCE).candidate.edit_ids == ("e1",)
    assert "conflicts" in ward.decision("e2").reason


def test_the_seed_prompt_can_be_changed_but_not_deleted():
    attempts = (Proposal({"prompt/role.md": text}) for text in (None, " ", "Be brief."))
    ward = Ward(*attempts, files={"prompt/role.md": "Work."})
    ward.optimize(ONCE)
    assert ["neither deleted nor emptied" in one.refusal for one in ward.proposals()] == [True, True, False]
