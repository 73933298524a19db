"""Temporary folders that are removed whatever untrusted code made of them."""

from __future__ import annotations

import atexit
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_IN_USE: set[Path] = set()


@contextmanager
def scratch() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="lorimer-"))
    _IN_USE.add(folder)
    try:
        yield folder
    finally:
        _remove(folder)
        _IN_USE.discard(folder)


def _remove(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        subprocess.run(["chmod", "-R", "u+rwx", folder], capture_output=True, check=False)
        subprocess.run(["rm", "-rf", folder], capture_output=True, check=False)


@atexit.register
def _remove_the_rest() -> None:
    """After Ctrl-C, workers get a moment to clean up after themselves."""
    deadline = time.monotonic() + 0.6
    while _IN_USE and time.monotonic() < deadline:
        time.sleep(0.02)
    for folder in list(_IN_USE):
        _remove(folder)
