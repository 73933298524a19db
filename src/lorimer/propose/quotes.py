"""Finds tasks' ids and answers in an edit, in time that does not grow with the suite."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from lorimer.candidates import Change, File, Files
from lorimer.records import Task

_Phrase = tuple[str, ...]

_TOKEN = re.compile(r"\d+(?:\.\d+)+|[^\W_]+|\S")
_NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?")
_JARGON = re.compile(r"(?:base|sha|utf|md|crc|rot|int|float|ipv|python)-?\d+")
_ORDINARY = {"false", "error", "unknown", "valid", "invalid", "correct", "incorrect", "success", "failure", "empty"}
# An answer that this many task groups share is a label, and a prompt may well list the labels.
_LABEL = 3


class _Quote(NamedTuple):
    what: str
    task: str
    rare: bool
    """Too rare to be written by chance. One that is not counts only against a proposer that was shown the task."""


class Quotes:
    def __init__(self, tasks: Collection[Task]) -> None:
        self._quotes: defaultdict[_Phrase, list[_Quote]] = defaultdict(list)
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)
        units: defaultdict[str | None, set[str]] = defaultdict(set)
        for task in tasks:
            units[task.answer].add(task.unit)
        for task in tasks:
            if _is_distinctive_id(task.id.lower()):
                self._add(task.id, _Quote("id", task.id, rare=True))
            if task.answer and len(units[task.answer]) < _LABEL and (rarity := _rarity(task.answer.strip().lower())):
                self._add(task.answer, _Quote("answer", task.id, rare=rarity > 1))

    def fault(self, changes: Mapping[str, Change], harness: Files, shown: Collection[str]) -> str | None:
        """Why the changes are refused, if they quote what the harness does not hold already."""
        old: set[_Phrase] | None = None
        for path, change in changes.items():
            for phrase in self._find([(path, change.after)] if change.after else []):
                for quote in self._quotes[phrase]:
                    if quote.rare or quote.task in shown:
                        old = set(self._find(harness.items())) if old is None else old
                        if phrase not in old:
                            return f'{path} quotes the {quote.what} of task "{quote.task}". Fix the cause in general.'
        return None

    def _add(self, text: str, quote: _Quote) -> None:
        phrase = _tokens(text)
        self._quotes[phrase].append(quote)
        self._lengths[phrase[0]].add(len(phrase))

    def _find(self, files: Iterable[tuple[str, File]]) -> Iterator[_Phrase]:
        for path, file in files:
            tokens = _tokens(f"{path}\n{file.text}")
            for start, token in enumerate(tokens):
                for length in self._lengths.get(token, ()):
                    if (phrase := tokens[start : start + length]) in self._quotes:
                        yield phrase


def _tokens(text: str) -> _Phrase:
    # In source code, the first word of a line often stands right after a written "\n".
    return tuple(_TOKEN.findall(re.sub(r"\\[nt]", " ", text).lower()))


def _is_distinctive_id(name: str) -> bool:
    if name.isdigit():
        return len(name) >= 5 and _rarity(name) > 1
    return len(name) >= 4 and not name.isalpha() and not _JARGON.fullmatch(name) and any(map(str.isalnum, name))


def _rarity(answer: str) -> int:
    """0 for an answer that any text may hold, 1 for one that some text may, and 2 for one that none would."""
    if _NUMBER.fullmatch(answer):
        digits = re.sub(r"\D", "", answer)
        if len(digits) < 8 and int(digits).bit_count() == 1:  # Sizes and limits are often powers of two.
            return 0
        size, some, none = len(digits.strip("0")), 3, 4
    elif answer in _ORDINARY or _JARGON.fullmatch(answer):
        return 0
    else:
        size, some, none = sum(map(str.isalnum, answer)), 5, 6 if re.search(r"\d", answer) else 10
    return (size >= some) + (size >= none)
