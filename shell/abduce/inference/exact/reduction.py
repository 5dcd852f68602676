"""Makes a product of factors smaller by looking at its numbers, and leaves its sum as it was.

Logic and inheritance are mostly zeros and repeats, and findings expose more of both. Entries are
only picked and added here, never multiplied, so nothing can underflow.
"""

from collections import deque
from collections.abc import Collection, Sequence

import numpy as np

from abduce.inference.exact.arithmetic import Array
from abduce.inference.exact.contraction import Factor
from abduce.inference.exact.factors import restricted
from abduce.model.distributions.base import States
from abduce.support.budget import Budget

FACTOR_WORK, ENTRY_WORK = 5e4, 30
"""What a reduction takes."""

_NOISE_BITS = 10
"""Numbers that agree to 12 digits are equal: a row's sum is 1 only up to rounding."""


def reduce(
    factors: Sequence[Factor], asked: Collection[int], fixed: Collection[int], budget: Budget
) -> tuple[list[Factor], dict[int, States]]:
    """Factors with the same sum over all indices but those `asked` about and those `fixed`.

    An asked index may lose impossible states, and the second result lists those that it keeps.
    """
    product = _Product(factors, asked, fixed)
    while product.waiting:
        budget.check()
        product.visit_next()
    return product.factors, product.possible


class _Product:
    def __init__(
        self, factors: Sequence[Factor], asked: Collection[int], fixed: Collection[int]
    ) -> None:
        self.factors, self._asked, self._fixed = list(factors), asked, fixed
        self.possible: dict[int, States] = {}
        self._holders: dict[int, set[int]] = {}
        for at, factor in enumerate(factors):
            for index in factor.scope:
                self._holders.setdefault(index, set()).add(at)
        self.waiting, self._listed = deque(self._holders), set(self._holders)

    def visit_next(self) -> None:
        self._listed.remove(index := self.waiting.popleft())
        lines = {at: self._lines(at, index) for at in sorted(self._holders[index])}
        if not lines or (index not in self._fixed and self._drop_impossible(index, lines)):
            return
        is_summed = index not in self._asked and index not in self._fixed
        kinds = {at: _kinds(each) for at, each in lines.items()}
        if is_summed and self._merge_equal(index, kinds):
            return
        if idle := [at for at, each in kinds.items() if not any(each)]:
            for at in idle:
                self._pick(at, index, [0])
        elif is_summed:
            self._replace_copy(index, lines)

    def _drop_impossible(self, index: int, lines: dict[int, Array]) -> bool:
        alive = np.logical_and.reduce([each.any(axis=1) for each in lines.values()])
        if len(alive) == 1 or alive.all():
            return False
        # If none is left the sum is 0, and any one state shows that.
        states = np.flatnonzero(alive).tolist() or [0]
        for at in lines:
            self._pick(at, index, states)
        if index in self._asked:
            before = self.possible.get(index, range(len(alive)))
            self.possible[index] = tuple(before[state] for state in states)
        return True

    def _merge_equal(self, index: int, kinds: dict[int, list[int]]) -> bool:
        """States that only one factor tells apart are added up in that one.

        This also sums out whatever no longer bears on a finding or a question.
        """
        for odd in sorted(kinds, key=lambda at: -max(kinds[at]))[:2]:
            groups: dict[tuple[int, ...], list[int]] = {}
            for state in range(size := len(kinds[odd])):
                key = tuple([each[state] for at, each in kinds.items() if at != odd])
                groups.setdefault(key, []).append(state)
            if len(groups) < size:
                scope, values = self.factors[odd]
                axis = scope.index(index)
                sums = [values.take(group, axis).sum(axis) for group in groups.values()]
                self.factors[odd] = Factor(scope, np.stack(sums, axis))
                firsts = [group[0] for group in groups.values()]
                for at in kinds:
                    self._pick(at, index, range(len(groups)) if at == odd else firsts)
                return True
        return False

    def _replace_copy(self, index: int, lines: dict[int, Array]) -> None:
        """Where a factor pairs off its states with another index's, that one stands for both."""
        for at, each in lines.items():
            scope, size = self.factors[at].scope, len(each)
            is_sparse = len(scope) == 2 and each.shape[1] == size == np.count_nonzero(each)
            if is_sparse and each.any(axis=0).all():
                twin, states = scope[scope[0] == index], each.argmax(axis=0)
                break
        else:
            return
        for at in lines:
            scope, values = self.factors[at]
            values = values.take(states, scope.index(index))
            names = [twin if each == index else each for each in scope]
            scope = tuple(dict.fromkeys(names))
            diagonal = np.einsum(values, [*map(scope.index, names)], [*range(len(scope))])
            self._set(at, Factor(scope, diagonal))

    def _lines(self, at: int, index: int) -> Array:
        """A factor with a line for each state of the index."""
        scope, values = self.factors[at]
        values = values.swapaxes(0, scope.index(index))
        return np.ascontiguousarray(values, float).reshape(len(values), -1)

    def _pick(self, at: int, index: int, states: Sequence[int]) -> None:
        self._set(at, restricted(self.factors[at], {index: tuple(states)}))

    def _set(self, at: int, factor: Factor) -> None:
        for index in self.factors[at].scope:
            self._holders[index].remove(at)
            if index not in self._listed:
                self._listed.add(index)
                self.waiting.append(index)
        for index in factor.scope:
            self._holders[index].add(at)
        self.factors[at] = factor


def _kinds(lines: Array) -> list[int]:
    """A number for each line, from 0 up, which equal lines share."""
    rounded = (lines.view(np.int64) + (1 << _NOISE_BITS - 1)) >> _NOISE_BITS
    seen: dict[bytes, int] = {}
    return [seen.setdefault(line.tobytes(), len(seen)) for line in rounded]
