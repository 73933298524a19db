"""Edits, and the candidates that they make of a seed harness."""

from __future__ import annotations

import difflib
import hashlib
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache


@dataclass(frozen=True)
class File:
    data: bytes
    executable: bool = False

    @classmethod
    def of(cls, text: str) -> File:
        return cls(text.encode())

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(bytes([self.executable]) + self.data).hexdigest()


Files = Mapping[str, File]
"""A harness: its files, by relative POSIX path."""


@dataclass(frozen=True)
class Change:
    """One file before and after an edit. None is a file that does not exist."""

    before: File | None
    after: File | None


@dataclass(frozen=True)
class Manifest:
    """What a proposer claims for its edit. It is shown to people and proposers, and never scored."""

    change: str = ""
    cause: str = ""
    evidence: str = ""
    fixes: tuple[str, ...] = ()
    risks: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Edit:
    id: str
    changes: Mapping[str, Change]
    manifest: Manifest = field(default_factory=Manifest)
    proposer: str = ""
    pattern: str = ""
    evidence: tuple[int, ...] = ()
    """The rollouts that its proposer saw."""
    seen: frozenset[str] = frozenset()
    """The task groups that it was written from. They may discard it, and never credit it."""

    @property
    def number(self) -> int:
        """A run's edits are e1, e2 and so on."""
        return int(self.id[1:]) if self.id[1:].isdecimal() else 0


class Conflict(Exception):
    """An edit does not merge cleanly into a candidate."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """The seed harness plus an ordered list of edits."""

    files: Files
    edits: tuple[Edit, ...] = ()

    def plus(self, *edits: Edit) -> Candidate:
        """Apply more edits, or raise `Conflict`. To undo an edit, apply the others to the seed."""
        files = dict(self.files)
        for edit in edits:
            for path, change in edit.changes.items():
                merged = _merge(path, change, files.get(path))
                if merged is None:
                    del files[path]
                else:
                    files[path] = merged
        if clash := [folder for path in files for folder in _folders(path) if folder in files]:
            raise Conflict(clash[0])
        return Candidate(files, self.edits + edits)

    @cached_property
    def key(self) -> str:
        """Names the content, whichever edits led to it."""
        listing = "\0".join(f"{path}\0{self.files[path].digest}" for path in sorted(self.files))
        return hashlib.sha256(listing.encode()).hexdigest()[:24]

    @cached_property
    def edit_ids(self) -> tuple[str, ...]:
        return tuple(edit.id for edit in self.edits)


def path_fault(path: str, others: Container[str]) -> str | None:
    """Why a file cannot stand at this path in a folder that holds the others, if it cannot."""
    parts = path.split("/")
    if "\0" in path or any(part in ("", ".", "..") or len(part.encode(errors="replace")) > 255 for part in parts):
        return f"The path {path!r} is not a plain relative one. Write it like folder/name.txt"
    for folder in _folders(path):
        if folder in others:
            return f"The path {path!r} needs {folder!r} to be a folder, but it is a file. Rename one of them"
    return None


def changes_between(before: Files, after: Files) -> dict[str, Change]:
    paths = sorted(before.keys() | after.keys())
    return {path: Change(before.get(path), after.get(path)) for path in paths if before.get(path) != after.get(path)}


def unified_diff(changes: Mapping[str, Change]) -> str:
    """The changes, for reading."""
    lines: list[str] = []
    for path, change in changes.items():
        old, new = (file.text.splitlines() if file else [] for file in (change.before, change.after))
        names = f"a/{path}" if change.before else "/dev/null", f"b/{path}" if change.after else "/dev/null"
        lines += difflib.unified_diff(old, new, *names, lineterm="")
    return "".join(f"{line}\n" for line in lines)


@lru_cache(maxsize=1 << 16)
def _folders(path: str) -> tuple[str, ...]:
    return tuple(path[:at] for at, character in enumerate(path) if character == "/")


def _merge(path: str, change: Change, current: File | None) -> File | None:
    if current == change.before:
        return change.after
    if current is None or change.before is None or change.after is None:
        raise Conflict(path)
    base = change.before.data.splitlines(keepends=True)
    merged: list[bytes] = []
    done = -1
    for start, end, lines in sorted([*_hunks(base, current), *_hunks(base, change.after)]):
        if start <= done:  # As in git, hunks that touch conflict too.
            raise Conflict(path)
        merged += base[max(done, 0) : start] + lines
        done = end
    same_mode = change.before.executable == change.after.executable
    return File(b"".join(merged + base[max(done, 0) :]), current.executable if same_mode else change.after.executable)


def _hunks(base: list[bytes], file: File) -> Iterable[tuple[int, int, list[bytes]]]:
    lines = file.data.splitlines(keepends=True)
    opcodes = difflib.SequenceMatcher(None, base, lines, autojunk=False).get_opcodes()
    return [(i, j, lines[k:m]) for tag, i, j, k, m in opcodes if tag != "equal"]
