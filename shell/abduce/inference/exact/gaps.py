"""Sweeps cases that observe most of the variables: once to score them, or often to learn.

On the case axis, a variable that any case lacks is summed over in all of them. Here all cases
share one junction tree, but a clique has a row only for each way to fill one case's own gaps in it:
17 yes/no variables that are each missing a fifth of the time take 22 rows, and not 131,072.
Every step is then a gather or a `bincount`, by lists of positions that are made once.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from math import log, prod
from typing import Any, NamedTuple, Self

import numpy as np

from abduce.inference.beliefs import shares
from abduce.inference.exact import factors, ordering
from abduce.inference.exact.arithmetic import Array, logarithm, trapping
from abduce.inference.exact.many import Batch, count_cases
from abduce.inference.exact.planning import CASE
from abduce.model.arrays import Floats, Ints, ratio
from abduce.model.cases import Columns
from abduce.model.network import Network
from abduce.support.budget import HOPELESS, Budget
from abduce.support.caching import cached_property

_DENSE_ENTRIES = 2
"""Following one position takes as long as this many of a clique's entries on the case axis."""
_LISTING = 10
"""Making the lists takes as long as this many sweeps."""
_CHUNK_POSITIONS = 2**22
_BYTES_A_POSITION = 40
"""At most, while a chunk's lists are being made."""


def by_gaps(
    network: Network, columns: Columns, targets: Sequence[str], budget: Budget
) -> Batch | None:
    """For records that are mostly whole, where that is quicker and nothing underflows."""
    parents = {parent for name in columns for parent in network.parents[name]}
    if network.reals or 2 * len(parents.intersection(columns)) <= len(parents):
        return None
    if any(network.distributions[name].carried_states(None) for name in columns):
        return None  # Its helpers are gaps in every case.
    network.require_numbers([*columns, *targets])
    if gaps := Gaps.if_quicker(network, columns, budget, targets):
        with suppress(FloatingPointError):
            logs, used = gaps.expected(network, np.ones(count_cases(columns)))
            beliefs = map(shares, used[len(used) - len(targets) :])
            return Batch(logs, dict(zip(targets, beliefs, strict=True)))
    return None


class _Clique(NamedTuple):
    gappy: list[int]
    """Its indices that some case lacks."""
    passed: list[int]
    """Those of them that its message keeps."""
    pieces: list[int]
    children: list[int]


class Gaps:
    """For one set of cases and one structure, with any numbers."""

    def __init__(
        self,
        network: Network,
        columns: Columns,
        budget: Budget,
        targets: Sequence[str] | None = None,
    ) -> None:
        """With `targets` it is for one sweep, and with None for many."""
        self._budget, self._count = budget, count_cases(columns)
        names = network.in_declared_order(network.ancestors([*columns, *(targets or ())]))
        self._pieces, self._sizes, _ = factors.decompose(network, names, {})
        # A target has a table of ones for each case, whose expected use is then its posterior.
        self._scopes = [each.scope for each in self._pieces]
        self._scopes += [(CASE, network.position[name]) for name in targets or ()]
        self._sizes[CASE] = self._count
        unseen = np.full(self._count, -1, np.int8)
        self._codes: dict[int, Array] = dict.fromkeys(self._sizes, unseen)
        self._codes |= {network.position[name]: each for name, each in columns.items()}
        self._codes[CASE] = np.arange(self._count)
        self._widths = {
            index: 1 + (self._sizes[index] - 1) * np.count_nonzero(codes < 0) / self._count
            for index, codes in self._codes.items()
        }
        """How many states each index takes in a case, on average."""
        self._cliques = list(self._junction_tree())
        self._kept: dict[int, list[Array]] = {}
        self._room = budget.memory / 2 if targets is None else 0

    @classmethod
    def if_quicker(
        cls,
        network: Network,
        columns: Columns,
        budget: Budget,
        targets: Sequence[str] | None = None,
    ) -> Self | None:
        """None where the case axis would do better, or a case would not fit in memory."""
        if not columns or any(each.ndim > 1 for each in columns.values()):
            return None
        gaps = cls(network, columns, budget, targets)
        dense = sum(prod(map(gaps._sizes.__getitem__, each.gappy)) for each in gaps._cliques)
        most = min(dense, 2**200) / _DENSE_ENTRIES / (1 if targets is None else _LISTING)
        # The average case is quick to price, but gaps that come together cost more than it.
        if gaps._listed(gaps._widths.__getitem__) >= most or gaps._positions.mean() >= most:
            return None
        tables = sum(prod(map(gaps._sizes.__getitem__, each.scope)) for each in gaps._pieces)
        held = _BYTES_A_POSITION * (gaps._positions.max() + min(tables, HOPELESS))
        return gaps if held < budget.memory / 2 else None

    @cached_property
    def _positions(self) -> Floats:
        """For each case."""
        listed = self._listed(lambda i: np.where(self._codes[i] < 0, float(self._sizes[i]), 1))
        return np.full(self._count, listed, float)

    def _listed(self, states: Callable[[int], Any]) -> Any:
        """The positions in all the lists, if each index takes so many states."""
        return sum(
            prod(map(states, gappy)) * (1 + len(pieces) + len(children))
            for gappy, _, pieces, children in self._cliques
        )

    def gradient(self, network: Network, counts: Floats) -> tuple[Floats, dict[str, Floats]]:
        """As `ExactEngine.gradient`, but only by the numbers that are not zero."""
        log_evidence, expected = self.expected(network, counts)
        totals = {name: np.zeros(network.discrete(name).rows.shape) for name in network.variables}
        for piece, each in zip(self._pieces, expected, strict=True):
            slopes = ratio(each, piece.factor(network).values)
            piece.add_gradient(network, slopes, totals[piece.variable])
        return log_evidence, totals

    def expected(self, network: Network, counts: Floats) -> tuple[Floats, list[Floats]]:
        """Each case's log P; and how often each entry of each piece, then of each target, is used.

        Raises FloatingPointError if anything underflows.
        """
        shapes = [[*map(self._sizes.__getitem__, scope)] for scope in self._scopes]
        tables = [np.asarray(piece.factor(network).values, float).ravel() for piece in self._pieces]
        tables += [np.ones(prod(shape)) for shape in shapes[len(tables) :]]
        expected = [np.zeros(each.size) for each in tables]
        log_evidence = np.empty(self._count)
        chunks = self._positions.cumsum() // _CHUNK_POSITIONS
        for start, end in pairwise([0, *(np.flatnonzero(np.diff(chunks)) + 1), self._count]):
            self._budget.check()
            lists = self._kept.get(start) or self._lists(slice(start, end))
            if start not in self._kept:
                self._room -= sum(each.nbytes for each in lists)
                self._kept[start] = lists if self._room > 0 else []
            sweep = partial(self._sweep, lists, tables, counts[start:end], expected)
            log_evidence[start:end] = trapping(sweep, under="raise", over="raise")
        return log_evidence, list(map(np.reshape, expected, shapes))

    def _sweep(
        self, lists: list[Array], tables: list[Floats], counts: Floats, expected: list[Floats]
    ) -> Floats:
        """Adds to how often each entry of each table is `expected` to have been used."""
        messages: list[Floats] = []
        products, log_scale = [], 0.0
        for clique, (own, *others) in zip(self._cliques, lists, strict=True):
            operands = [tables[at] for at in clique.pieces] + [messages[c] for c in clique.children]
            product = operands[0].take(others[0])
            for operand, positions in zip(operands[1:], others[1:], strict=True):
                product *= operand.take(positions)
            message = np.bincount(own, product).astype(float, copy=False)
            scale = message.max() or 1
            messages.append(message / scale)
            products.append((product, scale))
            log_scale += log(scale)
        log_evidence = logarithm(messages[-1]) + log_scale
        masses = {len(lists) - 1: counts}
        for at, clique in reversed(list(enumerate(self._cliques))):
            (own, *others), (product, scale) = lists[at], products.pop()
            product *= ratio(masses.pop(at), messages.pop() * scale).take(own)
            for piece, positions in zip(clique.pieces, others, strict=False):
                expected[piece] += np.bincount(positions, product, len(expected[piece]))
            for child, positions in zip(clique.children, others[len(clique.pieces) :], strict=True):
                masses[child] = np.bincount(positions, product).astype(float, copy=False)
        return log_evidence

    def _junction_tree(self) -> Iterator[_Clique]:
        """Children first. The last passes one number for each case."""
        widths = self._widths
        scopes = [[index for index in scope if widths[index] > 1] for scope in self._scopes]
        graph = ordering.interaction_graph(scopes)
        order = ordering.peel(graph, ())
        order += ordering.greedy(graph, widths, (), 1, HOPELESS).indices or list(graph)  # type: ignore[arg-type]
        pieces, children, cliques = ordering.buckets(scopes, order)
        passed = [clique.difference(order[at : at + 1]) for at, clique in enumerate(cliques)]
        merged = set()
        for at, below in enumerate(children):
            if (child := next((c for c in below if passed[c] == cliques[at]), None)) is not None:
                merged.add(child)
                below += children[child]
                below.remove(child)
                pieces[at], cliques[at] = pieces[at] + pieces[child], cliques[child]
        left = [at for at in range(len(cliques)) if at not in merged]
        number = {at: place for place, at in enumerate(left)}
        for at in left:
            below = [number[child] for child in children[at]]
            yield _Clique(sorted(cliques[at]), sorted(passed[at]), pieces[at], below)

    def _lists(self, cases: slice) -> list[Array]:
        """For each clique, where each row lies in its message, its tables and its children's."""
        codes = {index: each[cases].astype(np.int32) for index, each in self._codes.items()}
        missing = {index: each < 0 for index, each in codes.items()}
        count, lists = cases.stop - cases.start, []

        def in_message(indices: Sequence[int]) -> tuple[Ints, dict[int, Array | int]]:
            strides: dict[int, Array | int] = {}
            rows = np.ones(count, np.int32)
            for index in indices:
                strides[index] = rows
                rows = rows + rows * missing[index] * (self._sizes[index] - 1)
            return rows.cumsum() - rows, strides

        def in_table(scope: Sequence[int]) -> tuple[Ints, dict[int, Array | int]]:
            strides: dict[int, Array | int] = {}
            first, stride = np.zeros(count, int), 1
            for index in reversed(scope):
                first += np.maximum(codes[index], 0) * stride
                strides[index], stride = stride, stride * self._sizes[index]
            return first, strides

        layouts = [in_message(clique.passed) for clique in self._cliques]
        for clique, own in zip(self._cliques, layouts, strict=True):
            tables = [in_table(self._scopes[at]) for at in clique.pieces]
            arrays = [own, *tables, *(layouts[child] for child in clique.children)]
            # A row for each case with its gaps in their first states; then the others, gap by gap.
            rows = np.array([*(first for first, _ in arrays), np.arange(count)], np.int32)
            for index in clique.gappy:
                steps = np.zeros((len(rows), count), np.int32)
                for line, (_, strides) in zip(steps, arrays, strict=False):
                    line[:] = strides.get(index, 0)
                copies = rows.take(np.flatnonzero(missing[index].take(rows[-1])), 1)
                steps = steps.take(copies[-1], 1)
                more = [copies + state * steps for state in range(1, self._sizes[index])]
                rows = np.concatenate([rows, *more], axis=1)
            lists.append(rows[:-1].astype(np.min_scalar_type(rows.max())))
        return lists
