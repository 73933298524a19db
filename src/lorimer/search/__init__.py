"""The search: one loop, and the parts that strategies are made of."""

import json

from lorimer.errors import InputError, nearest
from lorimer.search import strategies
from lorimer.search.bench import Bench
from lorimer.search.loop import AnyStrategy, search
from lorimer.search.rounds import PRESETS, from_table
from lorimer.search.strategies import Strategy

__all__ = ["STRATEGIES", "AnyStrategy", "Bench", "Strategy", "search", "strategy_named"]

STRATEGIES: dict[str, AnyStrategy] = {**strategies.STRATEGIES, **PRESETS}


def strategy_named(name: str) -> AnyStrategy:
    """`name` may also be a `[strategy]` table, as JSON."""
    if name in STRATEGIES:
        return STRATEGIES[name]
    try:
        table = json.loads(name)
    except ValueError:
        table = None
    if not isinstance(table, dict):
        raise InputError(f"There is no strategy {name!r}. {nearest(name, STRATEGIES)}")
    return from_table(table)
