import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lorimer.errors import InputError
from lorimer.tasks import read_suite

GOOD = '{"id": "a", "instruction": "Say hi", "answer": "hi"}'
QUICK = settings(derandomize=True, max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])


def read(tmp_path, text):
    (path := tmp_path / "tasks.jsonl").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_suite(path)


def test_a_byte_order_mark_blank_lines_and_crlf_change_nothing(tmp_path):
    assert vars(read(tmp_path, f"\ufeff\r\n{GOOD}\r\n \r\n")[0]) == vars(read(tmp_path, GOOD)[0])


def test_numbers_stay_as_typed_and_a_data_sets_own_columns_are_passed_over(tmp_path):
    (task,) = read(tmp_path, '{"id": 7, "instruction": "x", "answer": 1.50, "check": null, "source": "web"}')
    assert (task.id, task.answer, task.check) == ("7", "1.50", None)


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ('{"id": "b", "instruction": "x"}', "neither an answer nor a check"),
        ('{"id": "b", "instruction": "x", "answer": "1", "check": "true"}', "both"),
        ('{"id": "b", "answer": "1"}', "instruction is missing"),
        ('{"id": "b", "instruction": "x", "answer": "1", "grup": "g"}', "Did you mean group"),
        ('{"id": "b", "instruction": "x", "answer": "1", "answer": "2"}', "twice"),
        ('{"id": "b", "instruction": "x", "answer": "1", "split": "dev"}', "'search' or 'test'"),
        ('{"id": "b", "instruction": "x", "check": "true", "files": {"../x": ""}}', "relative"),
        ('{"id": "b", "instruction": "%s", "answer": "1"}' % ("x" * 200_000), "at most"),
        ('{"id": "b",', "not valid JSON"),
        ("[1]", "not a JSON object"),
        (GOOD, "already used at .*line 1"),
    ],
    ids=range(11),
)
def test_a_malformed_task_is_named_by_its_line(tmp_path, line, says):
    with pytest.raises(InputError, match=f"tasks.jsonl, line 2: .*{says}"):
        read(tmp_path, f"{GOOD}\n{line}\n")


def test_another_encoding_is_named_as_the_cause(tmp_path):
    with pytest.raises(InputError, match="UTF-8"):
        read(tmp_path, GOOD.encode("utf-16"))


@QUICK
@given(st.text(min_size=1).filter(lambda text: text.strip() and "\0" not in text))
def test_any_text_comes_through_whole(tmp_path, text):
    (task,) = read(tmp_path, json.dumps({"id": "a", "instruction": text, "answer": text}, ensure_ascii=False))
    assert task.instruction == task.answer == text


@QUICK
@given(
    st.dictionaries(
        st.sampled_from(["answer", "check", "files", "tags", "group", "split"]),
        st.recursive(st.none() | st.booleans() | st.floats() | st.text(max_size=4), st.lists, max_leaves=3),
    )
)
def test_any_values_give_a_task_or_a_clear_error(tmp_path, values):
    try:
        (task,) = read(tmp_path, json.dumps({"id": "a", "instruction": "x", **values}))
    except InputError as error:
        assert "line 1" in str(error)
    else:
        assert isinstance(task.answer or task.check, str)
