"""What a computation may spend. It is handed down, so that no module has limits of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from threading import Event
from typing import NamedTuple, Self

from abduce.support import limits, progress
from abduce.support.errors import TooLarge

HOPELESS = 2.0**42
"""So many numbers are far beyond any budget, and a search for a plan stops counting there."""


class Cost(NamedTuple):
    work: float
    """In units of about a nanosecond. Work is counted and never timed, so that choices repeat."""
    bytes: float
    method: str = ""
    """The name that the answer will bear, where the work takes another route than the usual."""


class Unaffordable(TooLarge):
    def __init__(self, cost: Cost, memory: float) -> None:
        size = limits.describe_bytes(cost.bytes)
        at_least = "over " if cost.bytes > HOPELESS and size[0].isdigit() else ""
        super().__init__(
            f"the exact answer needs {at_least}{size} of memory,"
            f" and the budget is {limits.describe_bytes(memory)}"
        )
        self.cost = cost


@dataclass(frozen=True)
class Budget:
    work: float = limits.WORK
    memory: float = limits.MEMORY_BYTES
    stop: Event | None = None
    """Ctrl-C reaches only the main thread. Setting this interrupts the work in any other."""

    @property
    def aside(self) -> Self:
        """The share for work that nobody asked for, and for attempts that may come to nothing."""
        work, memory = min(self.work, limits.ASIDE_WORK), min(self.memory, limits.ASIDE_BYTES)
        return replace(self, work=work, memory=memory)

    @property
    def brief(self) -> Self:
        """The share for a command that can cut its answer short and say so: a few seconds."""
        return replace(self, work=self.work / 10)

    def allows(self, cost: Cost) -> bool:
        return cost.work <= self.work and cost.bytes <= self.memory

    def require_memory(self, cost: Cost) -> None:
        if cost.bytes > self.memory:
            raise Unaffordable(cost, self.memory)

    def check(self) -> None:
        """Call it wherever long work can stop."""
        if self.stop and self.stop.is_set():
            raise KeyboardInterrupt

    @contextmanager
    def task(self, description: str, total: float | None = None) -> Iterator[progress.Advance]:
        """As `progress.task`, and each advance is a place to stop."""
        with progress.task(description, total) as show:

            def advance(amount: float) -> None:
                self.check()
                show(amount)

            yield advance


DEFAULT = Budget()
