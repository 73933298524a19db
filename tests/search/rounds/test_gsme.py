from dataclasses import replace

import pytest

from lorimer import Edit, File
from lorimer.candidates import Change
from lorimer.errors import InfrastructureError
from lorimer.search.rounds import GSME, CommonestPatterns, EliteArchive, Gates
from lorimer.search.rounds.populations import where
from tests.search.rounds.ward import Ward, advised, edit, fixed

SINGLY = replace(GSME, curriculum=CommonestPatterns(patterns=1, edits=1))


def test_an_inert_patch_gets_no_credit_and_costs_nothing_even_with_no_bar():
    ward = Ward(edit())
    assert not ward.optimize(replace(SINGLY, judge=Gates(z=-1), rounds=1)).candidate.edits
    assert ward.decision("e1").reason == "it never fired"
    assert not any(rollout.spent.calls for rollout in ward.rollouts() if rollout.edits)


def test_a_gain_that_is_not_significant_is_discarded():
    ward = Ward(edit(fixes=["itch"]), edit(fixes=["cough"]), well=20, cough=10, itch=2)
    assert fixed(ward.optimize(replace(SINGLY, rounds=2))) == {"cough"}
    assert ward.decision("e1").effect > 0


def test_the_screen_drops_a_ruinous_patch_before_it_is_confirmed():
    ward = Ward(edit(breaks=["well"]))
    ward.optimize(replace(SINGLY, rounds=1))
    assert "screen" in ward.decision("e1").reason
    assert not ward.rollouts("confirm")


def test_an_outage_is_run_again_and_is_no_score():
    ward, outages = Ward(edit(fixes=["cough"]), well=4, cough=12), [InfrastructureError("down")]

    def model(request):
        if "hook" in request and outages:
            raise outages.pop()
        return ward.model(request)

    ward.agent = replace(ward.agent, model=model)
    ward.optimize(replace(SINGLY, rounds=1))
    assert not outages
    assert all(rollout.reward == 1 for rollout in ward.rollouts() if rollout.edits)


def test_placebos_that_fork_are_rarely_admitted_and_meet_renewed_tapes():
    ward = Ward(rest=edit(early=True), flaky=30)
    ward.optimize(replace(SINGLY, trials=1, rounds=30, patience=None))
    assert sum(ward.decision(one.edit.id).fate == "kept" for one in ward.proposals()) <= 2
    assert len({rollout.parent for rollout in ward.rollouts("confirm")}) > 100


@pytest.mark.parametrize(("attempt", "turns"), [(edit(breaks=["well"]), 2), (edit(), 5)], ids=["failed", "inert"])
def test_a_pattern_loses_rank_faster_for_a_failed_attempt_than_an_inert_one(attempt, turns):
    ward = Ward(rest=attempt, well=4, cough=20, limp=10)
    with advised(Ratings=lambda _, fields: {key: {"fixability": "full"} for key in fields if key != "reason"}) as model:
        ward.optimize(replace(SINGLY, rounds=6, trials=1), **model)
    assert [brief.pattern for brief in ward.briefs].index("limp") == turns


def test_a_rarer_pattern_comes_first_if_it_is_rated_more_fixable():
    def ratings(prompt, fields):
        keys = fields.keys() - {"reason"}
        return {key: {"fixability": "full" if f"{key} is limp" in prompt else "low"} for key in keys}

    ward = Ward(edit(), cough=20, limp=10)
    with advised(Ratings=ratings) as model:
        ward.optimize(replace(SINGLY, rounds=1), **model)
    assert ward.briefs[0].pattern == "limp"


@pytest.mark.parametrize(
    ("recombine", "paths", "cured"), [(True, "ab", 2), (False, "ab", 1), (True, "aa", 1)], ids=["on", "off", "one file"]
)
def test_elites_of_two_cells_are_recombined(recombine, paths, cured):
    ward = Ward(edit(fixes=["cough"], path=paths[0]), edit(fixes=["limp"], path=paths[1]), cough=14, limp=12)
    strategy = replace(GSME, curriculum=CommonestPatterns(edits=1), population=EliteArchive(recombine), rounds=2)
    assert len(fixed(ward.optimize(strategy))) == cured
    assert ward.notes("archive")[-1].data == {"runtime × cough": "e1", "runtime × limp": "e2"}


def test_a_cell_holds_only_its_best():
    ward = Ward(edit(fixes=["cough"]), edit(fixes=["cough", "limp"]), edit(fixes=["cough"]), cough=14, limp=8)
    ward.optimize(replace(GSME, curriculum=CommonestPatterns(patterns=1), rounds=2))
    assert ward.notes("archive")[-1].data == {"runtime × cough": "e2"}


def test_it_stops_after_ten_rounds_without_a_gain():
    assert Ward(rest=edit(early=True), well=3, cough=3).optimize(SINGLY).findings["rounds"] == 10


@pytest.mark.parametrize(
    ("paths", "kind"),
    [("prompt/a.md", "prompt"), ("memory/a.json", "knowledge"), ("a.toml", "config"), ("a.md b.py", "runtime")],
)
def test_where_comes_from_the_paths(paths, kind):
    assert where(Edit("e", {path: Change(None, File(b"")) for path in paths.split()})) == kind
