"""The search: one loop, and the parts that strategies are made of."""

from lorimer.search.bench import Bench
from lorimer.search.loop import search
from lorimer.search.strategies import STRATEGIES, Strategy

__all__ = ["STRATEGIES", "Bench", "Strategy", "search"]
