import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorimer.candidates import Change, Edit, File
from lorimer.errors import InputError
from lorimer.records import Proposed, Step, Usage
from lorimer.store import FolderStore
from lorimer.store.encoding import pack_tape, unpack_tape

JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=60)
@given(st.lists(st.tuples(JSON, JSON), max_size=3))
def test_any_tape_comes_back_as_it_was(exchanges):
    tape = [Step("model", b"key", request, reply, Usage(3, 2, 1, None, 1), 0.5) for request, reply in exchanges]
    assert unpack_tape(pack_tape(tape)) == tape


def test_a_tape_grows_in_step_with_its_conversation():
    def size(turns):
        messages = [{"content": str([hash((i, j)) for j in range(100)])} for i in range(turns)]
        return len(pack_tape([Step("model", b"", {"messages": messages[:i]}, {}, Usage(), 0) for i in range(turns)]))

    assert size(200) < 2.2 * size(100)


def test_an_edit_with_a_binary_file_survives_reopening(tmp_path):
    changes = {"tool": Change(None, File(bytes(range(256)), executable=True))}
    with closing(FolderStore(tmp_path)) as store:
        store.add(Proposed("pattern", Edit("e1", changes, seen=frozenset({"g"}))))
    with closing(FolderStore(tmp_path)) as store:
        assert (store.records[0].edit.changes, store.records[0].edit.seen) == (changes, {"g"})


def test_a_second_writer_is_refused_but_a_reader_is_not(tmp_path):
    with closing(FolderStore(tmp_path)):
        FolderStore(tmp_path, exclusive=False).close()
        with pytest.raises(InputError, match="another Lorimer process"):
            FolderStore(tmp_path)


def test_a_newer_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "run.db")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer Lorimer"):
        FolderStore(tmp_path)
