import json

import pytest
from harnesses.exported import bash, in_turn, last, run
from scripted import ScriptedModel, tool_call

import lorimer
from lorimer.candidates import File
from lorimer.harnesses import has_seed_layout, model_config, seed
from lorimer.records import Task
from lorimer.rollout.folder import write_files

EXAMPLE = json.dumps([{"instruction": "Greet.", "steps": [{"command": "echo hi", "output": "hi"}], "answer": "Said."}])


def test_runs_fenced_commands_and_prints_the_answer(tmp_path):
    ran = run(tmp_path, in_turn(bash("echo a > x; echo oops >&2; exit 3"), "It is in ```x```."))
    assert (ran.answer, ran.exit_code, ran.file("x")) == ("It is in ```x```.", 0, "a\n")
    assert last(ran.requests[1]) == "oops\n[exit code 3]"
    assert "tools" not in ran.requests[0]


def test_a_longer_fence_holds_a_shorter_one(tmp_path):
    ran = run(tmp_path, in_turn("````bash\ncat > x <<'E'\n```\nE\n````"))
    assert ran.file("x") == "```\n"


def test_answers_every_native_call_and_echoes_the_message_whole(tmp_path):
    calls = [tool_call("shell", command="echo one"), tool_call("nope"), tool_call("shell", cmd="echo two")]
    message = calls[0] | {"tool_calls": [call["tool_calls"][0] for call in calls], "reasoning_details": [{"s": "x"}]}
    ran = run(tmp_path, in_turn(message), native=True)
    echoed, *results = ran.requests[1]["messages"][2:]
    assert echoed == message
    assert [result["tool_call_id"] for result in results] == [call["id"] for call in message["tool_calls"]]
    for result, expected in zip(results, ["one\n[exit code 0]", "no tool 'nope'", "fits this schema"], strict=True):
        assert expected in result["content"]


def test_a_native_answer_may_quote_a_command(tmp_path):
    ran = run(tmp_path, in_turn(bash("touch x")), native=True)
    assert (ran.answer, ran.file("x")) == (bash("touch x"), None)


def test_keeps_to_its_limits(tmp_path):
    added = {"config/z.toml": "max_steps = 3\ncommand_timeout = 0.2"}
    ran = run(tmp_path, in_turn(bash("seq 9999"), bash("echo so far; sleep 30"), bash(":")), added=added, window=1600)
    assert (len(ran.requests), ran.exit_code) == (3, 0)
    assert "Out of steps" in ran.errors
    assert ran.requests[0]["max_tokens"] == 100
    assert len(last(ran.requests[1])) < 500
    assert last(ran.requests[1]).endswith("9999\n[exit code 0]")
    assert last(ran.requests[2]) == "so far\n[exit code 124]"


def test_a_refused_model_call_is_a_crash(tmp_path):
    ran = run(tmp_path, lambda body: (401, {"error": {"message": "bad key"}}))
    assert ran.exit_code == 1
    assert "bad key" in ran.errors


def test_commands_do_not_see_the_key(tmp_path):
    ran = run(tmp_path, in_turn(bash("env")), env={"OPENAI_API_KEY": "planted"})
    assert "PATH=" in last(ran.requests[1])
    assert "planted" not in last(ran.requests[1])


def test_an_exported_effort_is_sent(tmp_path):
    ran = run(tmp_path, in_turn(), added={"config/model.toml": model_config("m", True, None, "low")})
    assert ran.requests[0]["reasoning_effort"] == "low"


def test_the_environment_overrides_the_config(tmp_path):
    ran = run(tmp_path, in_turn(), env={"LORIMER_MODEL": "other", "LORIMER_TOOL_CALLS": "native"})
    assert ran.requests[0]["model"] == "other"
    assert ran.requests[0]["tools"][0]["function"]["name"] == "shell"


@pytest.mark.parametrize("native", [True, False])
def test_every_kind_of_component_loads(tmp_path, native):
    def call(name, /, **arguments):
        return tool_call(name, **arguments) if native else f"```{name}\n{json.dumps(arguments)}\n```"

    added = {
        "prompt/tone.md": "Be terse.",
        "memory/lesson.md": "Quote paths.",
        "memory/examples.json": EXAMPLE,
        "config/seed.toml": "[request]\ntop_p = 0.5",
        "tools/double.py": '"""Doubles."""\nPARAMETERS = {"n": {"type": "integer"}}\nrun = lambda agent, n: str(2 * n)',
        "skills/tea.md": "# Making tea\nBoil water.",
        "agents/critic.md": "Finds faults\nBe harsh.",
        "middleware/shout.py": "def after_tool(agent, action, result):\n    result.output += '!'",
    }
    script = in_turn(call("double", n=21), call("skill", name="tea"), call("critic", task="Judge."), "Bad")
    first, doubled, skilled, delegated, criticised = run(tmp_path, script, added=added, native=native).requests
    for text in "Be terse.", "Quote paths.", "echo hi", "Doubles.", "tea: Making tea", "Finds faults":
        assert text in json.dumps(first)
    assert "Boil water" not in json.dumps(first)
    assert first["top_p"] == 0.5
    assert len(first["messages"]) == (2 if native else 6)
    assert (last(doubled), last(skilled), last(criticised)) == ("42!", "# Making tea\nBoil water.!", "Bad!")
    assert "Be harsh." in delegated["messages"][0]["content"]
    assert last(delegated) == "Judge."


def test_sends_the_same_requests_exported_as_in_lorimer(project):
    big = "é'$(x)\n" * 20_000
    probe = f"""import place
def start(agent):
    place.write("deep/a b.txt", {big!r})
    place.write("none", "")
    agent.say(repr([place.read("deep/a b.txt") == {big!r}, place.read("none"), place.read("absent")]))
"""
    replies = [tool_call("shell", command=c) for c in ("cat in.txt; echo e >&2; cat; exit 4", r"printf 'a\xff'")]
    write_files(seed() | {"middleware/probe.py": File.of(probe)}, project / "harness")
    task = Task("t", "Do it.", answer="Done.", files={"in.txt": "text\n"})
    with ScriptedModel(in_turn(*replies)) as model:
        lorimer.eval(project / "harness", [task], model="openai:scripted", base_url=model.url, trials=1, out=None)
    ran = run(project, in_turn(*replies), added={"middleware/probe.py": probe}, files=task.files, native=True)
    assert last(ran.requests[0]).endswith("[True, '', None]")
    assert model.requests[-3:] == ran.requests


def test_knows_its_own_layout():
    assert has_seed_layout(seed())
    assert not has_seed_layout({"agent.py": File.of(""), "harness.toml": File.of("")})
