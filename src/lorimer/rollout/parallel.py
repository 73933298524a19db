"""Many blocking jobs at once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from queue import SimpleQueue
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def in_parallel(function: Callable[[T], R], items: Iterable[T], jobs: int) -> Iterator[R]:
    """Results as they finish. After an error it starts no more, yields those under way, and raises."""
    if jobs == 1:
        yield from map(function, items)
        return
    finished: SimpleQueue[tuple[R] | BaseException] = SimpleQueue()
    pending, running = iter(items), 0
    failure: BaseException | None = None

    def work(item: T) -> None:
        try:
            finished.put((function(item),))
        except BaseException as error:
            finished.put(error)

    while True:
        for item in islice(pending, 0 if failure else jobs - running):
            threading.Thread(target=work, args=(item,), daemon=True).start()  # Daemons, so that Ctrl-C is prompt.
            running += 1
        if not running:
            break
        result = finished.get()
        running -= 1
        if isinstance(result, BaseException):
            failure = failure or result
        else:
            yield result[0]
    if failure:
        raise failure
