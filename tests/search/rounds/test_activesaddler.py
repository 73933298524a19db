from dataclasses import replace
from itertools import cycle

import pytest

from lorimer import Finding
from lorimer.search.rounds import ACTIVESADDLER, FixedOrder, PatternBandit
from tests.search.rounds.ward import Ward, advised, cure, edit, fixed


def saddler(rounds, **parts):
    return replace(ACTIVESADDLER, rounds=rounds, **parts)


def batches(ward):
    return [rollout.task for rollout in ward.rollouts("batch") if rollout.parent is None]


def test_a_fixed_pattern_loses_its_priority():
    def priorities(rest):
        ward = Ward(rest=rest, cough=40, limp=40)
        ward.optimize(saddler(30, curriculum=PatternBandit(batch=6)))
        late = ward.notes("priorities")[-3:]
        return max(note.data.get("cough", 0) for note in late), min(note.data["limp"] for note in late)

    stubborn, _ = priorities(edit())
    cured, other = priorities(lambda brief: edit(fixes=["cough"] * (len(brief.tried) == 3)))
    assert cured < other
    assert cured < stubborn - 0.1


def test_only_a_strict_improvement_on_the_batch_is_validated_and_the_lesson_is_passed_on():
    ward = Ward(edit(early=True), edit(fixes=["cough"]), cough=20)
    assert ward.optimize(saddler(2)).candidate.edit_ids == ("e2",)
    assert {rollout.edits for rollout in ward.rollouts("validate")} == {("e2",)}
    assert "fixed nothing and broke nothing" in ward.briefs[1].tried[0][1].reason


def test_draws_see_every_task_once_before_passes_are_drawn_again_and_code_edits_come_before_text():
    ward = Ward(rest=edit(), well=9, cough=3)
    with advised(Step=lambda *_: {"action": "draw"}) as model:
        ward.optimize(saddler(8, validation=0.01), **model)
    tasks = batches(ward)
    assert len(set(tasks[:11])) == 11
    assert any(task.startswith("well") for task in tasks[11:])
    assert "change to code" in ward.briefs[0].guidance.advice
    assert "change to text" in ward.briefs[-1].guidance.advice


def test_a_controller_that_fails_pulls():
    ward = Ward(rest=edit(), cough=30)
    with advised() as model:
        ward.optimize(saddler(4), **model)
    assert len(batches(ward)) == 12
    assert len(set(batches(ward))) == 3


def test_the_prioritizers_ratings_choose_the_arm_and_code_does_the_sum():
    def ratings(prompt, fields):
        def of(key):
            good, bad = ("full", "none") if f"{key} is limp" in prompt else ("none", "full")
            return {"severity": good, "fixability": good, "breadth": "medium", "risk": bad}

        return {key: of(key) for key in fields.keys() - {"reason"}}

    ward = Ward(rest=edit(), cough=20, limp=8)
    with advised(Ratings=ratings, Step=lambda *_: {"action": "pull"}) as model:
        ward.optimize(saddler(6, curriculum=PatternBandit(batch=15)), **model)
    assert {brief.pattern for brief in ward.briefs[1:]} == {"limp"}
    assert ward.notes("priorities")[0].data == {"cough": 0.125, "limp": 0.875}
    assert ward.notes("prioritizer")[0].text == "I have my reasons."


def test_the_extractor_names_a_symptom_blind_and_then_matches_composes_or_opens():
    names, blind = iter(["wet cough", "dry-cough", "bad-knee", "all-over"]), []
    matches = iter([("wet-cough", "none"), ("bad-knee", "none"), ("wet-cough", "bad-knee")])

    def symptom(prompt, _):
        blind.append("wet-cough" not in prompt)
        return {"name": next(names)}

    def match(*_):
        return dict(zip(("pattern", "also"), next(matches), strict=True))

    ward = Ward(rest=edit(), cough=20)
    with advised(Symptom=symptom, Match=match, Step=lambda *_: {"action": "draw"}) as model:
        ward.optimize(saddler(4, curriculum=PatternBandit(batch=1)), **model)
    assert [brief.pattern for brief in ward.briefs] == ["wet-cough", "wet-cough", "bad-knee", "wet-cough"]
    assert blind == [True] * 4
    assert ward.notes("extractor")[-1].data["also"] == "bad-knee"


@pytest.mark.parametrize(
    ("moves", "parent"),
    [
        (["continue", "continue"], ("e1", "e2")),
        (["continue", "revert to e1"], ("e1",)),
        (["revert to seed", "cherry-pick"], ("e1", "e2")),
    ],
)
def test_the_model_continues_reverts_or_cherry_picks(moves, parent):
    wanted = cycle(moves)

    def choose(_, fields):
        start = next(wanted)
        return {"move": next(move for move in fields["move"]["enum"] if move.startswith(start))}

    ward = Ward(edit(fixes=["cough"]), edit(fixes=["limp"]), cough=10, limp=10, itch=10)
    with advised(Parent=choose) as model:
        ward.optimize(saddler(3, curriculum=FixedOrder(batch=30)), **model)
    assert tuple(sorted(ward.briefs[2].candidate.edit_ids)) == parent


def test_easy_to_hard_starts_with_what_the_seed_passes():
    ward = Ward(well=9, cough=9)
    ward.optimize(saddler(4, curriculum=FixedOrder("easy-to-hard")))
    kinds = [task[:4] for task in batches(ward)]
    assert kinds == sorted(kinds, reverse=True)
    assert set(kinds) == {"well", "coug"}


@pytest.mark.parametrize(("arms", "name"), [("pattern", "ill"), ("category", "cough"), ("task", "cough-")])
def test_arms_can_be_categories_or_tasks(arms, name):
    ward = Ward(rest=edit(), cough=6)
    ward.optimize(saddler(4, curriculum=PatternBandit(arms)), analyst=lambda _: Finding(("ill",)))
    assert {arm.rstrip("0123456789") for arm in ward.notes("priorities")[0].data} == {name}


@pytest.mark.parametrize("scores", ["persistence", "ucb-air"])
def test_model_free_scores_reach_every_arm_and_ask_no_model(scores):
    ward = Ward(rest=cure, well=6, cough=12, limp=12, itch=12)
    with advised() as model:
        result = ward.optimize(saddler(20, curriculum=PatternBandit(scores=scores)), **model)
    assert fixed(result) == {"cough", "limp", "itch"}
    assert not ward.notes("controller") + ward.notes("extractor") + ward.notes("prioritizer")
