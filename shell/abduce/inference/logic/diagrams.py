"""One binary decision diagram as arrays, swept a level at a time.

Both sweeps only multiply and add numbers that are not negative, so no digits cancel. Weights and
results are logarithms, with a column for `holds` and one for `does not`. Each input's weights add
up to 1, which is why a path may skip it.
"""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np

from abduce.inference.exact.arithmetic import LOGARITHMS, PLAIN, Arithmetic, logarithm, trapping
from abduce.model.arrays import Floats, Ints

_SAFE = 1e-250
"""Whatever underflowed on the way is nothing beside a result this large."""


class Level(NamedTuple):
    input: int
    nodes: slice
    children: Ints
    """A line for where each node leads if the input holds, and one for if it does not."""
    drops: Ints
    """How many levels each of those links skips."""


class Diagram:
    def __init__(self, inputs: Ints, children: Ints, root: int, ends: tuple[int, int]) -> None:
        """Nodes are sorted from the bottom up. Those that test nothing have -1 as their input.

        A path that stops at the first of the `ends` makes the module true, at the second false,
        and anywhere else goes against the findings.
        """
        self.size, self._root, self._ends = len(inputs), root, list(ends)
        starts = [*(np.flatnonzero(np.diff(inputs)) + 1).tolist(), len(inputs)]
        height = np.repeat(np.arange(len(starts), dtype=np.int32), np.diff([0, *starts]))
        self._levels = []
        for at in reversed(range(1, len(starts))):
            nodes = slice(starts[at - 1], starts[at])
            below = children[:, nodes].astype(np.intp, order="C")
            drops = at - 1 - height[below.ravel()]
            self._levels.append(Level(int(inputs[nodes.start]), nodes, below, drops))
        self._latest: tuple[bytes, Floats, bool] | None = None

    def __len__(self) -> int:
        return len(self._levels)

    def forward(self, logs: Floats, ring: Arithmetic) -> Floats:
        """The weight of all the paths to each end."""
        if ring is LOGARITHMS:
            reach, is_lossy = self._plain_reach(logs)
            if not is_lossy or reach[self._ends].min() > _SAFE:
                return logarithm(reach[self._ends])
        return self._reach(logs, ring)[self._ends]

    def backward(self, logs: Floats, ends: Floats, ring: Arithmetic) -> Floats:
        """The derivative of the whole, with the ends so weighted, by each of the weights."""
        if ring is LOGARITHMS:
            reach, was_lossy = self._plain_reach(logs)
            found, is_lossy = _watched(
                lambda: self._derivatives(np.exp(logs), reach, np.exp(ends), PLAIN)
            )
            if not (was_lossy or is_lossy) or found.min(initial=1) > _SAFE:
                return logarithm(found)
        return self._derivatives(logs, self._reach(logs, ring), ends, ring)

    def likeliest(self, logs: Floats, end: int) -> list[int]:
        """Each input's column on the heaviest path to that end."""
        values = np.full(self.size, -inf)
        values[self._ends[end]] = 0
        for input, nodes, children, _ in reversed(self._levels):
            values[nodes] = (values[children] + logs[input, :, None]).max(axis=0)
        columns: list[int] = logs.argmax(axis=1).tolist()
        node = self._root
        for input, nodes, children, _ in self._levels:
            if node >= nodes.start:
                pair = children[:, node - nodes.start]
                columns[input] = int((values[pair] + logs[input]).argmax())
                node = pair[columns[input]]
        return columns

    def _plain_reach(self, logs: Floats) -> tuple[Floats, bool]:
        """It is kept for the sweep back, and for findings that leave these inputs alone."""
        if not self._latest or self._latest[0] != logs.tobytes():
            self._latest = logs.tobytes(), *_watched(lambda: self._reach(np.exp(logs), PLAIN))
        return self._latest[1:]

    def _reach(self, weights: Floats, ring: Arithmetic) -> Floats:
        times, plus, zero, one, *_ = ring
        reach, columns = np.full(self.size, zero), weights[:, :, None]
        reach[self._root] = one
        for input, nodes, children, _ in self._levels:
            plus.at(reach, children.ravel(), times(columns[input], reach[nodes]).ravel())
        return reach

    def _derivatives(
        self, weights: Floats, reach: Floats, ends: Floats, ring: Arithmetic
    ) -> Floats:
        times, plus, zero, *_ = ring
        values, columns = np.full(self.size, zero), weights[:, :, None]
        values[self._ends] = ends
        # By height: what passes through a level's nodes, and what passes over them.
        through, over = np.empty((len(self), 2)), np.full(len(self), zero)
        for height, (input, nodes, children, drops) in enumerate(reversed(self._levels)):
            below = values.take(children)
            plus.reduce(times(below, reach[nodes]), 1, out=through[height])
            times(below, columns[input], below)
            plus(below[0], below[1], out=values[nodes])
            skipping = np.full(height + 1, zero)
            plus.at(skipping, drops, times(below, reach[nodes], below).ravel())
            plus(over[:height], plus.accumulate(skipping[:0:-1]), out=over[:height])
        found = np.full(weights.shape, values[self._root])
        found[[level.input for level in reversed(self._levels)]] = plus(through, over[:, None])
        return found


def _watched(work: Callable[[], Floats]) -> tuple[Floats, bool]:
    """The result, and whether anything underflowed."""
    flags: list[str] = []
    return trapping(work, under="call", call=lambda kind, _: flags.append(kind)), bool(flags)
