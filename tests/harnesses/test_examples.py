import json

from harnesses.exported import bash, run
from scripted import completion, tool_call

from lorimer.candidates import File
from lorimer.harnesses import cures, examples, seed
from lorimer.records import Rollout, Step, Trace, Usage

(CURE,) = (cure for cure in cures() if cure.needs_successes)


def said(message):
    return Step("model", b"", {}, {"status": 200, "body": completion({}, message)}, Usage(), 0)


def ran(command, exit_code=0, output=""):
    return Step("shell", b"", {"command": command}, {"output": output, "exit_code": exit_code}, Usage(), 0)


def passed(id, instruction, *steps):
    rollout = Rollout(id, f"task-{id}", "", (), "", 1.0, "scored", "the secret answer", "", Usage(), Usage(), 0)
    return Trace(rollout, instruction, steps)


def did(id, command):
    return passed(id, f"Handle data{id}.txt.", said(bash(f"{command} data{id}.txt")), ran(f"{command} data{id}.txt"))


def shown(proposal):
    return json.loads(proposal.files[examples.PATH].data)


def test_a_model_that_acts_only_by_imitation_needs_examples(tmp_path):
    def imitator(body):
        replies = [message["content"] for message in body["messages"] if message["role"] == "assistant"]
        return bash("touch x") if replies[-1:] == ["Done."] else "I would use touch."

    assert run(tmp_path, imitator).file("x") is None
    assert run(tmp_path, imitator, added=CURE.propose(seed(), [did(1, "sort")]).files).file("x") == ""


def test_keeps_only_the_models_own_commands_that_worked():
    good = '# Copy it\ncp "é.txt" copy.txt'
    steps = [ran("ls copy.txt"), said(bash("cpy copy.txt")), ran("cpy copy.txt", 127, "not found")]
    steps += [said(tool_call("shell", command=good)), ran(good), ran(good), said(bash("exit 0")), ran("exit 0")]
    proposal = CURE.propose(seed(), [passed(7, "Make copy.txt.", *steps)])
    tidied = {"command": 'cp "é.txt" copy.txt', "output": ""}
    assert shown(proposal) == [{"instruction": "Make copy.txt.", "steps": [tidied], "answer": "Done."}]
    assert proposal.sources == (7,)


def test_shows_how_to_answer_without_holding_the_answer():
    steps = said(bash("cat a.txt")), ran("cat a.txt", output="it is the secret answer\n"), said(bash("ls")), ran("ls")
    (example,) = shown(CURE.propose(seed(), [passed(1, "What does a.txt say?", *steps)]))
    assert example["steps"] == [{"command": "cat a.txt", "output": f"it is {example['answer']}\n"}]
    assert "secret" not in json.dumps(example)
    assert CURE.propose(seed(), [passed(2, "What does a.txt say?", said(bash("ls a.txt")), ran("ls a.txt"))]) is None


def test_has_nothing_to_offer_without_a_usable_success():
    quotes_id = passed(1, "Make task-1.txt.", said(bash("touch task-1.txt")), ran("touch task-1.txt"))
    assert CURE.propose(seed(), [quotes_id, passed(2, "Add 2 and 2.", said("4"))]) is None
    assert CURE.propose(seed() | {examples.PATH: File.of("not JSON")}, [did(1, "sort")]) is None


def test_prefers_variety_and_keeps_to_its_size():
    successes = [*(did(id, "rm") for id in range(20)), did(20, "sha256sum")]
    proposal = CURE.propose(seed(), successes)
    assert len(shown(proposal)) == examples.MOST_EXAMPLES
    assert 20 in proposal.sources


def test_adds_new_examples_after_the_old_ones():
    first = CURE.propose(seed(), [did(1, "sort")])
    assert CURE.propose(seed() | first.files, [did(1, "sort")]) is None
    second = CURE.propose(seed() | first.files, [did(1, "sort"), did(2, "gzip")])
    assert shown(second)[:1] == shown(first)
    assert second.sources == (2,)
