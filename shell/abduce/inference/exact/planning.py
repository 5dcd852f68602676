"""Makes a contraction plan from scopes and sizes alone: its cost is known before any array."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from heapq import heapify, heappop, heappush
from itertools import chain, count
from math import inf, prod
from random import Random
from typing import NamedTuple

from abduce.inference.exact import ordering
from abduce.inference.exact.ordering import Sizes
from abduce.support.budget import DEFAULT, HOPELESS, Budget, Cost, Unaffordable

Scope = tuple[int, ...]

CASE = -1
"""The index of the case axis. It is never summed."""

_SHARE_OF_WORK, _MOST_EFFORT = 0.25, 2e9
"""What the search may take: this share of the work that it is planning, and two seconds."""
_HOPE = 64
"""Annealing often shrinks a plan's memory this many times."""
_FAIR_TRIALS, _BEYOND_LUCK = 12, 2.0**56
"""So many orders get to beat a hint, or to fit, unless the first has this many entries."""
_BUILDING = 12e3
"""The effort of building a candidate tree, for each factor."""


class Leaf(NamedTuple):
    scope: Scope
    factors: Sequence[int]
    """The factors that are multiplied to make it. With none it is all ones."""


class Step(NamedTuple):
    """Multiplies two nodes and sums out all but `scope`. Nodes count leaves first, then steps."""

    left: int
    right: int
    scope: frozenset[int]


class Plan(NamedTuple):
    leaves: list[Leaf]
    steps: list[Step]
    """Each after its operands; the last gives the result."""
    keep: Scope
    cost: Cost
    """The work of one forward pass, and the memory of a forward and a reverse one."""
    sliced: Scope = ()
    """Indices that take one state at a time, and that only the leaves have. The cost is for all."""


def plan(
    scopes: Sequence[Scope],
    sizes: Sizes,
    keep: Scope = (),
    *,
    kinds: Sequence[int | None] | None = None,
    hint: list[int] | None = None,
    passes: float = 3,
    budget: Budget = DEFAULT,
    ceiling: float = inf,
    is_last_resort: bool = False,
    for_orders: float = 1 / 2,
) -> Plan:
    """The cheapest plan found for summing all but `keep` out of the product of the factors.

    With `kinds`, small factors of the same kind may share a leaf, unless that kind is None.
    The search is in proportion to the work of the expected number of `passes`, and is counted
    in work rather than seconds so that it repeats. A `hint` is an order worth trying.
    If the first plan does not fit, or its passes exceed a given `ceiling`, there is no search.
    A last resort gets a longer one. One share of it is `for_orders`, and the rest for annealing.
    """
    graph = ordering.interaction_graph(scopes)
    for index in graph.pop(CASE, ()):
        graph[index].remove(CASE)
    peeled = ordering.peel(graph, keep)

    def build(order: list[int]) -> tuple[Tree, Cost]:
        tree = Tree(_leaves(scopes, sizes, keep, order, kinds), sizes, order, keep)
        cost = tree.cost
        if (
            ceiling < inf
            and not effort
            and not Budget(ceiling / passes, budget.memory).allows(cost)
        ):
            raise Unaffordable(cost, budget.memory)
        return tree, cost

    def rank(cost: Cost) -> tuple[float, float]:
        return max(cost.bytes, budget.memory), cost.work

    def allowance(cost: Cost) -> float:
        # Over the memory budget the search tries harder, while there is hope of getting under it.
        excess = cost.bytes / budget.memory
        share = _SHARE_OF_WORK if excess <= 1 else 4
        hope = (_HOPE / excess) ** 0.5 if is_last_resort else 8 / excess
        return min(share * passes * cost.work, _MOST_EFFORT * min(1, hope))

    effort = 0.0
    best, cost = (None, Cost(HOPELESS, 0)) if hint is None else build(hint)
    if (hinted := best) and allowance(cost) < _BUILDING * len(scopes):
        return hinted.plan()
    # Trials differ a millionfold on pedigrees, so a first order that is far too wide proves little.
    widest = _BEYOND_LUCK if is_last_resort else HOPELESS
    fewest = cost.work if best else widest
    for trial in count():
        budget.check()
        order = ordering.greedy(graph, sizes, keep, trial, min(20 * fewest, widest))
        # A sweep gains little from annealing, so it must fit as it is, unless it is all there is.
        if not trial and order.cliques > 4 * budget.memory:
            most = budget.memory / 4 if order.indices else HOPELESS
            swept = ordering.as_declared(graph, sizes, keep, most)
            order = order if swept.indices is None else swept._replace(effort=order.effort)
        if order.indices is not None and (best is None or order.cliques < 1.5 * fewest):
            fewest = min(fewest, order.cliques)
            tree, its_cost = build(peeled + order.indices)
            effort += _BUILDING * len(scopes)
            if best is None or rank(its_cost) < rank(cost):
                best, cost = tree, its_cost
        effort += order.effort
        if best is None:
            raise Unaffordable(Cost(order.cliques, 8 * order.cliques), budget.memory)
        is_early = is_last_resort and cost.bytes > budget.memory and trial < _FAIR_TRIALS
        enough = for_orders * max(allowance(cost), is_early * _MOST_EFFORT / 3)
        if (
            not graph
            or effort + order.effort > enough
            or (best is hinted and trial >= _FAIR_TRIALS)
        ):
            break
    assert best
    if allowance(cost) > 2 * effort / 3 + 2e5:
        best.improve(allowance, 1 - for_orders)
    return best.plan()


def in_slices(
    replan: Callable[[list[Scope]], Plan],
    cost: Cost,
    scopes: Sequence[Scope],
    sizes: Sizes,
    sliceable: Collection[int],
    budget: Budget,
) -> Plan | None:
    """Where a plan of that cost does not fit, one that does in slices; None if that is too slow.

    `replan` gives each factor a leaf of its own.
    """
    cut: list[int] = []
    # Each slice is run forward for the sum, and then forward and back for the gradients.
    sweeps, excess = 4 / 3, cost.bytes / budget.memory
    held = 16 * sum(prod(map(sizes.__getitem__, scope)) for scope in scopes)
    for index, gain in ordering.crowding(scopes, sizes, sliceable):
        cut.append(index)
        sweeps, excess = sweeps * sizes[index], excess / gain
        # No slice can be cheaper than the arrays that it is meant to fill.
        if 3 * sweeps * min(cost.work, budget.memory / 20) > budget.work:
            break
        if excess <= 1:
            plan = replan([tuple(each for each in scope if each not in cut) for scope in scopes])
            cost = Cost(sweeps * plan.cost.work, plan.cost.bytes + held)
            if 3 * cost.work > budget.work:
                break
            if (excess := cost.bytes / budget.memory) <= 1:
                leaves = [Leaf(scopes[own[0]] if own else scope, own) for scope, own in plan.leaves]
                return plan._replace(leaves=leaves, cost=cost, sliced=tuple(cut))
    return None


def _leaves(
    scopes: Sequence[Scope],
    sizes: Sizes,
    keep: Scope,
    order: list[int],
    kinds: Sequence[int | None] | None,
) -> list[Leaf]:
    if kinds is None:
        leaves = [Leaf(scope, (factor,)) for factor, scope in enumerate(scopes)]
    else:
        leaves = []
        for cluster in ordering.clusters(scopes, sizes, order):
            by_kind: dict[int, list[int]] = {}
            for factor in cluster:
                kind = kinds[factor]
                by_kind.setdefault(-1 - factor if kind is None else kind, []).append(factor)
            for factors in by_kind.values():
                scope = dict.fromkeys([index for factor in factors for index in scopes[factor]])
                leaves.append(Leaf(tuple(scope), factors))
    # A step sums only what its operands share, so an index of one leaf alone needs a partner.
    holders = Counter(chain(keep, *(leaf.scope for leaf in leaves)))
    if 1 in holders.values():
        lonely = (tuple(each for each in leaf.scope if holders[each] == 1) for leaf in leaves)
        leaves += [Leaf(scope, ()) for scope in list(lonely) if scope]
        leaves += [Leaf((index,), ()) for index in keep if holders[index] == 1]
    return leaves + [Leaf((), ())] * (2 - len(leaves))


CALL = 1200.0
"""The work of one NumPy call. A unit of work is about a nanosecond."""


def kernel_work(batch: float, each: float) -> tuple[float, float]:
    """The work of `batch` matrix products of `each` multiplications: by BLAS, and by einsum."""
    return batch * (50 + 0.06 * each), each * (12 + 0.4 * batch)


class Tree:
    """A binary tree of pairwise contractions: a junction tree that never builds its cliques.

    Nodes are numbered, leaves first. A node's scope is what the rest of the tree needs of it.
    """

    def __init__(self, leaves: list[Leaf], sizes: Sizes, order: Sequence[int], keep: Scope) -> None:
        self._size_of = sizes.__getitem__
        self.leaves, self._keep = leaves, keep
        self.scopes = [frozenset(leaf.scope) for leaf in leaves]
        self.entries = [prod(map(self._size_of, scope)) for scope in self.scopes]
        self.operands: dict[int, tuple[int, int]] = {}
        self.work: dict[int, float] = {}
        self._holders = Counter(chain(keep, *self.scopes))
        last = len(order)
        place = {**dict.fromkeys(keep, last), **dict(zip(order, range(last), strict=True))}
        waiting: list[list[int]] = [[] for _ in range(last + 1)]
        for leaf, scope in enumerate(self.scopes):
            waiting[min(map(place.__getitem__, scope), default=last)].append(leaf)
        for nodes in waiting[:-1]:
            if nodes:
                node = self._join_all(nodes)
                waiting[min(map(place.__getitem__, self.scopes[node]), default=last)].append(node)
        self.root = self._join_all(waiting[-1])

    @property
    def cost(self) -> Cost:
        # Besides every node's value: a scratch array, and the gradients alive at one time.
        entries = sum(self.entries) + 3 * max(self.entries)
        return Cost(sum(self.work.values()), 8.0 * min(entries, 2**200))

    def plan(self) -> Plan:
        """Numbers the steps depth first, so that few results are waiting at any time."""
        backwards, waiting, entries = [], [self.root], self.entries
        while waiting:
            node = waiting.pop()
            if node in self.operands:
                backwards.append(node)
                left, right = self.operands[node]
                waiting += (left, right) if entries[left] > entries[right] else (right, left)
        number = {node: at for at, node in enumerate(reversed(backwards), len(self.leaves))}
        steps = []
        for node in number:
            left, right = self.operands[node]
            steps.append(Step(number.get(left, left), number.get(right, right), self.scopes[node]))
        return Plan(self.leaves, steps, self._keep, self.cost)

    def _join_all(self, nodes: list[int]) -> int:
        """Smallest first; among equals the shallowest, which keeps paths to the root short."""
        if len(nodes) == 2:
            return self._join(*nodes)
        heap = [(self.entries[node], node) for node in nodes]
        heapify(heap)
        while len(heap) > 1:
            node = self._join(heappop(heap)[1], heappop(heap)[1])
            heappush(heap, (self.entries[node], node))
        return heap[0][1]

    def _join(self, left: int, right: int) -> int:
        one, other, holders = self.scopes[left], self.scopes[right], self._holders
        summed = []
        for index in one & other:
            holders[index] -= 1
            if holders[index] == 1:
                summed.append(index)
        scope = (one | other).difference(summed)
        node, entries = len(self.scopes), prod(map(self._size_of, scope))
        self.scopes.append(scope)
        self.entries.append(entries)
        self.operands[node] = left, right
        total = entries * prod(map(self._size_of, summed))
        self.work[node] = _work(self.entries[left], self.entries[right], entries, total)
        return node

    def improve(self, allowance: Callable[[Cost], float], share: float) -> None:
        """Re-brackets (A B) C as (A C) B wherever that pays, by annealing.

        An elimination order cannot see what a step really costs. This can.
        """
        random, effort, heat, budget = Random(0), 0.0, 1.0, share * allowance(self.cost)
        while heat > 0:
            # A very wide tree is stuck until lighter steps move too; munin1 is slower if they do.
            total = (cost := self.cost).work
            budget = min(budget, 4 * allowance(cost))  # Its work may since have collapsed.
            floor = max(4 * CALL, total / (1e5 if total > 1e10 else 2000))
            heavy = [
                node
                for node, (left, right) in self.operands.items()
                if self.work[node] + self.work.get(left, 0) + self.work.get(right, 0) > 3 * floor
            ]
            round_effort = 16e3 * len(heavy) + 200 * len(self.work)
            effort += round_effort
            heat = 1 - (effort + round_effort) / budget if heavy else 0
            # With only a few rounds there is no time to cool down again.
            temperature = max(heat, 0) * min(0.5, budget / round_effort / 60)
            for node in heavy:
                for side in (0, 1):
                    self._rotate(node, side, 1 + temperature * random.expovariate(1))

    def _rotate(self, node: int, side: int, tolerance: float) -> None:
        inner, outer = self.operands[node][side], self.operands[node][1 - side]
        if inner not in self.operands:
            return
        scopes, entries, size_of = self.scopes, self.entries, self._size_of
        limit = (self.work[node] + self.work[inner]) * tolerance
        for stays, leaves in (pair := self.operands[inner]), pair[::-1]:
            union = scopes[stays] | scopes[outer]
            scope = union & (scopes[leaves] | scopes[node])
            size = prod(map(size_of, scope))
            if size > limit:
                continue
            first = _work(entries[stays], entries[outer], size, prod(map(size_of, union)))
            total = prod(map(size_of, scope | scopes[leaves]))
            second = _work(size, entries[leaves], entries[node], total)
            if first + second < limit:
                limit = first + second
                scopes[inner], entries[inner] = scope, size
                self.operands[inner], self.operands[node] = (stays, outer), (inner, leaves)
                self.work[inner], self.work[node] = first, second


def _work(left: int, right: int, result: int, total: int) -> float:
    """`total` is the product of the sizes of all the step's indices."""
    if total > 1e60:
        return 1e60
    batch = left * right * result / (total * total)
    return CALL + 0.3 * (left + right) + 1.2 * result + min(kernel_work(batch, total / batch))
