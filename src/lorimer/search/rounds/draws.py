"""Chance, from the lab's own dice."""

from __future__ import annotations

import math
from collections.abc import Mapping
from random import Random
from typing import TypeVar

T = TypeVar("T")


def softmax(rng: Random, scores: Mapping[T, float], temperature: float) -> T:
    top = max(scores.values())
    return rng.choices(list(scores), [math.exp((score - top) / temperature) for score in scores.values()])[0]
