"""Hard caps on what a run spends."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import NamedTuple

from lorimer.errors import OverBudget, Stopped
from lorimer.records import Json, Reply, Usage


class Amount(NamedTuple):
    """So much of each thing that a budget can cap, but time."""

    cost: float = 0.0
    tokens: float = 0
    rollouts: float = 0

    @classmethod
    def of(cls, usage: Usage, rollouts: int = 0) -> Amount:
        return cls(usage.cost or 0.0, usage.tokens, rollouts)

    def plus(self, other: Amount, times: float = 1) -> Amount:
        return Amount(self[0] + times * other[0], self[1] + times * other[1], self[2] + times * other[2])


@dataclass(frozen=True)
class Caps:
    cost: float | None = None
    tokens: float | None = None
    rollouts: float | None = None
    seconds: float | None = None

    def shares(self, amount: Amount, seconds: float = 0.0) -> dict[str, float]:
        """The part of each cap that an amount is, by the option that sets the cap."""
        caps = {"cost": self.cost, "tokens": self.tokens, "rollouts": self.rollouts, "time": self.seconds}
        used = zip(caps.items(), (*amount, seconds), strict=True)
        return {f"--max-{name}": value / cap for (name, cap), value in used if cap}

    def share(self, amount: Amount, seconds: float = 0.0) -> float:
        return max(self.shares(amount, seconds).values(), default=0.0)

    def less(self, amount: Amount, seconds: float) -> Caps:
        """What is left of each cap. It stays above zero, which would read as no cap."""
        used = zip(astuple(self), (*amount, seconds), strict=True)
        return Caps(*(cap and max(cap - spent, cap * 1e-9) for cap, spent in used))

    def exceeds(self, other: Caps) -> bool:
        """Whether any cap is higher than the other's."""
        return any(mine > theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True) if mine and theirs)


class Budget:
    """The one account of a run. Nothing is paid for without a reservation here."""

    def __init__(self, caps: Caps, on_change: Callable[[Budget], None] | None = None) -> None:
        self.caps = caps
        self.usage = Usage()
        self.rollouts = 0
        self.reserved = Amount()
        self.stopped = threading.Event()
        self._aside, self._aside_seconds, self._closed = Amount(), 0.0, False
        self._started = time.monotonic()
        self._on_change = on_change or (lambda _: None)
        self._changed = threading.Condition()
        self._in_flight = 0

    @property
    def spent(self) -> Amount:
        return Amount.of(self.usage, self.rollouts)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def restore(self, usage: Usage, rollouts: int, seconds: float) -> None:
        self.usage, self.rollouts, self._started = usage, rollouts, time.monotonic() - seconds

    def set_aside(self, amount: Amount, seconds: float = 0.0) -> None:
        """Put part of the budget out of reach, in place of what was set aside before."""
        self._aside, self._aside_seconds, self._closed = amount, seconds, False

    def close(self) -> None:
        """End the work under way, and pay for no more until the next `set_aside`."""
        self._closed = True

    def left(self, after: Amount = Amount(), seconds: float = 0.0) -> float:  # noqa: B008
        """The share of the tightest cap that is neither spent nor set aside, after a further amount."""
        return 1 - self.caps.share(self.spent.plus(self._aside).plus(after), self._time_taken() + seconds)

    def check(self) -> None:
        """Raise if work under way has to end now."""
        if self.stopped.is_set():
            raise Stopped("The run was stopped.")
        if self._closed:
            raise OverBudget("The budget is used up.")
        if self.caps.seconds is not None and self._time_taken() >= self.caps.seconds:
            raise OverBudget("The budget is used up: --max-time is reached.")

    def wait(self, seconds: float) -> None:
        """Sleep, unless work has to end first."""
        self.stopped.wait(min(seconds, self.caps.seconds - self._time_taken()) if self.caps.seconds else seconds)
        self.check()

    def reserve(self, amount: Amount) -> None:
        """Hold an amount until `settle`. Waits for other reservations, and raises if even that cannot help."""
        with self._changed:
            while True:
                self.check()
                if self._fits(amount.plus(self.reserved)):
                    break
                if not self._in_flight or not self._fits(amount):
                    shares = self.caps.shares(self.spent.plus(self._aside).plus(amount), self._time_taken())
                    cap = max(shares, key=shares.__getitem__)
                    most = {"--max-cost": f"${amount.cost:.2f}", "--max-tokens": f"{amount.tokens:,.0f} tokens"}
                    need = f"cannot cover a call of up to {most[cap]}" if cap in most else "is reached"
                    raise OverBudget(f"The budget is used up: {cap} {need}. Raise it.")
                self._changed.wait(0.5)
            self.reserved = self.reserved.plus(amount)
            self._in_flight += 1
            try:
                self._on_change(self)
            except BaseException:
                self._release(amount)
                raise

    def settle(self, reserved: Amount, usage: Usage, rollouts: int = 0) -> None:
        """Replace a reservation with what was really used."""
        with self._changed:
            self._release(reserved)
            self.usage = self.usage.plus(usage)
            self.rollouts += rollouts
            self._on_change(self)

    def _release(self, reserved: Amount) -> None:
        self._in_flight -= 1
        self.reserved = self.reserved.plus(reserved, -1) if self._in_flight else Amount()
        self._changed.notify_all()

    def _time_taken(self) -> float:
        return self.seconds + self._aside_seconds

    def _fits(self, more: Amount) -> bool:
        caps, aside, usage = self.caps, self._aside, self.usage
        return (
            (caps.cost is None or (usage.cost or 0.0) + aside.cost + more.cost <= caps.cost)
            and (caps.tokens is None or usage.tokens + aside.tokens + more.tokens <= caps.tokens)
            and (caps.rollouts is None or self.rollouts + aside.rollouts + more.rollouts <= caps.rollouts)
        )


class Meter:
    """The account of one job: a rollout, a diagnosis or a proposal."""

    def __init__(
        self, budget: Budget, *, rollout: bool = False, on_count: Callable[[bool], None] = lambda _: None
    ) -> None:
        """`on_count` is told when the budget has counted the rollout, and when it is about to take that back."""
        self.budget = budget
        self.usage = Usage()
        self._uncounted = int(rollout)
        self._on_count = on_count
        self._lock, self._reserving = threading.Lock(), threading.Lock()

    def once(self, request: Json, send: Callable[[], Reply]) -> Reply:
        """Make a call. A meter that keeps a journal may have its reply already."""
        return send()

    def reserve(self, ceiling: Usage) -> Amount:
        """Hold the most that one call can use, or raise `OverBudget`. Always follow with `settle`."""
        with self._reserving:  # A rollout counts from its first live call, which no other call may overtake.
            amount = Amount.of(ceiling, rollouts := self._uncounted)
            self.budget.reserve(amount)
            if rollouts:
                self._uncounted = 0
        try:
            if rollouts:
                self._on_count(True)
        except BaseException:
            self.budget.settle(amount, Usage())
            raise
        return amount

    def settle(self, reserved: Amount, usage: Usage) -> None:
        rollouts = int(reserved.rollouts)
        with self._lock:
            self.usage = self.usage.plus(usage)
            refused = rollouts and not self.usage.calls  # By the provider, for free.
        try:
            if refused:
                self._on_count(False)
                rollouts, self._uncounted = 0, 1
        finally:
            self.budget.settle(reserved, usage, rollouts)
