"""Whole runs through the Python API, with an in-process agent and a scripted model."""

import itertools
import random
from pathlib import Path

import pytest
from scripted import ScriptedModel
from toys import echo_model, echo_tasks, using, write_echo_harness

import lorimer
from lorimer import Agent, Finding, InputError, Proposal, Reply, Task, Usage

TASKS = [Task(f"task-{i}", f"Solve problem {i}", group=f"kind-{i // 2}") for i in range(80)]


def parts(briefs=None, *, good=True, cost=0.01):
    """An agent that passes 15% of rollouts, or 95% once a file says "good"."""
    dice, names = random.Random(0), itertools.count()

    def run(candidate, task, call):
        return call([sorted(file.text for file in candidate.files.values()), task.instruction])

    def model(request):
        return Reply(float(dice.random() < (0.95 if "good" in request[0] else 0.15)), Usage(90, 10, cost=cost))

    def proposer(brief):
        (briefs if briefs is not None else []).append(brief)
        number = dice.getrandbits(32)
        return Proposal(
            {f"{number:x}": "good" if good and next(names) == 1 else f"idle {number}"}, usage=Usage(cost=0.03)
        )

    return {"agent": Agent(run, model), "analyst": lambda _: Finding(("slip",)), "proposer": proposer}


def optimize(given, **options):
    rest = {name: part for name, part in given.items() if name != "agent"}
    return lorimer.optimize(given["agent"], TASKS, jobs=1, **rest, **options)


@pytest.mark.parametrize("cap", [{"max_cost": 4.0}, {"max_tokens": 40_000}, {"max_rollouts": 400}])
def test_each_cap_holds_and_leaves_enough_for_the_whole_verdict(cap):
    result = optimize(parts(), out=None, **cap)
    ((name, limit),) = cap.items()
    assert getattr(result.spent, name.removeprefix("max_")) <= limit
    assert (result.verdict.verdict, result.verdict.cut_short) == ("better", False)


def test_test_tasks_and_their_groups_stay_sealed_until_the_candidate_is_chosen():
    briefs, events = [], []
    optimize(parts(briefs), out=None, max_rollouts=400, on_event=events.append)
    (plan,) = (event for event in events if isinstance(event, lorimer.Plan))
    sealed = {task.unit for task in TASKS if task.id in plan.test}
    unit = {task.id: task.unit for task in TASKS}
    rollouts = [event for event in events if isinstance(event, lorimer.Rollout)]
    verdict = list(itertools.dropwhile(lambda rollout: unit[rollout.task] not in sealed, rollouts))
    assert len(verdict) == 2 * len(plan.test) * plan.trials
    assert len({rollout.candidate for rollout in verdict}) == 2
    assert all(rollout.parent is None and rollout.task in plan.test for rollout in verdict)
    shown = {unit[trace.rollout.task] for brief in briefs for trace in (*brief.failures, *brief.successes)}
    assert shown
    assert not shown & sealed


def test_more_budget_searches_on_and_takes_a_stricter_look_at_the_same_side(project):
    given, events = parts(), []
    first = optimize(given, out="run", max_rollouts=300, on_event=events.append)
    with pytest.raises(InputError, match="spent so far"):
        lorimer.resume("run", max_rollouts=305, **given)
    assert lorimer.resume("run", **given).verdict == first.verdict
    second = lorimer.resume("run", max_rollouts=700, on_event=events.append, **given)
    assert (first.verdict.look, second.verdict.look) == (1, 2)
    assert second.verdict.confidence > first.verdict.confidence
    assert first.spent.rollouts < second.spent.rollouts <= 700
    before, after = (event for event in events if isinstance(event, lorimer.Plan))
    assert not set(before.search) & set(after.test)
    assert not set(before.test) & set(after.search)


def test_resume_needs_the_same_python_parts(project):
    optimize(parts(), out="run", max_rollouts=100)
    with pytest.raises(InputError, match="agent=, analyst=, proposer="):
        lorimer.resume("run")


def test_a_run_is_never_written_over(project):
    Path("run").mkdir()
    Path("run/notes").write_text("mine")
    with pytest.raises(InputError, match="already there"):
        optimize(parts(), out="run", max_rollouts=100)
    assert Path("run/notes").read_text() == "mine"


def test_a_misspelt_option_names_the_nearest():
    with pytest.raises(InputError, match="Did you mean max_cost"):
        optimize(parts(), out=None, max_costs=3)


def test_a_model_function_with_no_price_cannot_run_under_max_cost():
    with pytest.raises(InputError, match="no cost"):
        optimize(parts(cost=None), out=None, max_cost=3)


def test_an_agent_that_crashes_at_once_is_refused_with_its_error():
    broken = Agent(lambda candidate, task, call: candidate.files["absent"], Reply)
    with pytest.raises(InputError, match="KeyError: 'absent'"):
        optimize(parts() | {"agent": broken}, out=None, max_rollouts=100)


def test_a_check_that_breaks_on_a_test_task_does_not_cost_the_verdict(project):
    tasks = [Task(**row, split="test" if i < 12 else "search") for i, row in enumerate(echo_tasks(20))]
    tasks.append(Task("odd", "Say 1", check='echo lots > "$LORIMER_REWARD"', split="test"))
    with ScriptedModel(echo_model) as model:
        improve = {"proposer_command": "echo careful > hint", "max_rollouts": 70, "trials": 1}
        verdict = lorimer.optimize(write_echo_harness("h"), tasks, **improve, **using(model)).verdict
    assert (verdict.verdict, verdict.test_tasks) == ("better", 12)


def test_a_cap_on_rollouts_also_bounds_paid_proposals_that_never_fire():
    briefs = []
    given = parts(briefs, good=False)
    deaf = Agent(lambda candidate, task, call: call([[], task.instruction]), given["agent"].model)
    optimize(given | {"agent": deaf}, out=None, max_rollouts=60, test_share=0)
    assert 0 < len(briefs) < 100


def test_a_harness_that_proves_worse_is_not_handed_over(project):
    """The edit solves the search tasks, and breaks the test tasks that the seed solves."""
    tasks = [Task(f"task-{i}", split="test" if i < 15 else "search") for i in range(45)]
    agent = Agent(
        lambda candidate, task, call: call([task.split, "trick" in candidate.files]),
        lambda request: Reply(float((request[0] == "search") == request[1]), Usage(10)),
    )
    result = lorimer.optimize(
        agent,
        tasks,
        proposer=lambda brief: None if brief.tried else Proposal({"trick": "on"}),
        max_rollouts=200,
        jobs=1,
    )
    assert (result.verdict.verdict, "trick" in result.diff) == ("worse", True)
    assert list(result.best.iterdir()) == list(lorimer.export(result.run, "shipped").iterdir()) == []
