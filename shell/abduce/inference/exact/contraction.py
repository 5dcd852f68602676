"""The one contraction routine: a plan bound to arrays that are allocated once and reused."""

from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Sequence
from functools import partial, reduce
from math import prod
from typing import NamedTuple

import numpy as np

from abduce.inference.exact.arithmetic import PLAIN, Arithmetic, Array
from abduce.inference.exact.ordering import Sizes
from abduce.inference.exact.planning import CASE, Plan, Scope, kernel_work
from abduce.inference.exact.planning import plan as make_plan
from abduce.model.arrays import Ints
from abduce.support.budget import DEFAULT, Budget
from abduce.support.caching import cached_property
from abduce.support.processes import on_one_thread


class Matrices(NamedTuple):
    """An array that a step sees as [batch, rows, columns]."""

    indices: list[int]
    """In memory order, outermost first."""
    shape: tuple[int, int, int]
    """The three groups' sizes, in memory order."""
    axes: tuple[int, int, int]
    """The transposition from memory order to batch, rows, columns."""


class StepLayout(NamedTuple):
    left: Matrices
    right: Matrices
    result: Matrices
    batch_last: bool


def lay_out(plan: Plan, sizes: Sizes) -> list[StepLayout]:
    """Each step as a batched matrix product, its result ordered as its consumer would like it.

    Where the two orders agree no copy is needed, and otherwise they share long runs.
    """
    size_of = sizes.__getitem__
    scopes = [frozenset(leaf.scope) for leaf in plan.leaves] + [step.scope for step in plan.steps]
    wished = {len(scopes) - 1: list(plan.keep)}
    layouts = []
    for node, (left, right, scope) in zip(
        range(len(scopes) - 1, -1, -1), reversed(plan.steps), strict=False
    ):
        one, other = scopes[left], scopes[right]
        batch: list[int] = []
        rows: list[int] = []
        columns: list[int] = []
        for index in (wish := wished.pop(node)):
            (columns if index not in one else batch if index in other else rows).append(index)
        summed = sorted(one - scope)
        b, k = prod(map(size_of, batch)), prod(map(size_of, summed))
        m, n = prod(map(size_of, rows)), prod(map(size_of, columns))
        by_blas, by_einsum = kernel_work(b, m * k * n)
        batch_last = b > 1 and by_einsum + 1500 * (k > 1 or m * n > 1) < by_blas
        rows_inner = bool(rows and columns) and wish.index(rows[-1]) > wish.index(columns[-1])
        if batch_last:
            if CASE in batch:
                batch.append(batch.pop(batch.index(CASE)))
            first = Matrices(summed + rows + batch, (k, m, b), (2, 1, 0))
            second = Matrices(summed + columns + batch, (k, n, b), (2, 0, 1))
            if rows_inner:
                result = Matrices(columns + rows + batch, (n, m, b), (2, 1, 0))
            else:
                result = Matrices(rows + columns + batch, (m, n, b), (2, 0, 1))
        else:
            first = Matrices(batch + summed + rows, (b, k, m), (0, 2, 1))
            second = Matrices(batch + summed + columns, (b, k, n), (0, 1, 2))
            if rows_inner:
                result = Matrices(batch + columns + rows, (b, n, m), (0, 2, 1))
            else:
                result = Matrices(batch + rows + columns, (b, m, n), (0, 1, 2))
        wished[left], wished[right] = first.indices, second.indices
        layouts.append(StepLayout(first, second, result, batch_last))
    return layouts[::-1]


Call = tuple[Callable[..., object], tuple[object, ...]]

_FEWEST_ENTRIES = 256
_LONG_RUN = 12
_LISTED_ENTRIES = 2**22
"""For all of one plan's lists together."""


class Copier:
    """Transposes. NumPy's copy crawls when the innermost axis is short, as with yes and no.

    Gathering by a list of positions makes a sweep up to twice as fast.
    """

    def __init__(self, sizes: Sizes) -> None:
        self._size_of = sizes.__getitem__
        self._lists: dict[tuple[tuple[int, ...], tuple[int, ...]], Ints] = {}
        self._room = _LISTED_ENTRIES

    def call(self, source: Array, have: Sequence[int], target: Array, want: Sequence[int]) -> Call:
        """Both arrays are flat."""
        shape, axes = tuple(map(self._size_of, have)), tuple(map(have.index, want))
        if source.size >= _FEWEST_ENTRIES and _innermost_run(shape, axes) < _LONG_RUN:
            moved = [place for place, axis in enumerate(axes) if axis != place]
            start, end = moved[0], moved[-1] + 1
            positions = self._positions(shape[start:end], [a - start for a in axes[start:end]])
            if positions is not None:
                blocks = prod(shape[:start]), len(positions), prod(shape[end:])
                return source.reshape(blocks).take, (positions, 1, target.reshape(blocks), "clip")
        arranged = source.reshape(shape).transpose(axes)
        return target.reshape(arranged.shape).__setitem__, (..., arranged)

    def _positions(self, shape: tuple[int, ...], axes: Sequence[int]) -> Ints | None:
        key, size = (shape, tuple(axes)), prod(shape)
        if key not in self._lists and size <= self._room / 8:
            self._room -= size
            self._lists[key] = np.arange(size).reshape(shape).transpose(axes).ravel()
        return self._lists.get(key)


def _innermost_run(shape: Sequence[int], axes: Sequence[int]) -> int:
    """How many of the target's neighbouring entries are evenly spaced in the source."""
    place = len(axes) - 1
    while place and axes[place - 1] == axes[place] - 1:
        place -= 1
    return prod(shape[axis] for axis in axes[place:])


_LARGE_ENTRIES = 2**19
"""Smaller plans seldom have a product that BLAS would share out among threads."""


class Factor(NamedTuple):
    scope: Scope
    values: Array
    """An axis for each index of the scope."""

    def aligned(self, order: Sequence[int]) -> Array:
        """The values, shaped to broadcast over an array with these indices."""
        scope, values = self
        shape, axes = [1] * len(order), list(map(order.index, scope))
        for own, axis in enumerate(axes):
            shape[axis] = values.shape[own]
        if len(axes) > 1:
            values = values.transpose(sorted(range(len(axes)), key=axes.__getitem__))
        return values.reshape(shape)


class Leaves:
    """Where a plan's factors go in, and the gradients by the `wanted` leaves come out."""

    def __init__(
        self,
        plan: Plan,
        sizes: Sizes,
        arithmetic: Arithmetic,
        wanted: Collection[int],
        orders: list[list[int]],
    ) -> None:
        self.plan, self.arithmetic = plan, arithmetic
        self.orders = orders
        """Each node's indices, as they lie in memory."""
        self._shapes = [[*map(sizes.__getitem__, order)] for order in orders]
        self._entries = [*map(prod, self._shapes)]
        self.places: dict[int, slice] = {}
        """Where each wanted leaf lies in `wanted_values` and `wanted_gradients`."""
        end = 0
        for leaf in wanted:
            self.places[leaf] = slice(end, end := end + self._entries[leaf])
        self.wanted_values: Array = np.empty(end, arithmetic.dtype)
        self.wanted_gradients: Array = np.empty(end, arithmetic.dtype)
        self._values = [
            self.wanted_values[self.places[leaf]]
            if leaf in self.places
            else np.empty(self._entries[leaf], arithmetic.dtype)
            for leaf in range(len(plan.leaves))
        ]
        for (_, factors), values in zip(plan.leaves, self._values, strict=True):
            if not factors:
                values.fill(arithmetic.one)

    def value(self, node: int) -> Array:
        """A leaf, or after `forward` any node, with its axes as in `orders`."""
        return self._values[node].reshape(self._shapes[node])

    def leaf(self, leaf: int) -> Array:
        """A writable view of a leaf, in the order of its scope. Call `touch` on changing it."""
        return self.in_scope_order(leaf, self._values[leaf])

    def gradient(self, leaf: int) -> Array:
        return self.in_scope_order(leaf, self.wanted_gradients[self.places[leaf]])

    def write(self, leaf: int, factors: Sequence[Factor]) -> None:
        """Sets a leaf to the product of these factors, which are already in the arithmetic."""
        self.fill(leaf, [factor.aligned(self.orders[leaf]) for factor in factors])

    def fill(self, leaf: int, aligned: Collection[Array]) -> None:
        """Like `write`, for factors that are kept aligned from one call to the next."""
        times, one = self.arithmetic.times, self.arithmetic.one
        self.value(leaf)[...] = reduce(times, aligned) if aligned else one
        self.touch(leaf)

    def touch(self, leaf: int) -> None:
        raise NotImplementedError

    def in_scope_order(self, leaf: int, flat: Array) -> Array:
        axes = [*map(self.orders[leaf].index, self.plan.leaves[leaf].scope)]
        return flat.reshape(self._shapes[leaf]).transpose(axes)


class Contraction(Leaves):
    """Write the leaves, then call `forward`; `backward` gives the `wanted` leaves' gradients.

    The reverse sweep is Darwiche's (2003): the derivative of the result by each leaf.
    """

    def __init__(
        self,
        plan: Plan,
        sizes: Sizes,
        arithmetic: Arithmetic = PLAIN,
        wanted: Collection[int] = (),
    ) -> None:
        self._layouts = lay_out(plan, sizes)
        leaves, nodes = len(plan.leaves), len(plan.leaves) + len(plan.steps)
        orders, self._consumer = [list(plan.keep)] * nodes, [-1] * nodes
        for at, (step, layout) in enumerate(zip(plan.steps, self._layouts, strict=True)):
            for node, matrices in (step.left, layout.left), (step.right, layout.right):
                orders[node], self._consumer[node] = matrices.indices, at
        super().__init__(plan, sizes, arithmetic, wanted, orders)
        self._copy = Copier(sizes).call
        self._scratch: Array = np.empty(max(self._entries[leaves:]), arithmetic.dtype)
        self._operands: list[tuple[Array, Array]] = []
        self._forward = self._compile_forward()
        self._result = self.value(-1)
        self._seed: Array = np.empty(self._entries[-1], arithmetic.dtype)
        self._is_large = sum(self._entries) > _LARGE_ENTRIES
        self._stale = set(range(len(plan.steps)))

    def touch(self, leaf: int) -> None:
        """Marks the path from a leaf to the root for recomputation."""
        at, stale, first = self._consumer[leaf], self._stale, len(self.plan.leaves)
        path = []
        while at >= 0 and at not in stale:
            path.append(at)
            at = self._consumer[first + at]
        stale.update(path)  # At once: half a path, left by Ctrl-C, would never be completed.

    def forward(self) -> Array:
        """The result, with an axis for each kept index. The next pass overwrites it."""
        program = self._forward
        self._run([call for at in sorted(self._stale) for call in program[at]])
        self._stale.clear()
        return self._result

    def backward(self, seed: Array | None = None) -> None:
        """After `forward`: differentiates the sum of the result times `seed`."""
        if seed is None:
            self._seed.fill(self.arithmetic.one)
        else:
            self._seed[:] = seed
        self._run(self._backward)

    def _run(self, calls: list[Call]) -> None:
        on_one_thread(partial(_call, calls)) if self._is_large and calls else _call(calls)

    def _compile_forward(self) -> list[list[Call]]:
        values, program, first = self._values, [], len(self.plan.leaves)
        pool, borrowed = _Pool(self.arithmetic.dtype), set()
        for node, (step, layout) in enumerate(
            zip(self.plan.steps, self._layouts, strict=True), first
        ):
            entries = self._entries[node]
            # Each run brings new cases, so only a reverse sweep would need these values again.
            if CASE in step.scope and not self.places:
                values.append(pool.take(entries))
                borrowed.add(node)
            else:
                values.append(np.empty(entries, self.arithmetic.dtype))
            left = _view(values[step.left], layout.left)
            right = _view(values[step.right], layout.right)
            self._operands.append((left, right))
            made, needed = layout.result.indices, self.orders[node]
            raw = values[node] if made == needed else self._scratch[:entries]
            calls = [self._product(left, right, _view(raw, layout.result), layout.batch_last)]
            if raw is not values[node]:
                calls.append(self._copy(raw, made, values[node], needed))
            program.append(calls)
            for operand in borrowed.intersection(step[:2]):
                pool.give(values[operand])
        return program

    @cached_property
    def _backward(self) -> list[Call]:
        first, steps = len(self.plan.leaves), self.plan.steps
        needed = set(self.places)
        for node, step in enumerate(steps, first):
            if step.left in needed or step.right in needed:
                needed.add(node)
        pool, program = _Pool(self.arithmetic.dtype), []
        gradients = {first + len(steps) - 1: self._seed}
        for at in reversed(range(len(steps))):
            if (held := gradients.pop(first + at, None)) is None:
                continue
            step, layout, (left, right) = steps[at], self._layouts[at], self._operands[at]
            raw = held
            if layout.result.indices != self.orders[first + at]:
                raw = self._scratch[: held.size]
                program.append(
                    self._copy(held, self.orders[first + at], raw, layout.result.indices)
                )
                pool.give(held)
            above = _view(raw, layout.result)
            for node, matrices in (step.left, layout.left), (step.right, layout.right):
                if node not in needed:
                    continue
                if node < first:
                    flat = self.wanted_gradients[self.places[node]]
                else:
                    flat = gradients[node] = pool.take(self._entries[node])
                pair = (above, right.mT) if node == step.left else (left.mT, above)
                program.append(self._product(*pair, _view(flat, matrices), layout.batch_last))
            if raw is held:
                pool.give(held)
        return program

    def _product(self, left: Array, right: Array, out: Array, batch_last: bool) -> Call:
        if len(out) == 1 and self.arithmetic is PLAIN:
            # A single product through `dot` has half the overhead, but `out` must be in C order.
            if out.flags.c_contiguous:
                return left[0].dot, (right[0], out[0])
            return right[0].T.dot, (left[0].T, out[0].T)
        if left.shape[2] == 1:
            return self.arithmetic.times, (left, right, out)
        if batch_last:
            return self.arithmetic.batch_last_product, (left, right, out)
        if out.strides[1] < out.strides[2]:
            return self.arithmetic.product, (right.mT, left.mT, out.mT)
        return self.arithmetic.product, (left, right, out)


def _call(calls: list[Call]) -> None:
    for function, arguments in calls:
        function(*arguments)


def _view(flat: Array, matrices: Matrices) -> Array:
    return flat.reshape(matrices.shape).transpose(matrices.axes)


class _Pool:
    """Lends out arrays while a program is compiled, so that short-lived values share memory."""

    def __init__(self, dtype: type) -> None:
        self._dtype = dtype
        self._free: list[Array] = []

    def take(self, entries: int) -> Array:
        at = bisect_left(self._free, entries, key=len)
        if at == len(self._free):
            return np.empty(entries, self._dtype)
        return self._free.pop(at)[:entries]

    def give(self, array: Array) -> None:
        insort(self._free, array if array.base is None else array.base, key=len)


def prepare(
    factors: Sequence[Factor],
    keep: Scope = (),
    arithmetic: Arithmetic = PLAIN,
    wanted: Collection[int] = (),
    *,
    hint: list[int] | None = None,
    budget: Budget = DEFAULT,
) -> Contraction:
    """Plans and loads factors that are already in the arithmetic. Leaf i is factor i."""
    sizes = {
        index: size
        for scope, values in factors
        for index, size in zip(scope, values.shape, strict=True)
    }
    plan = make_plan([factor.scope for factor in factors], sizes, keep, hint=hint, budget=budget)
    budget.require_memory(plan.cost)
    contraction = Contraction(plan, sizes, arithmetic, wanted)
    for leaf, factor in enumerate(factors):
        contraction.write(leaf, [factor])
    return contraction
