"""Records and tapes as bytes."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import orjson
from pydantic import ConfigDict, TypeAdapter

from lorimer.records import Json, Step, Tape, Usage

T = TypeVar("T")


def encode(kind: type[T], value: T) -> bytes:
    return _adapter(kind).dump_json((value,))[1:-1]


def decode(kind: type[T], data: bytes) -> T:
    value: T = _adapter(kind).validate_json(b"[%s]" % data)[0]
    return value


def _adapt(kind: Any) -> TypeAdapter[Any]:
    # Pydantic takes a config only for a type that cannot have its own, hence the tuple.
    return TypeAdapter(tuple[kind], config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(_adapt)


def pack_tape(tape: Tape) -> bytes:
    """Each message is written once, however many requests repeat it."""
    items: dict[bytes, int] = {}

    def pack(value: Json) -> Json:
        if isinstance(value, dict):
            return {key: pack(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [items.setdefault(orjson.dumps(item), len(items)) for item in value]
        return value

    steps = [(s.kind, s.key.hex(), pack(s.request), pack(s.reply), tuple(s.usage), *s[5:]) for s in tape]
    return zlib.compress(b'{"steps":%s,"items":[%s]}' % (orjson.dumps(steps), b",".join(items)))


def unpack_tape(data: bytes) -> Tape:
    packed = orjson.loads(zlib.decompress(data))

    def unpack(value: Json) -> Json:
        if isinstance(value, dict):
            return {key: unpack(item) for key, item in value.items()}
        return [packed["items"][index] for index in value] if isinstance(value, list) else value

    return [
        Step(kind, bytes.fromhex(key), unpack(request), unpack(reply), Usage(*usage), *rest)
        for kind, key, request, reply, usage, *rest in packed["steps"]
    ]
