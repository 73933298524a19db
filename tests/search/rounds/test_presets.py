"""What every strategy owes its user."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

import lorimer
from lorimer import InputError
from lorimer.records import Decision, Note
from lorimer.run.findings import Paused
from lorimer.run.options import SearchOptions, from_file
from lorimer.search import strategy_named
from lorimer.search.rounds import MILO, PRESETS, Judge, PatternBandit, from_table
from lorimer.search.rounds.presets import PARTS
from tests.search.rounds.ward import Ward, advised, cure, edit, fixed

every = pytest.mark.parametrize("strategy", PRESETS)


@every
def test_it_finds_the_cures_within_its_budget_and_ends_in_the_sealed_verdict(strategy):
    ward = Ward(rest=cure, well=20, cough=30, limp=20)
    result = ward.optimize(strategy, max_rollouts=900, test_share=0.3, jobs=4)
    assert result.spent.rollouts <= 900
    assert (result.verdict.verdict, result.verdict.cut_short) == ("better", False)
    assert result.findings["retention"] > 0.3
    assert result.findings["sealed_z"] > 1.96
    fates = {event.edit: event.fate for event in ward.events if isinstance(event, Decision)}
    assert {name for name, fate in fates.items() if fate == "kept"} == set(result.candidate.edit_ids)


@every
def test_a_small_budget_cuts_the_tasks_and_says_so_and_still_buys_a_gain(strategy):
    ward = Ward(rest=cure, cough=100)
    result = ward.optimize(strategy, max_rollouts=60)
    assert fixed(result) == {"cough"}
    assert "too small for all 100 tasks" in ward.notes("size")[0].text


@every
@pytest.mark.parametrize("rest", [None, edit()], ids=["nothing", "inert edits"])
def test_it_ends_with_budget_to_spare_when_the_proposer_offers_only(strategy, rest):
    result = Ward(rest=rest, well=4, cough=4).optimize(strategy, max_rollouts=3000)
    assert not result.candidate.edits
    assert result.spent.rollouts < 500


@every
def test_an_edit_that_fixes_only_its_own_evidence_is_never_chosen(strategy):
    assert not Ward(*[edit(memorizes=True)] * 6).optimize(strategy).candidate.edits


@pytest.mark.parametrize("strategy", ["activesaddler", "milo", "single-agent"])
def test_validation_tasks_are_never_evidence(strategy):
    ward = Ward(rest=cure, well=9, cough=9, limp=9, flaky=9)
    ward.optimize(strategy, max_rollouts=600)
    held = {rollout.task for rollout in ward.rollouts("validate")}
    shown = {trace.rollout.task for brief in ward.briefs for trace in (*brief.failures, *brief.successes)}
    assert held
    assert shown
    assert not held & shown


class Killed(BaseException):
    pass


@every
def test_a_killed_run_resumes_to_the_same_records_and_pays_for_nothing_twice(strategy, project):
    def course(out, kills):
        ward = Ward(edit(early=True), edit(breaks=["well"]), rest=cure, well=5, cough=5, limp=5, flaky=5)

        def watch(event):
            ward.events.append(event)
            if isinstance(event, lorimer.Rollout) and event.id in kills:
                raise Killed

        options = {"max_rollouts": 250, "test_share": 0, "jobs": 1, "strategy": strategy, "out": out}
        go = lambda: lorimer.optimize(ward.agent, ward.tasks, on_event=watch, **ward.parts, **options)  # noqa: E731
        for _ in kills:
            with pytest.raises(Killed):
                go()
            go = lambda: lorimer.resume(out, agent=ward.agent, on_event=watch, **ward.parts)  # noqa: E731
        chosen = go().candidate.edit_ids
        rollouts = [(r.purpose, r.task, r.edits, r.reward) for r in ward.rollouts()]
        decisions = [(e.edit, e.fate) for e in ward.events if isinstance(e, Decision)]
        return chosen, ward.calls, len(ward.briefs), rollouts, decisions, len(ward.notes("size"))

    assert course("killed", (15, 31, 47)) == course("whole", ())


def test_the_course_of_a_search_does_not_depend_on_the_process():
    """Otherwise a resumed one would ask for other jobs than those that it has paid for."""
    script = """if True:
        from tests.search.rounds.ward import *
        for strategy in "ahe", "gsme", "activesaddler", "milo", "single-agent":
            ward = Ward(*[edit(early=True)] * 8, rest=cure, well=4, cough=4, limp=4, itch=4, flaky=8)
            ward.optimize(strategy, max_rollouts=450)
            print([(r.purpose, r.task, r.edits) for r in ward.rollouts()])"""
    paths = os.pathsep.join(sys.path)
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env={"PYTHONPATH": paths, "PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first.splitlines() == second.splitlines()


def test_more_budget_goes_on_from_where_the_search_stopped(project):
    ward = Ward(*[edit(early=True)] * 12, rest=cure, cough=6)
    assert not ward.optimize("ahe", max_rollouts=20, out="run").candidate.edits
    result = lorimer.resume("run", max_rollouts=200, agent=ward.agent, on_event=ward.events.append, **ward.parts)
    assert fixed(result) == {"cough"}
    purposes = [rollout.purpose for rollout in ward.rollouts() if rollout.purpose != "pilot"]
    assert len(purposes) == len(set(purposes))


@pytest.mark.parametrize("strategy", ["gsme", "activesaddler", "milo"])
def test_a_model_that_garbles_every_answer_is_recorded_and_the_fallbacks_decide(strategy):
    ward = Ward(*[edit()] * 9, rest=cure, well=4, cough=20)
    with advised() as model:
        assert fixed(ward.optimize(strategy, max_rollouts=500, **model)) == {"cough"}
    assert any("malformed" in event.text and event.spent.tokens for event in ward.events if isinstance(event, Note))


@pytest.mark.parametrize("curriculum", PARTS["curriculum"])
@pytest.mark.parametrize("population", PARTS["population"])
@pytest.mark.parametrize("judge", PARTS["judge"])
def test_any_parts_work_together(curriculum, population, judge):
    parts = {"curriculum": curriculum, "population": population, "judge": judge}
    ward = Ward(edit(early=True), edit(breaks=["well"]), rest=cure, well=3, cough=10, flaky=2)
    result = ward.optimize({"preset": "gsme", "trials": 1, "rounds": 8, **parts})
    assert "cough" in fixed(result)


def test_the_bandit_feeds_every_island():
    ward = Ward(rest=cure, well=5, cough=8, limp=8, itch=8, ache=8)
    result = ward.optimize(replace(MILO, curriculum=PatternBandit()), max_rollouts=1500)
    assert fixed(result) == {"cough", "limp", "itch", "ache"}
    assert ward.notes("priorities")
    assert all(any(f"island-{n}." in brief.guidance.advice for brief in ward.briefs) for n in (1, 2, 3))


@dataclass
class Credulous(Judge):
    reason: str = "it looks good"

    async def judge(self, lab, children):
        for child in children:
            await lab.measure(child, lab.tasks, "look")
            child.reason = self.reason
            await lab.admit([child])


def test_lorimer_toml_changes_a_preset_and_can_name_a_part_of_ones_own(project):
    (project / "lorimer.toml").write_text(
        f"""[strategy]
        preset = "ahe"
        rounds = 1
        curriculum = {{ edits = 2 }}
        judge = {{ name = "{__name__}:Credulous", reason = "why not" }}"""
    )
    ward = Ward(rest=cure)
    ward.optimize(from_file(SearchOptions).strategy)
    assert [ward.decision(one.edit.id).reason for one in ward.proposals()] == ["why not"] * 2


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"preset": "milos"}, "Did you mean milo"),
        ({"preset": "milo", "trails": 2}, "Did you mean trials"),
        ({"preset": "milo", "judge": "gate"}, "Did you mean gates"),
        ({"preset": "milo", "judge": {"name": "gates", "screen": 0}}, r"\[strategy.judge\]: screen is 0"),
        ({"preset": "milo", "population": {"seeds": []}}, "seeds is"),
        ({"preset": "milo", "population": "one-line"}, "steers Islands"),
        ({"preset": "ahe", "judge": "nowhere:Judge"}, "cannot be imported"),
        ({"preset": "ahe", "judge": "pathlib:Path"}, "is not a judge"),
        ({"preset": "single-agent", "judge": "gates"}, "unknown key 'judge'"),
    ],
)
def test_a_wrong_table_is_an_input_error_with_the_fix(table, message):
    with pytest.raises(InputError, match=message):
        from_table(table)


def test_the_examples_in_the_guide_work(project):
    guide = (Path(__file__).parents[3] / "docs/strategies.md").read_text()
    (project / "lorimer.toml").write_text(re.search(r"(?s)```toml\n(.*?)```", guide)[1])
    assert strategy_named(from_file(SearchOptions).strategy).population.mutators == ("repair", "trim")
    made = {}
    for code in re.findall(r"(?s)```python\n(.*?)```", guide):
        exec(code, made)
    ward = Ward(edit(fixes=["cough"], breaks=["well"]), edit(fixes=["cough"]), well=6, cough=14)
    result = ward.optimize(replace(made["mix"], judge=made["NoRegressions"](), rounds=1))
    assert result.candidate.edit_ids == ("e2",)


def test_a_misspelt_strategy_names_the_nearest():
    with pytest.raises(InputError, match="Did you mean gsme"):
        strategy_named("gmse")


def test_any_point_of_the_front_can_be_picked_before_the_test_is_unsealed(project):
    ward = Ward(edit(fixes=["cough"], early=True, tokens=3), edit(early=True, tokens=0.3), well=20, cough=20)
    with pytest.raises(Paused, match=r"(?s)e1: 100.0%, 3,00.*e2: .* 300 tokens"):
        ward.optimize("milo", out="run", pick="later", test_share=0.3, max_rollouts=1000)
    assert not ward.rollouts("verdict")
    again = {"agent": ward.agent, **ward.parts}
    with pytest.raises(InputError, match="no candidate"):
        lorimer.resume("run", pick="e9", **again)
    result = lorimer.resume("run", pick="e2", **again)
    assert result.candidate.edit_ids == ("e2",)
    assert result.verdict.tokens == (1000, 300)
    with pytest.raises(InputError, match="still sealed"):
        lorimer.resume("run", pick="e1", **again)


def test_the_cost_objective_picks_the_cheapest_that_is_as_accurate_as_the_seed():
    edits = edit(fixes=["cough"]), edit(early=True, tokens=0.5), edit(early=True, tokens=0.1, breaks=["well"])
    result = Ward(*edits, well=10, cough=10).optimize(replace(MILO, rounds=1), objective="cost")
    assert result.candidate.edit_ids == ("e2",)
