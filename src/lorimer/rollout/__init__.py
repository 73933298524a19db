"""Runs or replays one rollout."""

from lorimer.rollout.parallel import in_parallel
from lorimer.rollout.runner import Runner

__all__ = ["Runner", "in_parallel"]
