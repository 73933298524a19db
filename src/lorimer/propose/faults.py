"""What can be wrong with an edit's files, found without running them."""

from __future__ import annotations

import json
import tomllib
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath

from lorimer.candidates import Change, File, Files, path_fault
from lorimer.rollout.harness import CONFIG

_PARSERS: dict[str, Callable[[bytes], object]] = {
    ".py": lambda data: compile(data, "<edit>", "exec", dont_inherit=True),
    ".toml": lambda data: tomllib.loads(data.decode()),
    ".json": json.loads,
}


def fault_in_files(changes: Mapping[str, Change], harness: Files, may_edit: Callable[[str], bool]) -> str | None:
    paths = {path for path in (*harness, *changes) if path not in changes or changes[path].after}
    added = tuple(f"{path}/" for path in changes if path not in harness)
    for path in (*changes, *(path for path in paths if path.startswith(added))):
        if fault := path_fault(path, paths if path in paths else ()):
            return f"{fault}."
    for path in changes:
        if not path.isprintable() or ".git" in path.lower().split("/"):
            return f"The path {path!r} cannot be kept in git. Use a printable one, outside `.git`."
        if path == CONFIG:
            return f"No edit may touch {CONFIG}."
        if not may_edit(path):
            return f"{path} is outside `editable` in {CONFIG}."
    return next(filter(None, map(_broken, changes, changes.values())), None)


def _broken(path: str, change: Change) -> str | None:
    error = _syntax_error(path, change.after)
    # A file that never parsed, such as a template or JSON with comments, is not held to it now.
    return f"It does not load: {path}: {error}" if error and not _syntax_error(path, change.before) else None


def _syntax_error(path: str, file: File | None) -> str | None:
    parse = _PARSERS.get(PurePosixPath(path).suffix)
    try:
        if parse and file:
            parse(file.data)
    except SyntaxError as error:
        return f"{error.msg} (line {error.lineno})"
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error) or type(error).__name__
    return None
