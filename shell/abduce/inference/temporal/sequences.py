"""Many sequences laid end to end, so that learning runs them as one chain."""

from typing import Any

import numpy as np

from abduce.inference.exact.engine import ExactEngine
from abduce.inference.temporal.chain import PAST, Chain, side_by_side
from abduce.inference.temporal.steps import Array, Stretch
from abduce.model.arrays import Bools, Floats, Ints
from abduce.model.cases import Columns
from abduce.model.network import Network
from abduce.support.budget import Budget

_STARTS = "the start\0"
_SIDE_BY_SIDE = 8
"""With fewer sequences, a step of all of them together saves too few calls."""


class Chains(Chain):
    """At the start of a sequence, a step's matrix is step 0's whatever is carried in."""

    def __init__(self, network: Network, budget: Budget, earlier: "Chains | None" = None) -> None:
        """`earlier` has the same links and other numbers, and hands on its plans."""
        super().__init__(network, budget)
        self._planned: dict[bool, ExactEngine] = earlier._planned if earlier else {}

    def _engine(self, network: Network) -> ExactEngine:
        engine = super()._engine(network)
        return self._planned.setdefault(network is self.first, engine).replacing(engine.network)

    def _links(self, network: Network, stretch: Stretch) -> tuple[Floats, Ints]:
        starts, columns = stretch.columns[_STARTS], stretch.columns
        matrices, which = np.empty((0, self.size, self.size)), np.empty(stretch.length, int)
        for own, rows in (self.first, starts), (self.later, ~starts):
            if count := int(rows.sum()):
                found, places = super()._links(own, Stretch(_rows_of(columns, rows), count))
                which[rows] = places + len(matrices)
                found = np.broadcast_to(found, (len(found), self.size, self.size))
                matrices = np.concatenate([matrices, found])
        return matrices, which

    def _scanned(
        self, message: Floats, matrices: Floats, which: Ints, stretch: Stretch, backward: bool
    ) -> tuple[Floats, Floats]:
        """No message crosses from one sequence to the next, so short ones run side by side."""
        starts = stretch.columns[_STARTS]
        firsts = np.flatnonzero(np.append(True, starts[:0:-1] if backward else starts[1:]))
        if np.diff(firsts, append=len(which)).max() * _SIDE_BY_SIDE > len(which):
            return super()._scanned(message, matrices, which, stretch, backward)
        entering = np.full((len(firsts), self.size), -np.log(self.size))
        entering[0] = message
        return side_by_side(entering, matrices, which, firsts)

    def apart(self, columns: Columns, starts: Bools) -> tuple[Floats, list[tuple[Any, ...]]]:
        """Each step's log evidence; and for the first steps and then the later ones, their rows, an
        engine, and columns that make them independent cases with the smoothed posteriors."""
        stretch = Stretch({**columns, _STARTS: starts}, len(starts))
        chunks = list(self._forward([stretch], np.full(self.size, -np.log(self.size))))
        parts = [self._apart(c, own, 0, len(own)) for c, own in self._backward(chunks)][::-1]
        whole = {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}
        first = {name: column for name, column in whole.items() if name != PAST}
        cases = [
            (rows, self.engine(network), _rows_of(own, rows))
            for network, own, rows in ((self.first, first, starts), (self.later, whole, ~starts))
            if rows.any()
        ]
        return np.concatenate([each.log_evidence for each in chunks]), cases


def _rows_of(columns: Columns, rows: Bools) -> dict[str, Array]:
    return {name: column[rows] for name, column in columns.items() if name != _STARTS}
