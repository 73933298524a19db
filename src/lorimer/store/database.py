"""A run folder's SQLite database."""

from __future__ import annotations

import fcntl
import gc
import itertools
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TypeVar, get_args

from lorimer.errors import InputError, RunError, Stopped
from lorimer.records import Record, Rollout
from lorimer.store.encoding import decode, decode_all, decode_entry, encode, encode_entry
from lorimer.store.journal import Entry, Journal, Journaled
from lorimer.store.memory import Store
from lorimer.store.reel import Reel

T = TypeVar("T")

DATABASE = "run.db"
# A folder's format version is the number of these that it has had. Never change one: add another.
MIGRATIONS = (
    """
    CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE records (position INTEGER PRIMARY KEY, kind TEXT NOT NULL, value BLOB NOT NULL);
    CREATE TABLE tapes (rollout INTEGER PRIMARY KEY, value BLOB NOT NULL);
    """,
    """
    CREATE TABLE journals (position INTEGER PRIMARY KEY, job INTEGER NOT NULL, kind TEXT NOT NULL, value BLOB NOT NULL);
    CREATE INDEX journals_by_job ON journals (job);
    """,
)
_RECORDS = {kind.__name__: kind for kind in get_args(Record)}
_JOBS = {kind.__name__: kind for kind in get_args(Journaled)}


def is_run(folder: Path) -> bool:
    return (folder / DATABASE).is_file()


@contextmanager
def _uncollected() -> Iterator[None]:
    """Records hold no cycles, and looking for some as they pile up would take as long as reading them."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class FolderStore(Store):
    folder: Path

    def __init__(self, folder: Path, *, exclusive: bool = True) -> None:
        """Opens the run in a folder, or starts one. Without `exclusive` it only reads, also a run that is going on."""
        super().__init__()
        self.folder = folder
        self._closed = False
        with ExitStack() as stack:
            if exclusive:
                self._claim(stack)
            with self._explained():
                self._database = stack.enter_context(closing(self._connect(exclusive)))
            with self._transaction() as database:
                version = database.execute("PRAGMA user_version").fetchone()[0]
                if version > len(MIGRATIONS):
                    raise InputError(f"{folder}: a newer Lorimer wrote this run (format {version}). Upgrade Lorimer.")
                if exclusive:
                    database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
                    for number, script in enumerate(MIGRATIONS[version:], version + 1):
                        database.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT")
                    self._read_journals(database)
                elif not version:
                    raise InputError(f"{folder}: this run has not begun. Wait for it, or remove it and start anew.")
                self._read_records(database)
            self._stack = stack.pop_all()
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
            self._stack.close()

    def _claim(self, stack: ExitStack) -> None:
        folder = self.folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context((folder / "lock").open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{folder}: another Lorimer process is using this run. Wait for it, or stop it.") from None
        except OSError as error:
            raise InputError(
                f"{folder}: a run cannot be kept there ({error.strerror}). Choose another --out."
            ) from None

    def _connect(self, exclusive: bool) -> sqlite3.Connection:
        # SQLite makes files beside a database even to read it, unless it is told that nobody will change it.
        sealed = not os.access(self.folder, os.W_OK) and not (self.folder / f"{DATABASE}-wal").exists()
        mode = "mode=rwc" if exclusive else "immutable=1" if sealed else "mode=ro"
        address = f"{(self.folder / DATABASE).absolute().as_uri()}?{mode}"
        return sqlite3.connect(address, uri=True, check_same_thread=False)

    def _read_records(self, database: sqlite3.Connection) -> None:
        found = database.execute("SELECT kind, value FROM records ORDER BY position")
        with _uncollected():
            while rows := found.fetchmany(256):
                decoded = {
                    name: iter(decode_all(_RECORDS[name], [value for kind, value in rows if kind == name]))
                    for name in {kind for kind, _ in rows}
                }
                for kind, _ in rows:
                    self._remember(next(decoded[kind]))

    def _read_journals(self, database: sqlite3.Connection) -> None:
        journals: dict[int, Journal] = {}
        for number, kind, value in database.execute("SELECT job, kind, value FROM journals ORDER BY position"):
            if number in journals:
                journals[number].remember(decode_entry(kind, value))
            else:
                journals[number] = Journal(decode(_JOBS[kind], value), self._enter)
                journals[number].number = number
        self._cut_short = list(journals.values())
        self._journal_numbers = itertools.count(max(journals, default=0) + 1)

    def _write(self, record: Record, tape: Reel | None, journal: Journal | None) -> None:
        with self._transaction() as database:
            row = type(record).__name__, encode(type(record), record)
            database.execute("INSERT INTO records (kind, value) VALUES (?, ?)", row)
            if isinstance(record, Rollout) and tape is not None:
                database.execute("INSERT INTO tapes VALUES (?, ?)", (record.id, tape.to_bytes()))
            if journal and journal.number:
                database.execute("DELETE FROM journals WHERE job = ?", (journal.number,))

    def _write_entry(self, number: int, job: Journaled | None, entry: Entry) -> None:
        rows = [(number, type(job).__name__, encode(type(job), job))] if job else []
        rows.append((number, type(entry).__name__, encode_entry(entry)))
        with self._transaction() as database:
            database.executemany("INSERT INTO journals (job, kind, value) VALUES (?, ?, ?)", rows)

    def _read_tape(self, rollout: int) -> Reel:
        with self._transaction() as database:
            (data,) = database.execute("SELECT value FROM tapes WHERE rollout = ?", (rollout,)).fetchone()
        return Reel.from_bytes(data)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            if self._closed:
                raise Stopped("The run was stopped.")
            with self._explained(), self._database:
                yield self._database

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            full = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))
            fix = " Its disk is probably full: free some space." * full
            raise RunError(f"{self.folder / DATABASE} cannot be used: {error}.{fix}") from error
