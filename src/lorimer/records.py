"""The facts of a run. A finished record never changes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from lorimer.candidates import Candidate, Edit, File, Manifest

if TYPE_CHECKING:
    from pydantic import BaseModel

Json = Any
Grading = Literal["exact", "number", "pattern"]


@dataclass(frozen=True)
class TaskFolder:
    """Where a task in Harbor's format is. A run keeps no copy, since it can be huge."""

    path: str
    digest: str


@dataclass(frozen=True, eq=False)
class Task:
    id: str
    instruction: str = ""
    answer: str | None = None
    check: str | None = None
    files: Mapping[str, str] = field(default_factory=dict)
    solution: str | None = None
    tags: tuple[str, ...] = ()
    split: Literal["search", "test"] | None = None
    group: str | None = None
    grading: Grading = "exact"
    """How `answer` is compared with the final answer."""
    tolerance: str | None = None
    """How far off a number may be: an amount, or a percentage."""
    rubric: str | None = None
    """What a judge grades the final answer by. An `answer` is then its reference."""
    folder: TaskFolder | None = None
    problem: str | None = None
    """The folder of a scored problem."""

    @property
    def unit(self) -> str:
        """What splits and paired tests count as one: the task's group, or else the task."""
        return self.group or self.id


class Usage(NamedTuple):
    """What calls used. `cost` is in dollars, and None when a price is unknown."""

    input_tokens: int = 0
    """All input, cached or not."""
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = 0.0
    calls: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def plus(self, other: Usage) -> Usage:
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        return Usage(self[0] + other[0], self[1] + other[1], self[2] + other[2], cost, self[4] + other[4])

    @classmethod
    def total(cls, usages: Iterable[Usage]) -> Usage:
        inputs, outputs, cached, costs, calls = zip(cls(), *usages, strict=True)
        return cls(sum(inputs), sum(outputs), sum(cached), None if None in costs else sum(costs), sum(calls))


class Reply(NamedTuple):
    """A model's answer to one request."""

    value: Json
    usage: Usage = Usage(cost=None, calls=1)
    waited: float = 0.0
    """Seconds lost to queues and retries, which are not the rollout's doing."""


class Step(NamedTuple):
    """One request that a rollout made of the outside world.

    Through the gateway, a model request is `{"protocol": "chat" | "messages" | "responses", "body": ...}` and its
    reply `{"status": 200, "body": ...}`, never streamed. A request may also have `"headers"`.
    A shell request is `{"command": ..., "timeout": ...}` and
    its reply `{"output": ..., "exit_code": ...}`. An in-process agent's requests and replies are any JSON values.
    """

    kind: Literal["model", "shell"]
    key: bytes
    request: Json
    reply: Json
    usage: Usage
    seconds: float
    awaited: bool = True
    """Whether the harness waited for the reply, and asked for nothing else meanwhile."""


Tape = Sequence[Step]
Ending = Literal["scored", "crashed", "limit"]


@dataclass(frozen=True, slots=True, eq=False)
class Rollout:
    id: int
    task: str
    candidate: str
    """The candidate's key."""
    edits: tuple[str, ...]
    purpose: str
    """Why it was run, in the words of whoever asked for it."""
    reward: float
    ending: Ending
    answer: str
    feedback: str
    spent: Usage
    """What the run paid for it. Budgets use this."""
    afresh: Usage
    """What it would cost with no replay. Objectives use this."""
    seconds: float
    """Its length, replayed steps included."""
    parent: int | None = None
    """The rollout whose tape it replayed."""
    fork: int | None = None
    """How many model calls were replayed before it left that tape. None if it had no parent, or never left."""
    drifted: int = 0
    """How many rebuilt commands exited otherwise than on the tape."""

    @property
    def fired(self) -> bool:
        """Whether it differs from its parent's tape. A fresh rollout always does."""
        return self.parent is None or self.fork is not None


@dataclass(frozen=True)
class Trace:
    """A rollout as analysts and proposers see it: without its task's answer, check or solution."""

    rollout: Rollout
    instruction: str
    tape: Tape


@dataclass(frozen=True, slots=True)
class Diagnosis:
    rollout: int
    patterns: tuple[str, ...]
    """The likeliest cause first."""
    spent: Usage = field(default_factory=Usage)


MOST_PATTERNS = 24
"""A pattern has to recur to be worth an edit, so a model that names every failure anew is stopped."""


def pattern_name(given: str) -> str | None:
    """A model's name for a pattern in the usual spelling, unless it is no short name at all."""
    name = re.sub(r"[\s_-]+", "-", given.strip().lower())
    return name if re.fullmatch(r"[a-z]{2,20}(-[a-z]{1,20}){0,4}", name) else None


Fate = Literal["racing", "kept", "discarded"]


@dataclass(frozen=True, slots=True)
class Decision:
    """A change in an edit's fate. The latest one holds."""

    edit: str
    fate: Fate
    reason: str
    effect: float | None = None
    """The search's estimate of its gain, which is never a result."""


@dataclass(frozen=True)
class Proposed:
    """How one request for an edit ended: with an edit, or with the reason why there is none."""

    pattern: str
    edit: Edit | None
    refusal: str = ""
    spent: Usage = field(default_factory=Usage)
    proposer: str = ""
    exhausted: bool = False
    """No proposer had anything to offer for this pattern and candidate, and nothing was spent."""
    purpose: str = ""
    said: Json = None
    """The turn of a proposer that holds one long conversation."""


@dataclass(frozen=True)
class Note:
    """What a part of a strategy, or a model that it asked, found or chose."""

    role: str
    text: str
    """The reasons, for people. Empty if it is not worth a line."""
    data: Json = None
    purpose: str = ""
    spent: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    """How long a probe took."""


Record = Rollout | Diagnosis | Proposed | Decision | Note


@dataclass(frozen=True)
class Question:
    """What a part of a strategy asks a model. The answer steers the search, and is never a score."""

    role: str
    purpose: str
    prompt: str
    form: type[BaseModel]
    """What a valid answer is. Its field `reason` is shown to people."""
    rollouts: tuple[Rollout, ...] = ()
    explore: bool = False
    """Whether to give the rollouts as files, to an agent with a shell."""


@dataclass(frozen=True)
class Guidance:
    """What a strategy adds to a brief."""

    purpose: str = ""
    proposer: str = ""
    """The one to ask first."""
    advice: str = ""
    pages: Mapping[str, str] = field(default_factory=dict)
    """More evidence, by path."""
    tasks: tuple[str, ...] = ()
    """Those whose rollouts the advice and pages tell of. Like the brief's own, they can never credit the edit."""
    raw: bool = False
    """Whether the evidence also holds each rollout uncut, as one file per message."""
    reference: bool = False
    """Whether it also holds the user's reference material."""
    protected: tuple[str, ...] = ()
    """Files that may be neither deleted nor emptied."""
    conversation: Sequence[Json] = ()
    """The messages so far, for a proposer that holds one long conversation."""


@dataclass(frozen=True)
class Brief:
    """What a proposer is given."""

    candidate: Candidate
    pattern: str
    failures: Sequence[Trace]
    successes: Sequence[Trace] = ()
    tried: Sequence[tuple[Edit, Decision | None]] = ()
    """Earlier edits with their fates. Of those that were discarded, the latest few hundred."""
    refusals: Sequence[Proposed] = ()
    """The latest proposals that were refused, so that a proposer can avoid their faults."""
    guidance: Guidance = field(default_factory=Guidance)
    prevalence: Mapping[str, float] = field(default_factory=dict)
    """The share of the run's fresh rollouts that each pattern was found in."""


@dataclass(frozen=True)
class Proposal:
    """What a proposer returns. It becomes an edit unless it is refused."""

    files: Mapping[str, File | str | None]
    """New contents by path. None deletes a file."""
    manifest: Manifest = field(default_factory=Manifest)
    sources: tuple[int, ...] | None = None
    """The rollouts that it was written from. None means all in the brief; a cure that reads none gives ()."""
    usage: Usage | None = None
    """What an in-process proposer spent outside the gateway."""
    said: Json = None
    """Its turn, if it holds one long conversation."""
