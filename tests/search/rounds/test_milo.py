from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorimer.search.rounds import MILO, FourMoves, Islands
from lorimer.search.rounds.judges import volume
from tests.search.rounds.ward import Ward, advised, edit, fixed


def milo(rounds, islands=1, patience=None):
    orchestrator = patience and FourMoves(patience)
    return replace(MILO, population=Islands(("seed",) * islands), orchestrator=orchestrator, rounds=rounds, trials=1)


def choosing(start):
    return lambda _, fields: {
        "first": next((m for m in fields["first"]["enum"] if m.startswith(start)), "none"),
        "second": "none",
    }


def moves(ward):
    return [note.data for note in ward.notes("move")]


@pytest.mark.parametrize(
    ("change", "fate"),
    [
        (edit(fixes=["cough"], early=True, tokens=2), "kept"),
        (edit(early=True, tokens=0.5), "kept"),
        (edit(early=True, tokens=0.97), "discarded"),
        (edit(breaks=["well"]), "discarded"),
    ],
    ids=["more accurate", "cheaper", "cheaper within noise", "dominated"],
)
def test_a_child_is_admitted_and_validated_only_if_it_grows_the_hypervolume(change, fate):
    ward = Ward(change)
    ward.optimize(milo(1))
    assert ward.decision("e1").fate == fate
    assert bool(ward.rollouts("validate")) == (fate == "kept")


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(*[st.integers(0, 5)] * 3), max_size=6))
def test_the_hypervolume_is_the_count_of_covered_cells(corners):
    cells = np.zeros((5, 5, 5))
    for x, y, z in corners:
        cells[:x, :y, :z] = 1
    assert volume(corners) == cells.sum()


def test_mutators_differ_and_each_sees_what_other_islands_rejected():
    ward = Ward(rest=edit(breaks=["well"]))
    ward.optimize(milo(2, islands=3))
    assert len({brief.guidance.advice[:30] for brief in ward.briefs[:3]}) == 3
    assert "e3 on seed, island-3 discarded" in ward.briefs[3].guidance.pages["lineage.md"]


def test_parents_are_drawn_from_the_admitted_with_the_dominant_favoured():
    ward = Ward(edit(fixes=["cough"]), rest=edit())
    ward.optimize(milo(14))
    parents = Counter(brief.candidate.edit_ids for brief in ward.briefs[1:])
    assert parents.keys() <= {(), ("e1",)}
    assert parents["e1",] >= 11


def test_an_island_whose_edits_are_rejected_gets_another_mutator_after_three_rounds():
    ward = Ward(rest=edit())
    ward.optimize(milo(4, patience=3))
    assert "reassign" in moves(ward)
    assert ["Change how the agent works" in brief.guidance.advice for brief in ward.briefs] == [False] * 3 + [True]


def test_an_island_that_keeps_gaining_is_left_alone():
    ward = Ward(*(edit(fixes=[name]) for name in "ab"), a=15, b=15, c=15)
    ward.optimize(milo(2, patience=1))
    assert not moves(ward)


def test_a_stalled_island_is_grafted_with_the_one_that_solves_its_failures():
    ward = Ward(edit(fixes=["cough"]), edit(fixes=["limp"]), rest=edit(), well=6, cough=12, limp=12, itch=4)
    assert fixed(ward.optimize(milo(4, islands=2, patience=2))) == {"cough", "limp"}
    assert "graft" in moves(ward)


def test_a_graft_that_does_not_merge_is_left_to_the_mutator():
    edits = edit(fixes=["cough"], path="same.py"), edit(fixes=["limp"], path="same.py")
    ward = Ward(*edits, rest=edit(), well=6, cough=12, limp=12)
    ward.optimize(milo(4, islands=2, patience=2))
    bred = next(brief for brief in ward.briefs if "donor.diff" in brief.guidance.pages)
    assert bred.candidate.edit_ids == ("e1",)
    assert "limp" in bred.guidance.pages["donor.diff"]


def test_a_distinct_subtree_that_is_crowded_out_becomes_an_island():
    ward = Ward(
        edit(fixes=["cough"]), edit(breaks=["well"], early=True, tokens=0.2), rest=edit(), well=16, cough=8, limp=8
    )
    ward.optimize(milo(4, patience=2))
    assert "speciate" in moves(ward)
    assert "island-2" in ward.briefs[-1].guidance.advice
    assert "e2" in ward.briefs[-1].candidate.edit_ids


def test_islands_at_one_ceiling_switch_to_the_tasks_that_few_harnesses_solve():
    ward = Ward(edit(fixes=["limp"], breaks=["well"], early=True, tokens=0.2), rest=edit(), well=16, cough=40, limp=16)
    with advised(Moves=choosing("switch")) as model:
        ward.optimize(milo(12, patience=2), **model)
    assert moves(ward) == ["focus"]
    before, after = ({brief.pattern for brief in part} for part in (ward.briefs[:2], ward.briefs[2:]))
    assert "cough" in before
    assert "limp" in after
    assert "cough" not in after


def test_with_no_model_one_ceiling_calls_for_the_switch():
    ward = Ward(rest=edit())
    ward.optimize(milo(3, islands=2, patience=3))
    assert moves(ward) == ["focus", "reassign", "reassign"]


@pytest.mark.parametrize(
    ("first", "made", "why"),
    [("reassign it to trim", ["reassign"], "model's choice"), ("sink the island", ["focus", "reassign"], "by rule")],
)
def test_the_orchestrators_move_is_made_only_if_it_is_a_possible_one(first, made, why):
    ward = Ward(rest=edit())
    with advised(Moves=lambda *_: {"first": first, "second": "reassign it to rebuild"}) as model:
        ward.optimize(milo(2, patience=1), **model)
    assert moves(ward)[: len(made)] == made
    assert why in ward.notes("move")[0].text
    assert ("fewer tokens" in ward.briefs[1].guidance.advice) == (why == "model's choice")
