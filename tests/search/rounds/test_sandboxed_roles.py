"""The roles that are agents with a shell, and the other seeds, in real sandboxes with a scripted model."""

import json
from dataclasses import replace

import pytest
from scripted import ScriptedModel, tool_call
from toys import one_rollout, using, write_suite

import lorimer
from lorimer import InputError, Task
from lorimer.harnesses import other_seeds
from lorimer.records import Note, Proposed
from lorimer.rollout.folder import write_files
from lorimer.search.rounds import AHE, MILO, EveryTask
from tests.search.rounds.ward import Ward, edit, fixed

CURE = json.dumps({**edit(fixes=["cough"]), "known": []})


def advising(model):
    return {"proposer_model": "openai:scripted", "proposer_base_url": model.url}


def test_the_debugger_reads_messages_as_files_and_its_reports_are_layered_for_the_editor():
    def debugger(body):
        last = body["messages"][-1]
        if last["role"] == "user":
            return tool_call("shell", command="cd /evidence/rollouts/*; ls | xargs; head -n 1 outcome.txt")
        if not last["content"].startswith("0001.txt"):
            return "Done."
        report = {"step": "1", "reason": last["content"].replace("\n", " "), "better": "rest", "mechanism": "a hook"}
        return tool_call("shell", command=f"echo '{json.dumps(report)}' > answer.json")

    ward = Ward(lorimer.Proposal({"note": "Rest."}), cough=6)
    with ScriptedModel(debugger) as model:
        ward.optimize(replace(AHE, curriculum=EveryTask(reports=16), rounds=1, trials=1), **advising(model))
    guidance = ward.briefs[0].guidance
    assert "reports/1.md" in guidance.advice
    assert "scored, reward 0" in guidance.advice
    assert ward.briefs[0].failures[0].rollout.task in guidance.pages["reports/1.md"]
    assert "mechanism: a hook" in guidance.pages["reports/1.md"]
    # Two are its evidence, and a quarter of the other four has a report too. The rest can still credit the edit.
    assert len(guidance.tasks) == len(guidance.pages) == 3
    assert ward.proposals()[0].edit.seen == set(guidance.tasks)


def test_the_explorer_reads_the_reference_once_and_its_skills_get_no_protection(project):
    (project / "manual.txt").write_text("Drink tea.")

    def explorer(body):
        if body["messages"][-1]["role"] == "tool":
            return "Done."
        if "You are the explorer" not in body["messages"][1]["content"]:
            return tool_call("shell", command="date +%N > idle")
        return tool_call("shell", command="mkdir skills; cp /evidence/reference/manual.txt skills/tea.md")

    ward = Ward(cough=6)
    with ScriptedModel(explorer) as model:
        strategy = replace(AHE, curriculum=EveryTask(explore=True), rounds=2)
        ward.optimize(strategy, proposer="agent", reference="manual.txt", **advising(model))
    (skill,) = (one.edit for one in ward.proposals() if "skills/tea.md" in one.edit.changes)
    assert skill.changes["skills/tea.md"].after.text.strip() == "Drink tea."
    assert ward.decision(skill.id).fate == "discarded"


def test_the_suite_cannot_be_reference_material(project):
    suite = write_suite(
        project / "suite.jsonl", [{"id": f"t{i}", "instruction": "Go", "answer": "x"} for i in range(30)]
    )
    with pytest.raises(InputError, match="no proposer may see it"):
        lorimer.optimize(lorimer.init("h"), suite, strategy="ahe", reference=str(suite), max_rollouts=200, out=None)


def test_the_single_agent_holds_one_conversation_across_a_kill_and_its_best_submission_wins(project):
    harm = json.dumps({**edit(breaks=["well", "cough"]), "known": []})
    turns = [
        tool_call("shell", command=f"echo '{CURE}' > cure"),
        tool_call("evaluate", tasks=[f"cough-{i}" for i in range(12)]),
        tool_call("submit"),
        tool_call("shell", command=f"echo '{harm}' > harm"),
        tool_call("submit", change="Something bold."),
        tool_call("checkout", name="seed"),
        tool_call("shell", command="echo files: $(ls)"),
    ]

    def talker(body):
        done = sum(message["role"] == "assistant" for message in body["messages"])
        return turns[done] if done < len(turns) else "I am done."

    def kill(event):
        ward.events.append(event)
        if isinstance(event, lorimer.Rollout) and event.purpose.startswith("validate"):
            raise KeyboardInterrupt

    ward = Ward(well=6, cough=12)
    with ScriptedModel(talker) as model:
        options = {"strategy": "single-agent", "max_rollouts": 200, "test_share": 0, "jobs": 1, "proposer": "agent"}
        with pytest.raises(KeyboardInterrupt):
            lorimer.optimize(ward.agent, ward.tasks, out="run", on_event=kill, **options, **advising(model))
        result = lorimer.resume("run", agent=ward.agent, on_event=ward.events.append)
    assert (result.candidate.edit_ids, fixed(result)) == (("e1",), {"cough"})
    lengths = [len(request["messages"]) for request in model.requests]
    assert lengths == sorted(set(lengths))
    told = "\n".join(message["content"] or "" for message in model.requests[-1]["messages"])
    assert "e1 1.000, e1+e2 0.000" in told
    assert "files:\n" in told
    assert "of the budget is left" in told
    held = {rollout.task for rollout in ward.rollouts("validate")}
    assert not held & {rollout.task for rollout in ward.rollouts("evaluate")}


def harness_from(name, folder):
    cure = next(one for one in other_seeds() if one.name == name)
    write_files(cure.propose({}, ()).files, lorimer.init(folder))
    return folder


def test_the_planner_gives_each_step_a_clean_conversation(project):
    replies = iter(["1. Look.\n2. Tell.", tool_call("shell", command="echo noise"), "It is blue.", "done"])
    with ScriptedModel(lambda _: next(replies)) as model:
        assert one_rollout(harness_from("planner", project / "h"), model).reward == 1
    _, last = model.requests[-1]["messages"]
    assert "Step 1 is done: It is blue.\nNow do step 2" in last["content"]


def test_the_scripter_maps_the_folder_and_shows_only_the_latest_script(project):
    replies = iter([tool_call("shell", command="exit 3"), tool_call("shell", command="echo second"), "done"])
    with ScriptedModel(lambda _: next(replies)) as model:
        task = Task("t", "Do it.", answer="done", files={"deep/data.csv": ""})
        assert one_rollout(harness_from("scripter", project / "h"), model, task).reward == 1
    first, second, third = (json.dumps(request["messages"]) for request in model.requests)
    assert "deep/data.csv" in first
    assert "That failed" in second
    assert "echo second" in third
    assert "exit 3" not in third


def test_islands_start_from_three_different_harnesses(project):
    tasks, events = [Task(f"t{i}", "Do it.", answer="done") for i in range(2)], []
    with ScriptedModel(lambda _: "done") as model:
        options = {"max_rollouts": 100, "test_share": 0, "out": None, "on_event": events.append, **using(model)}
        lorimer.optimize(lorimer.init("h"), tasks, strategy=replace(MILO, rounds=1, trials=1), **options)
    assert [list(e.edit.changes) for e in events if isinstance(e, Proposed)] == [
        ["middleware/planner.py"],
        ["middleware/scripter.py"],
    ]
    assert len({json.dumps(request["messages"]) for request in model.requests}) >= 3
    assert next(e for e in events if isinstance(e, Note) and e.role == "summary").data["front"]
