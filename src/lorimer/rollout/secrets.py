"""Keeps the secrets that a harness is given out of tapes and evidence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from lorimer.records import Json

_SHORTEST = 6
"""A shorter value, such as DEBUG=1, is no secret, and would match all over."""


class Secrets:
    def __init__(self, values: Mapping[str, str]) -> None:
        pairs = [(value, f"[secret:{name}]") for name, value in values.items() if len(value) >= _SHORTEST]
        self._pairs = sorted(pairs, key=lambda pair: -len(pair[0]))

    def __bool__(self) -> bool:
        return bool(self._pairs)

    def hide(self, value: Json) -> Json:
        return _replace(value, self._pairs)

    def show(self, value: Json) -> Json:
        """Undo `hide`, so that a replayed harness sees what its parent saw."""
        return _replace(value, [(label, secret) for secret, label in self._pairs])


def _replace(value: Json, pairs: Sequence[tuple[str, str]]) -> Json:
    if isinstance(value, dict):
        return {_replace(key, pairs): _replace(item, pairs) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace(item, pairs) for item in value]
    if isinstance(value, str):
        for old, new in pairs:
            value = value.replace(old, new)
    return value
