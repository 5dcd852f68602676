"""Runs a plan once for each state of a few summed indices, which trades time for memory.

This is cutset conditioning with one plan for all branches. Each redoes only what differs.
"""

from collections.abc import Collection, Iterator
from itertools import product
from math import prod

import numpy as np

from abduce.inference.exact.arithmetic import Arithmetic, Array
from abduce.inference.exact.contraction import Contraction, Leaves
from abduce.inference.exact.ordering import Sizes
from abduce.inference.exact.planning import Plan
from abduce.model.distributions.base import Cut
from abduce.support.budget import Budget


class SlicedContraction(Leaves):
    """It holds the leaves whole, and a `Contraction` of one slice of them."""

    def __init__(
        self,
        plan: Plan,
        sizes: Sizes,
        arithmetic: Arithmetic,
        wanted: Collection[int],
        budget: Budget,
    ) -> None:
        leaves = [
            leaf._replace(scope=tuple(each for each in leaf.scope if each not in plan.sliced))
            for leaf in plan.leaves
        ]
        self._slice = Contraction(plan._replace(leaves=leaves), sizes, arithmetic, wanted)
        super().__init__(plan, sizes, arithmetic, wanted, [list(s) for s, _ in plan.leaves])
        self._counts, self._budget = [sizes[index] for index in plan.sliced], budget
        self._cuts: dict[int, Cut] = {}
        """What the slice now holds of each leaf."""
        self._total: Array | None = None

    def touch(self, leaf: int) -> None:
        self._total = None
        self._cuts.pop(leaf, None)

    def forward(self) -> Array:
        if self._total is None:
            results = [each.copy() for each in self._slices()]
            self._total = np.asarray(self.arithmetic.plus.reduce(results))
        return self._total

    def backward(self) -> None:
        self.wanted_gradients.fill(self.arithmetic.zero)
        for _ in self._slices():
            self._slice.backward()
            for leaf in self.places:
                part = self.gradient(leaf)[(*self._cuts[leaf], ...)]
                self.arithmetic.plus(part, self._slice.gradient(leaf), part)

    def _slices(self) -> Iterator[Array]:
        """The result of each in turn."""
        with self._budget.task("Propagating", prod(self._counts)) as advance:
            for states in product(*map(range, self._counts)):
                state_of = dict(zip(self.plan.sliced, states, strict=True))
                for leaf, (scope, _) in enumerate(self.plan.leaves):
                    cut = tuple([state_of.get(index, slice(None)) for index in scope])
                    if self._cuts.pop(leaf, None) != cut:
                        self._slice.leaf(leaf)[...] = self.leaf(leaf)[cut]
                        self._slice.touch(leaf)
                    self._cuts[leaf] = cut
                yield self._slice.forward()
                advance(1)
