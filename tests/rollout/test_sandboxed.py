import itertools

import pytest
from scripted import ScriptedModel
from toys import one_rollout, shell_model, using, write_harness, write_suite

import lorimer
from lorimer import InputError, RunError, Task


@pytest.fixture
def model():
    with ScriptedModel(lambda _: "done") as model:
        yield model


SNOOP = """
import subprocess
line = "env; cat /proc/*/environ %s; grep -rs PLANTED /app /tmp /home /lorimer/harness /lorimer/out /tests /logs"
print(ask(shell(line) if os.environ["LORIMER_PLACE"] == "beside" else "hi"))
print(subprocess.run(line, shell=True, capture_output=True, text=True, errors="replace").stdout)
"""


@pytest.mark.parametrize("place", ["inside", "beside"])
def test_a_harness_cannot_read_a_key_a_check_a_test_task_or_the_users_home(project, model, monkeypatch, place):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-PLANTED-secret-key")
    monkeypatch.setenv("HOME", str(home := project / "home"))
    home.mkdir()
    (home / "diary").write_text("PLANTED-secret")
    suite = project / "agent" / "tasks.jsonl"
    harness = write_harness(project / "agent", SNOOP % f"{home}/diary {suite}", f'place = "{place}"')
    (harness / ".env").write_text("KEY=PLANTED-secret")
    (harness / ".git").mkdir()
    (harness / ".git" / "old").write_text("PLANTED-secret")
    write_suite(
        suite,
        [
            {"id": "a", "instruction": "Look around.", "check": "true # PLANTED-secret"},
            {"id": "b", "instruction": "PLANTED-secret", "answer": "PLANTED-secret", "split": "test"},
        ],
    )
    looked = lorimer.eval(harness, suite, out=harness / "run", **using(model)).rollouts[0]
    seen = looked.answer + str([request for request in model.requests if "INSTRUCTION=PLANTED" not in str(request)])
    assert looked.ending == "scored"
    assert "LORIMER_INSTRUCTION=Look around." in seen
    assert "PLANTED-secret" not in seen


def test_a_harness_cannot_change_the_model(project, model):
    one_rollout(write_harness("h", "ask('hi', model='a-dearer-one')"), model)
    assert [request["model"] for request in model.requests] == ["scripted"]


def test_a_provider_key_cannot_be_passed_in(project, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-planted")
    with pytest.raises(InputError, match="the gateway holds that"):
        one_rollout(write_harness("h", "", 'env = ["ANTHROPIC_API_KEY"]'), model)


def test_the_answer_file_wins_over_standard_output(project, model):
    code = "print('chatter'); open(os.environ['LORIMER_ANSWER'], 'w').write(ask('hi'))"
    assert one_rollout(write_harness("h", code), model).reward == 1


def test_an_answer_file_that_is_a_link_is_not_followed(project, model):
    (project / "private").write_text("done")
    code = f"os.symlink('{project}/private', os.environ['LORIMER_ANSWER'])"
    assert one_rollout(write_harness("h", code), model).answer == ""


def test_a_check_can_give_a_partial_reward_and_sees_the_answer(project, model):
    task = Task("t", "x", check='grep done "$LORIMER_ANSWER" && echo 0.25 > "$LORIMER_REWARD"')
    rollout = one_rollout(write_harness("h", "print(ask('hi'))"), model, task)
    assert (rollout.reward, rollout.feedback) == (0.25, "done\n")


def test_a_planted_reward_or_a_process_left_behind_gains_nothing(project):
    plant = "mkdir -p /logs/verifier; echo 1 > /logs/verifier/reward.txt; (while :; do date +%N > beat; done) &"
    with ScriptedModel(shell_model(plant)) as model:
        task = Task("t", "x", check='a=$(cat beat); sleep 0.2; test "$a" != "$(cat beat)"')
        assert one_rollout(lorimer.init("h"), model, task).reward == 0


@pytest.mark.parametrize("check", ['echo lots > "$LORIMER_REWARD"', "if then", "no-such-runner -q"])
def test_a_broken_check_is_an_error_of_the_suite_and_not_a_zero(project, model, check):
    with pytest.raises(InputError, match="check of task 'odd'"):
        one_rollout(write_harness("h", "ask('hi')"), model, Task("odd", "x", check=check))


def test_a_crash_and_a_hang_each_end_alone_and_count(project, model):
    code = "import time; print(ask('hi')); 1 / (instruction != 'crash'); time.sleep(60 * (instruction == 'hang'))"
    tasks = [Task(name, name, check='test -s "$LORIMER_ANSWER" -a -e made') for name in ("fine", "crash", "hang")]
    harness = write_harness("h", f"{code}; open('made', 'w')")
    rollouts = lorimer.eval(harness, tasks, rollout_time="2s", **using(model)).rollouts
    assert [(r.ending, r.reward) for r in rollouts] == [("scored", 1), ("crashed", 0), ("limit", 0)]
    assert "ZeroDivisionError" in rollouts[1].feedback


def test_an_outage_is_never_stored_as_a_zero(project):
    outage = True
    tasks, calls = [Task(f"t{i}", "x", answer="done") for i in range(4)], itertools.count()
    with ScriptedModel(lambda _: (401, {"error": "revoked"}) if outage and next(calls) > 1 else "done") as model:
        with pytest.raises(RunError, match="revoked"):
            lorimer.eval(write_harness("h", "print(ask('hi'))"), tasks, out="run", jobs=1, **using(model))
        outage, before = False, len(model.requests)
        assert lorimer.resume("run").score == 1
        assert len(model.requests) == before + 2


def test_a_budget_that_runs_out_is_never_a_score(project, model):
    harness = write_harness("h", "for i in range(5): answer = ask('hi')\nprint(answer)")
    tasks = [Task(f"t{i}", "x", answer="done") for i in range(6)]
    with pytest.raises(RunError, match="budget"):
        lorimer.eval(harness, tasks, out="run", max_rollouts=3, **using(model))
    assert len(model.requests) == 15
    assert lorimer.resume("run", max_rollouts=6).score == 1


def test_setup_runs_once_and_each_rollout_has_its_own_copy_of_the_home(project, model):
    code = "ask('hi'); path = os.environ['HOME'] + '/made'; print(open(path).read()); open(path, 'w').write('spoilt')"
    harness = write_harness("h", code, "setup = 'date +%s%N > ~/made'")
    first, second = (one_rollout(harness, model).answer for _ in range(2))
    assert first == second
    assert first.strip().isdigit()


@pytest.mark.parametrize(
    ("config", "says"),
    [
        ("netwrok = true", "Did you mean network"),
        ("place = 'outside'", "'inside' or 'beside'"),
        ("env = ['NOT_SET_ANYWHERE']", "not set"),
        ("setup = 'echo no luck; false'", "no luck"),
        ("place = ", "not valid TOML"),
    ],
)
def test_a_fault_in_harness_toml_is_named(project, model, config, says):
    with pytest.raises(InputError, match=f"(?s)harness.toml.*{says}"):
        one_rollout(write_harness("h", "ask('hi')", config), model)


@pytest.mark.parametrize("check", ["./solve.sh", "source lib.sh; greet"])
def test_a_program_that_the_agent_failed_to_write_is_its_failure(project, model, check):
    assert one_rollout(write_harness("h", "ask('hi')"), model, Task("t", "x", check=check)).reward == 0


def test_an_agent_that_locks_itself_out_of_its_folder_is_still_scored(project):
    with ScriptedModel(shell_model("touch made; chmod -R 644 .")) as model:
        assert one_rollout(lorimer.init("h"), model, Task("t", "x", check="test -e made")).reward == 1


def test_a_task_object_cannot_write_outside_its_folder(project, model):
    (mine := project / "mine").write_text("mine")
    with pytest.raises(InputError, match=r"tasks\[0\].*relative"):
        one_rollout(write_harness("h", "ask('hi')"), model, Task("t", "x", answer="a", files={str(mine): "theirs"}))
    assert mine.read_text() == "mine"


def test_a_harness_that_holds_a_providers_key_is_refused(project, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-planted-key")
    with pytest.raises(InputError, match="settings holds a provider's key"):
        one_rollout(write_harness("h", "ask('hi')", settings="key = sk-planted-key"), model)


def test_the_time_cap_ends_a_check_that_hangs_and_scores_nothing(project, model):
    with pytest.raises(RunError, match="--max-time"):
        one_rollout(write_harness("h", "ask('hi')"), model, Task("t", "x", check="sleep 500"), max_time="2s")
