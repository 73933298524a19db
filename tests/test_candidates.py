import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorimer.candidates import Candidate, Conflict, Edit, File, changes_between, path_fault

LINES = [f"line {i}\n" for i in range(12)]
SEED = Candidate({"a": File.of("".join(LINES))})


def rewriting(*indexes, text="new"):
    lines = [f"{text} {i}\n" if i in indexes else line for i, line in enumerate(LINES)]
    return Edit(f"e{indexes}", changes_between(SEED.files, {"a": File.of("".join(lines))}))


@settings(derandomize=True, max_examples=60)
@given(st.integers(0, 11), st.integers(0, 11))
def test_edits_to_one_file_merge_in_either_order_unless_they_touch(first, second):
    if abs(first - second) > 1:
        both = SEED.plus(rewriting(first, second)).key
        assert SEED.plus(rewriting(first), rewriting(second)).key == both
        assert SEED.plus(rewriting(second), rewriting(first)).key == both
    else:
        with pytest.raises(Conflict):
            SEED.plus(rewriting(first), rewriting(second, text="other"))


def test_an_edit_to_a_deleted_file_conflicts():
    with pytest.raises(Conflict):
        SEED.plus(Edit("gone", changes_between(SEED.files, {})), rewriting(3))


def test_a_file_and_a_folder_of_one_name_conflict():
    file, folder = (Edit(path, changes_between({}, {path: File.of("")})) for path in ("b", "b/c"))
    for edits in (file, folder), (folder, file):
        with pytest.raises(Conflict):
            SEED.plus(*edits)


def test_the_key_tells_an_executable_file_from_a_plain_one():
    assert Candidate({"a": File(b"x")}).key != Candidate({"a": File(b"x", executable=True)}).key


@pytest.mark.parametrize("path", ["/etc/x", "../x", "a/../../x", "", "a//b", "a/b"])
def test_paths_that_leave_the_folder_or_clash_are_faults(path):
    assert path_fault(path, {"a"})
