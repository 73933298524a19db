import lorimer
from lorimer import Task


def test_check_finds_each_kind_of_unsound_task():
    found = lorimer.check(
        [
            Task("sound", check="test -e a", solution="touch a"),
            Task("answered", answer="4", solution="echo $((2 + 2))"),
            Task("untouched", check="true", solution="touch a"),
            Task("wrong", check="test -e a", solution="touch b"),
            Task("flaky", check='echo "0.$RANDOM" > "$LORIMER_REWARD"', solution="touch a"),
            Task("broken", check="if then", solution="touch a"),
            Task("unsolved", check="test -e a"),
        ]
    )
    says = {"untouched": "nothing is done", "wrong": "solution scores 0", "flaky": "flaky", "broken": "not valid"}
    assert found.faults.keys() == says.keys()
    assert all(words in found.faults[task] for task, words in says.items())
    assert found.unsolved == ("unsolved",)
