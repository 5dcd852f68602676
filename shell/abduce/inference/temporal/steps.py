"""Steps as the engine takes them, and what every way of carrying them forward answers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from abduce.inference.beliefs import MOMENTS
from abduce.inference.exact import many
from abduce.model import dynamic
from abduce.model.arrays import Floats, Ints
from abduce.model.cases import MISSING, as_weights
from abduce.model.findings import Findings
from abduce.model.network import Network
from abduce.model.stages import Copy
from abduce.model.variable import Variable
from abduce.support.budget import Budget

Array = np.ndarray[Any, Any]


class Stretch(NamedTuple):
    """Steps that follow one another on one network."""

    columns: Mapping[str, Array]
    """A line for each step: state codes, lines of weights, or readings."""
    length: int
    network: Network | None = None
    """That of a single step in which something was set or repaired. None for the usual one."""

    @classmethod
    def of(cls, findings: Findings, network: Network | None = None) -> "Stretch":
        columns = {
            name: np.array([each.known if each.kind == "state" else each.weights or each.reading])
            for name, each in findings.items()
        }
        return cls(columns, 1, network)

    def part(self, start: int, stop: int | None = None) -> "Stretch":
        columns = {name: column[start:stop] for name, column in self.columns.items()}
        return Stretch(columns, len(range(self.length)[start:stop]), self.network)

    def findings(self, network: Network, at: int) -> Findings:
        return many.case_at(self.network or network, self.columns, {}, at)


class Pass(NamedTuple):
    log_evidence: Floats
    """Of each step, given those before it. An impossible one has -inf, and counts as empty."""
    beliefs: dict[str, Floats]
    """A line for each step that was asked for."""
    last: Any
    """What the last step carries forward."""
    carrier: "Carrier"
    """The one that takes that in."""


class Carrier(ABC):
    """Sums up the past as a message. None is the message before step 0."""

    def __init__(self, network: Network, budget: Budget) -> None:
        self.network, self.budget = network, budget
        self.carried = dynamic.carried(network)
        self.first, self.later = dynamic.first_step(network), dynamic.later_step(network)

    @abstractmethod
    def run(
        self,
        stretches: Sequence[Stretch],
        after: Any,
        targets: Sequence[str],
        wanted: range,
        smooth: bool,
    ) -> Pass:
        """Beliefs at the `wanted` steps, counted from the first of these."""

    @abstractmethod
    def present(self, after: Any) -> tuple[Network, Findings]:
        """The step after that message as a plain network, and findings that stand for the past."""

    def placed(self, stretches: Iterable[Stretch], after: Any) -> Iterator[tuple[Network, Stretch]]:
        """Each with its network, and with step 0 apart."""
        is_first = after is None
        for each in stretches:
            if is_first and each.length:
                yield each.network or self.first, each.part(0, 1)
                is_first, each = False, each.part(1)
            if each.length:
                yield each.network or self.later, each

    def inlets(self, network: Network) -> dict[str, str]:
        """Where each carried value enters a step."""
        return {} if network is self.first else dynamic.inlets(network, self.carried)

    def blank(self, targets: Sequence[str], count: int) -> dict[str, Floats]:
        sizes = self.network.sizes
        return {name: np.zeros((count, sizes[name] or len(MOMENTS))) for name in targets}


def helper(name: str, states: tuple[str, ...]) -> Copy:
    """It is shown by the part of its name before the NUL."""
    return Copy(name, states, original=Variable(name.partition("\0")[0]))


def nothing_seen(size: int, length: int, like: Array | None = None) -> Array:
    if like is not None and like.ndim == 2:
        return np.ones((length, size))
    return np.full(length, MISSING if size else np.nan)


def joined(stretches: Iterable[Stretch], sizes: Mapping[str, int]) -> list[Stretch]:
    """With neighbours on the usual network made one, which runs at NumPy's speed."""
    found: list[Stretch] = []
    for network, group in groupby(stretches, lambda each: each.network):
        parts = list(group)
        if network or len(parts) == 1:
            found += parts
            continue
        length, start = sum(each.length for each in parts), 0
        columns: dict[str, Array] = {}
        for each in parts:
            for name, own in each.columns.items():
                if name not in columns:
                    columns[name] = nothing_seen(sizes[name], length)
                if own.ndim == 2:
                    columns[name] = as_weights(columns[name], sizes[name])
                is_wide = columns[name].ndim == 2
                lines = as_weights(own, sizes[name]) if is_wide else own
                columns[name][start : start + each.length] = lines
            start += each.length
        found.append(Stretch(columns, length))
    return found


def distinct_rows(columns: Iterable[Array], length: int) -> tuple[Ints, Ints]:
    """One step for each distinct row, and the position among those of every step's row."""
    key, span = np.zeros(length, np.int64), 1
    for column in columns if length > 1 else ():
        for part in column.reshape(length, -1).T:
            codes = (
                np.unique(part, return_inverse=True)[1]
                if part.dtype.kind == "f"
                else part + np.int64(1)
            )
            if span >= 2**31:
                key, span = np.unique(key, return_inverse=True)[1], length
            width = int(codes.max()) + 1
            key, span = key * width + codes, span * width
    return np.unique(key, return_index=True, return_inverse=True)[1:]
