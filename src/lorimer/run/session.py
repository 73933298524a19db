"""Puts a run's parts together, and takes them down."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from lorimer.budget import Amount, Budget
from lorimer.candidates import Candidate, Edit, File
from lorimer.gateway import Gateway
from lorimer.records import Brief, Proposal, Task, Trace, Usage
from lorimer.rollout import Runner
from lorimer.rollout.function import Agent, FunctionExecutor
from lorimer.rollout.replay import Limits
from lorimer.rollout.sandboxed import SandboxExecutor
from lorimer.rollout.workspace import invalid_checks
from lorimer.run.events import Opened, Watcher
from lorimer.run.options import EvalOptions, dollars, seconds
from lorimer.sandbox import require_sandbox
from lorimer.store import Store

if TYPE_CHECKING:
    from lorimer.diagnose import Finding
    from lorimer.search import AnyStrategy

Verb = Literal["eval", "optimize", "compare", "ablate"]


@dataclass(frozen=True)
class Job:
    """What was asked for. A run keeps its own copy, so later changes to the user's files do not reach it."""

    verb: Verb
    harnesses: tuple[dict[str, File], ...]
    tasks: tuple[Task, ...]
    private: tuple[Path, ...]
    """What no sandbox may see."""
    functions: tuple[str, ...]
    """Which parts were Python objects, and so have to be given again to resume."""
    edits: tuple[Edit, ...] = ()
    """Those to ablate."""
    suites: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The ids of the tasks in each suite to ablate on."""


@dataclass(frozen=True)
class Functions:
    """Trusted parts, given through the Python API."""

    agent: Agent | None = None
    analyst: Callable[[Trace], Finding] | None = None
    proposer: Callable[[Brief], Proposal | None] | None = None
    strategy: AnyStrategy | None = None

    def names(self) -> tuple[str, ...]:
        return tuple(name for name, part in vars(self).items() if part is not None)


@dataclass(frozen=True)
class _Account:
    usage: Usage
    rollouts: int
    seconds: float
    reserved: Amount


@dataclass(frozen=True)
class Spent:
    rollouts: int
    tokens: int
    cost: float | None
    seconds: float


class Session:
    def __init__(self, job: Job, options: EvalOptions, functions: Functions, store: Store, watcher: Watcher) -> None:
        self.job, self.options, self.functions, self.store, self.tell = job, options, functions, store, watcher
        self.budget = Budget(options.caps, self._save_account if store.folder else None)
        self.seed = Candidate(job.harnesses[0])
        self.private = (*job.private, *filter(None, [store.folder]))
        self._gateways: dict[tuple[str | None, str | None], Gateway] = {}
        self._pinned = store.get("pinned", list[str]) or []
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        if account := self.store.get("account", _Account):
            # Calls that were under way at a kill may have been billed, so they count at their reservations.
            lost = Usage(int(account.reserved.tokens), cost=account.reserved.cost)
            rollouts = account.rollouts + int(account.reserved.rollouts)
            self.budget.restore(account.usage.plus(lost), rollouts, account.seconds)
        self.store.on_record = self.tell
        return self

    def __exit__(self, *_: object) -> None:
        self.budget.stopped.set()
        with self._stack:
            self._save_account(self.budget)

    def begin(self) -> None:
        """Call once the input has proved sound, and before anything is spent."""
        if not self.functions.agent and (invalid := invalid_checks(self.job.tasks)):
            raise invalid[0]
        self.store.put("job", Job, self.job)
        self.store.put("options", type(self.options), self.options)
        self.tell(Opened(self.store.folder, self.budget))

    @property
    def spent(self) -> Spent:
        budget = self.budget
        return Spent(budget.rollouts, budget.usage.tokens, budget.usage.cost, budget.seconds)

    @property
    def main_gateway(self) -> Gateway:
        return self.gateway(self.options.model, self.options.base_url, self.options.price)

    def gateway(self, model: str | None, base_url: str | None, price: str | None) -> Gateway:
        options = self.options
        if model and not base_url and model.partition(":")[0] == (options.model or "openai").partition(":")[0]:
            base_url = options.base_url
        if (model, base_url) not in self._gateways:
            main = (model, base_url) == (options.model, options.base_url)
            gateway = Gateway(
                model,
                base_url=base_url,
                price=dollars(price),
                effort=options.effort if main else None,
                context_window=options.context_window if main else None,
                need_price=options.max_cost is not None,
                jobs=options.jobs,
            )
            self._gateways[model, base_url] = self._stack.enter_context(gateway)
            if model is None:
                gateway.pinned.update(self._pinned)
        return self._gateways[model, base_url]

    def runner(self, seed: Candidate, gateway: Gateway | None = None) -> Runner:
        limits = Limits(seconds(self.options.rollout_time), self.options.rollout_calls)
        if agent := self.functions.agent:
            return Runner(FunctionExecutor(agent), self.budget, self.store, limits)
        require_sandbox()
        executor = SandboxExecutor(seed, gateway or self.main_gateway, self.private)
        return Runner(executor, self.budget, self.store, limits, executor.secrets)

    def _save_account(self, budget: Budget) -> None:
        self.store.put("account", _Account, _Account(budget.usage, budget.rollouts, budget.seconds, budget.reserved))
        unpinned = self._gateways.get((None, self.options.base_url))
        if unpinned and len(unpinned.pinned) > len(self._pinned):
            self._pinned = sorted(unpinned.pinned)
            self.store.put("pinned", list[str], self._pinned)
