"""Reads a suite from a JSON Lines table."""

from __future__ import annotations

import difflib
import io
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, field_validator

from lorimer.candidates import path_fault
from lorimer.errors import InputError
from lorimer.parsing import decode, validate
from lorimer.records import Task

SUITE_LIMIT = 1 << 30
TEXT_LIMIT = 120_000
"""Bytes in an instruction or a command, which Linux has to pass as one string."""


def _passable(text: str) -> str:
    if "\0" in text or len(text.encode()) > TEXT_LIMIT:
        raise ValueError(f"It may hold no NUL and at most {TEXT_LIMIT} bytes. Put long material in files")
    return text


Text = Annotated[str, AfterValidator(_passable)]


class Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Text
    instruction: Text
    answer: str | None = None
    check: Text | None = None
    files: dict[str, str] = {}
    solution: Text | None = None
    tags: tuple[str, ...] = ()
    split: Literal["search", "test"] | None = None
    group: str | None = None

    @field_validator("id", "group", "split", mode="before")
    @classmethod
    def _trimmed(cls, value: Any) -> Any:
        return value.strip() if isinstance(value, str) else value

    @field_validator("tags", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("files")
    @classmethod
    def _inside(cls, files: dict[str, str]) -> dict[str, str]:
        files = {path.removeprefix("./"): text for path, text in files.items()}
        for path, text in files.items():
            text.encode()
            if fault := path_fault(path, files):
                raise ValueError(fault)
        return files


def read_suite(path: Path) -> list[Task]:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. A suite is a JSON Lines file with one task on each line.")
    if path.stat().st_size > SUITE_LIMIT:
        raise InputError(f"{path}: a suite may have at most {SUITE_LIMIT >> 20} MiB. Split it.")
    tasks, places = [], []
    for number, line in enumerate(io.StringIO(decode(path.read_bytes(), str(path)), newline=None), 1):
        if line.strip():
            places.append(f"{path}, line {number}")
            tasks.append(_read_task(line, places[-1]))
    if not tasks:
        raise InputError(f"{path}: there are no tasks in it. Write one JSON object on each line.")
    check_suite(tasks, places)
    return tasks


def check_suite(tasks: Sequence[Task], places: Sequence[str] = (), *, scored_here: bool = True) -> None:
    """`scored_here` is false for an in-process agent, which scores its tasks itself."""
    if not tasks:
        raise InputError("There are no tasks. Give at least one.")
    first: dict[str, str] = {}
    for task, place in zip(tasks, places or (f"tasks[{i}]" for i in range(len(tasks))), strict=True):
        if not places:
            _check_object(task, place, scored_here)
        if first.setdefault(task.id, place) != place:
            raise InputError(f"{place}: the id {task.id!r} is already used at {first[task.id]}. Give each its own.")
        if scored_here and task.answer is None and task.check is None:
            raise InputError(f"{place}: task {task.id!r} has neither an answer nor a check. Add one of those.")
        if scored_here and task.answer is not None and task.check is not None:
            raise InputError(f"{place}: task {task.id!r} has both an answer and a check. Keep one of them.")


def _check_object(task: Task, place: str, scored_here: bool) -> None:
    if not isinstance(task, Task):
        raise InputError(f"{place}: this is a {type(task).__name__}. Give a lorimer.Task.")
    for name in "id", "instruction", "answer", "check", "solution", "group":
        if not isinstance(value := getattr(task, name), str | None):
            raise InputError(f"{place}: {name} is {value!r}. Give a string.")
    if scored_here:
        validate(Row, vars(task), place)


def _read_task(line: str, place: str) -> Task:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        values = dict(pairs)
        if len(values) < len(pairs):
            keys = [key for key, _ in pairs]
            raise InputError(f"{place}: the key {max(keys, key=keys.count)!r} stands twice. Keep one.")
        return values

    try:
        # Numbers stay as they were typed: the answer 1.50 is not the answer 1.5.
        values = json.loads(line, parse_float=str, parse_int=str, object_pairs_hook=once_each)
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else "nested too deep"
        raise InputError(f"{place}: this is not valid JSON ({cause}). Write one whole object on each line.") from None
    if not isinstance(values, dict):
        raise InputError(f"{place}: this is not a JSON object. Write one task on each line, with no list around them.")
    given = {key: value for key, value in values.items() if _is_meant(key) and not _is_blank(value)}
    return Task(**dict(validate(Row, given, place)))


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


@cache
def _is_meant(key: str) -> bool:
    """Data sets have columns of their own, which are passed over. One that looks like a slip for ours is not."""
    return bool(difflib.get_close_matches(key.strip().lower(), Row.model_fields, n=1, cutoff=0.8))
