"""Records and journals as bytes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeVar

import orjson
from pydantic import ConfigDict, TypeAdapter, ValidationError

from lorimer.errors import InputError
from lorimer.parsing import first_fault
from lorimer.store.journal import Counted, Entry, Taken
from lorimer.store.reel import row_of, step_of

T = TypeVar("T")


def encode(kind: type[T], value: T) -> bytes:
    """Refuses what could not be read back, since one such value would keep the whole run from opening."""
    data = _adapter(kind).dump_json([value], warnings=False)[1:-1]
    try:
        decode(kind, data)
    except ValidationError as failure:
        place = ".".join(map(str, failure.errors()[0]["loc"][1:]))
        raise InputError(f"A value cannot be stored: {place} {first_fault(failure)[1]} Mend what gave it.") from None
    return data


def decode(kind: type[T], data: bytes) -> T:
    return decode_all(kind, [data])[0]


def decode_all(kind: type[T], data: Iterable[bytes]) -> list[T]:
    values: list[T] = _adapter(kind).validate_json(b"[%s]" % b",".join(data))
    return values


def _adapt(kind: Any) -> TypeAdapter[Any]:
    # Pydantic takes a config only for a type that cannot have its own, hence the list.
    config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="constants")
    return TypeAdapter(list[kind], config=config)


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(_adapt)


def encode_entry(entry: Entry) -> bytes:
    try:
        return orjson.dumps(entry.counted if isinstance(entry, Counted) else row_of(entry.step, entry.after))
    except TypeError as error:
        raise InputError(f"A model's reply must be a JSON value, so that it can be taped: {error}.") from None


def decode_entry(kind: str, data: bytes) -> Entry:
    if kind == Counted.__name__:
        return Counted(orjson.loads(data))
    step = step_of(orjson.loads(data))
    return Taken(step._replace(request=None), step.request)
