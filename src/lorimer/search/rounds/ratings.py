"""A model's opinion of some patterns, on a scale that even a small one cannot leave."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, create_model

from lorimer.search.rounds.lab import Lab, prompt

LEVELS = ("none", "low", "medium", "high", "full")


def form(name: str, /, **choices: Iterable[str] | type) -> type[BaseModel]:
    """A reason, and then fields that each hold a type or one of some texts."""
    return create_model(name, reason=(str, ...), **_fields(choices))


async def rate(lab: Lab, role: str, facts: Mapping[str, str], scales: Sequence[str]) -> dict[str, list[float]] | None:
    """Each pattern's ratings, from 0 to 1. The role's prompt explains the scales."""
    if not facts:
        return None
    keys = {f"pattern_{number}": pattern for number, pattern in enumerate(facts, 1)}
    rating = create_model("Rating", **_fields(dict.fromkeys(scales, LEVELS)))
    listing = "\n".join(f"- {key} is {pattern}: {facts[pattern]}" for key, pattern in keys.items())
    answer = await lab.ask(role, prompt(role, patterns=listing), form("Ratings", **dict.fromkeys(keys, rating)))
    if answer is None:
        return None
    return {pattern: [LEVELS.index(level) / 4 for _, level in getattr(answer, key)] for key, pattern in keys.items()}


def _fields(choices: Mapping[str, Iterable[str] | type]) -> dict[str, Any]:
    return {name: (kind if isinstance(kind, type) else Literal[tuple(kind)], ...) for name, kind in choices.items()}
