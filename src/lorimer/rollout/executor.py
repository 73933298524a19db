"""The one way in which the engine reaches an agent."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from lorimer.budget import Meter
from lorimer.candidates import Candidate
from lorimer.records import Ending, Json, Reply, Rollout, Task
from lorimer.rollout.replay import Playback


@dataclass(frozen=True)
class Outcome:
    reward: float
    """From 0 to 1."""
    feedback: str = ""
    """What a proposer may read about the result."""
    answer: str = ""
    ending: Ending = "scored"


class Executor(Protocol):
    def execute(self, candidate: Candidate, task: Task, playback: Playback, parent: Rollout | None) -> Outcome:
        """Run the agent, which reaches the outside through the playback, and score it."""

    def send(self, candidate: Candidate, request: Json, meter: Meter) -> Reply:
        """Make one live model call, within the meter's budget."""
