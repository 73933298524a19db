"""A run folder's SQLite database."""

from __future__ import annotations

import fcntl
import itertools
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar, get_args

from lorimer.errors import InputError, RunError, Stopped
from lorimer.records import Record, Rollout, Tape
from lorimer.store.encoding import decode, encode, pack_tape, unpack_tape
from lorimer.store.memory import Store

T = TypeVar("T")

DATABASE = "run.db"
# A folder's format version is the number of these that it has had. Never change one: add another.
MIGRATIONS = (
    """
    CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE records (position INTEGER PRIMARY KEY, kind TEXT NOT NULL, value BLOB NOT NULL);
    CREATE TABLE tapes (rollout INTEGER PRIMARY KEY, value BLOB NOT NULL);
    """,
)
_KINDS = {kind.__name__: kind for kind in get_args(Record)}


def is_run(folder: Path) -> bool:
    return (folder / DATABASE).is_file()


class FolderStore(Store):
    folder: Path

    def __init__(self, folder: Path, *, exclusive: bool = True) -> None:
        """Opens the run in a folder, or starts one. Without `exclusive` it can read a run that is going on."""
        super().__init__()
        self.folder = folder
        self._closed = False
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._claim = (folder / "lock").open("a")
            if exclusive:
                fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._claim.close()
            raise InputError(f"{folder}: another Lorimer process is using this run. Wait for it, or stop it.") from None
        except OSError as error:
            raise InputError(
                f"{folder}: a run cannot be kept there ({error.strerror}). Choose another --out."
            ) from None
        self._database = sqlite3.connect(folder / DATABASE, check_same_thread=False)
        with self._transaction() as database:
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > len(MIGRATIONS):
                self._claim.close()
                raise InputError(f"{folder}: a newer Lorimer wrote this run (format {version}). Upgrade Lorimer.")
            database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            for number, script in enumerate(MIGRATIONS[version:], version + 1):
                database.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT")
            for kind, value in database.execute("SELECT kind, value FROM records ORDER BY position"):
                self._remember(decode(_KINDS[kind], value))
        self._ids = itertools.count(max(self._rollouts, default=0) + 1)

    def put(self, name: str, kind: type[T], value: T) -> None:
        with self._transaction() as database:
            database.execute("REPLACE INTO facts VALUES (?, ?)", (name, encode(kind, value)))

    def get(self, name: str, kind: type[T]) -> T | None:
        with self._transaction() as database:
            row = database.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return decode(kind, row[0]) if row else None

    def close(self) -> None:
        with self._lock:
            super().close()
            self._closed = True
            self._database.close()
            self._claim.close()

    def _write(self, record: Record, tape: Tape | None) -> None:
        with self._transaction() as database:
            row = type(record).__name__, encode(type(record), record)
            database.execute("INSERT INTO records (kind, value) VALUES (?, ?)", row)
            if isinstance(record, Rollout) and tape is not None:
                database.execute("INSERT INTO tapes VALUES (?, ?)", (record.id, pack_tape(tape)))

    def _read_tape(self, rollout: int) -> Tape:
        with self._transaction() as database:
            (data,) = database.execute("SELECT value FROM tapes WHERE rollout = ?", (rollout,)).fetchone()
        return unpack_tape(data)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            if self._closed:
                raise Stopped("The run was stopped.")
            try:
                with self._database:
                    yield self._database
            except sqlite3.DatabaseError as error:
                raise RunError(f"{self.folder / DATABASE} cannot be used: {error}.") from error
