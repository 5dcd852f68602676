"""Elimination orders. They see only which indices share a factor, and their sizes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from heapq import heapify, heappop, heappush
from math import log2, prod
from random import Random
from typing import NamedTuple

from abduce.support.budget import HOPELESS

Graph = dict[int, set[int]]
Sizes = Mapping[int, int]

_QUICK_DEGREE = 12
"""Testing a hub for being simplicial each time that it loses a neighbour would be quadratic."""
_UNCOUNTED = 2**200
"""A clique with more entries counts as so many, which a float can hold."""


class Order(NamedTuple):
    indices: list[int] | None
    """None if the search gave up."""
    cliques: float
    """The entries of all the cliques, as far as the search went."""
    effort: float
    """What finding it took, in the units of a plan's work."""


def interaction_graph(scopes: Iterable[Collection[int]]) -> Graph:
    graph: Graph = {}
    for scope in scopes:
        for index in scope:
            if index in graph:
                graph[index].update(scope)
            else:
                graph[index] = set(scope)
    for index, neighbours in graph.items():
        neighbours.discard(index)
    return graph


def peel(graph: Graph, keep: Collection[int]) -> list[int]:
    """Removes, and returns, the indices whose elimination adds no link: no order does better."""
    order = []
    waiting = list(graph)
    for index in waiting:
        neighbours = graph.get(index)
        if neighbours is None or len(neighbours) > _QUICK_DEGREE or index in keep:
            continue
        others = len(neighbours) - 1
        for neighbour in neighbours:
            if others and len(neighbours & graph[neighbour]) < others:
                break
        else:
            order.append(index)
            for neighbour in graph.pop(index):
                graph[neighbour].remove(index)
                waiting.append(neighbour)
    return order


def greedy(graph: Graph, sizes: Sizes, keep: Collection[int], trial: int, bound: float) -> Order:
    """Weighted min-fill, min-fill or min-size by turns, with seeded noise after the first three.

    Gives up once the cliques exceed `bound`. Fill counts are updated, never recounted.
    """
    graph = {index: set(neighbours) for index, neighbours in graph.items()}
    weight = {index: 1 if trial % 3 == 1 else sizes[index] for index in graph}
    weigh = weight.__getitem__
    around = {index: sum(map(weigh, neighbours)) for index, neighbours in graph.items()}
    entries = {at: sizes[at] * prod(map(sizes.__getitem__, graph[at])) for at in graph}
    fill = {}
    for index, neighbours in graph.items():
        missing = 0
        for other in neighbours:
            linked = sum(map(weigh, neighbours & graph[other]))
            missing += weight[other] * (around[index] - weight[other] - linked)
        fill[index] = missing // 2

    if trial < 3:
        noise = dict.fromkeys(graph, 1.0)
    else:
        random = Random(trial)
        spread = random.choice((0.02, 0.3, 1.0))
        noise = {index: 1 + spread * random.random() for index in graph}
    by_size = trial % 6 == 2

    def score(index: int) -> tuple[float, float, int]:
        if by_size:
            return log2(entries[index]) + noise[index], fill[index], index
        return fill[index] * noise[index], entries[index], index

    scores = {index: score(index) for index in graph if index not in keep}
    heap = list(scores.values())
    heapify(heap)
    order, cliques, effort = [], 0.0, 15e3 * len(graph)
    while heap:
        entry = heappop(heap)
        index = entry[2]
        if scores.get(index) is not entry:
            continue
        cliques += min(entries[index], _UNCOUNTED)
        if cliques > bound:
            return Order(None, cliques, effort)
        del scores[index]
        order.append(index)
        neighbours = graph[index]
        changed = set(neighbours)
        for one in neighbours if fill[index] else ():
            for other in neighbours - graph[one] - {one}:
                common = graph[one] & graph[other]
                pair, shared = weight[one] * weight[other], 0
                for each in common:
                    fill[each] -= pair
                    shared += weight[each]
                changed |= common
                for end, far in (one, other), (other, one):
                    fill[end] += weight[far] * (around[end] - shared)
                    around[end] += weight[far]
                    entries[end] *= sizes[far]
                    graph[end].add(far)
                effort += 2500
        for other in graph.pop(index):
            graph[other].remove(index)
            around[other] -= weight[index]
            entries[other] //= sizes[index]
            fill[other] -= weight[index] * (around[other] - around[index] + weight[other])
        for other in changed:
            if other in scores:
                scores[other] = score(other)
                heappush(heap, scores[other])
        effort += 700 * len(changed)
    return Order(order, cliques, effort)


def as_declared(graph: Graph, sizes: Sizes, keep: Collection[int], bound: float) -> Order:
    """Authors list grids and time slices in a sweep, which greedy choices do not find."""
    order = sorted(index for index in graph if index not in keep)
    passed: Graph = {}
    cliques, effort = 0.0, 4e3 * len(order)
    for index in order:
        clique = graph[index] | passed.pop(index, set())
        later = {each for each in clique if each > index or each in keep}
        cliques += min(sizes[index] * prod(map(sizes.__getitem__, later)), _UNCOUNTED)
        if cliques > bound:
            return Order(None, cliques, effort)
        passed.setdefault(min(later.difference(keep), default=index), set()).update(later)
    return Order(order, cliques, effort)


class Buckets(NamedTuple):
    """The elimination tree of an order. Each index has a bucket, known by its place in it."""

    factors: list[list[int]]
    """The factors whose first index to go is the bucket's; the last bucket takes the rest."""
    children: list[list[int]]
    cliques: list[set[int]]


def buckets(scopes: Iterable[Collection[int]], order: list[int]) -> Buckets:
    last = len(order)
    place = defaultdict(lambda: last, zip(order, range(last), strict=True)).__getitem__
    tree = Buckets(*([kind() for _ in range(last + 1)] for kind in (list, list, set)))  # type: ignore[arg-type]
    for factor, scope in enumerate(scopes):
        home = min(map(place, scope)) if scope else last
        tree.factors[home].append(factor)
        tree.cliques[home].update(scope)
    for at, eliminated in enumerate(order):
        passed = tree.cliques[at] - {eliminated}
        parent = min(map(place, passed)) if passed else last
        tree.children[parent].append(at)
        tree.cliques[parent] |= passed
    return tree


def crowding(
    scopes: Sequence[Collection[int]], sizes: Sizes, among: Collection[int]
) -> Iterator[tuple[int, float]]:
    """The indices that fill the largest cliques, each with how much fixing it shrinks them."""
    graph = interaction_graph(scopes)
    free = {index for index in among if index in graph and sizes[index] > 1}
    order = peel(graph, ())
    tries = [greedy(graph, sizes, (), trial, HOPELESS) for trial in range(3)]
    if (rest := min(tries, key=lambda each: each.cliques).indices) is None:
        return
    cliques = buckets(scopes, order + rest).cliques
    while free:
        entries = [prod(map(sizes.__getitem__, clique)) for clique in cliques]
        total, holding = sum(entries), dict.fromkeys(sorted(free), 0)
        for clique, size in zip(cliques, entries, strict=True):
            for index in clique & free:
                holding[index] += size
        gains = {at: total / (total - size + size // sizes[at]) for at, size in holding.items()}
        best = max(gains, key=lambda at: round(log2(gains[at]) / log2(sizes[at]), 9))
        yield best, gains[best]
        for each in free, *cliques:
            each.discard(best)


FUSED_ENTRIES = 400
"""Up to about here, one call on a dense table is quicker than several on its parts."""


def clusters(scopes: Sequence[Collection[int]], sizes: Sizes, order: list[int]) -> list[list[int]]:
    """Groups of factors that can be multiplied out without making any large clique larger."""
    members, children, scope_of = buckets(scopes, order)
    size_of = sizes.__getitem__
    limit = FUSED_ENTRIES * (6 if len(scopes) <= 200 else 1)  # Few tables stay in the cache.
    finished = []
    for bucket, below in enumerate(children):
        sibling = None
        for child in below:
            for host in bucket, sibling:
                if host is not None:
                    union = scope_of[host] | scope_of[child]
                    if prod(map(size_of, union)) <= limit:
                        scope_of[host] = union
                        if len(members[child]) > len(members[host]):
                            members[host], members[child] = members[child], members[host]
                        members[host] += members[child]
                        break
            else:
                sibling = child
                finished.append(child)
    groups = []
    for bucket in [*finished, len(order)]:
        if prod(map(size_of, scope_of[bucket])) <= limit:
            groups.append(members[bucket])
        else:
            groups += [[factor] for factor in members[bucket]]
    return [group for group in groups if group]


_FOLDED_LINKS = 4
"""A parent of up to this many chains is summed out first, leaving one small factor on them."""


class Schedule(NamedTuple):
    """Sort keys: for each index, and for each link of a chain's hub and one of its parents."""

    indices: dict[int, tuple[int, int]]
    links: dict[tuple[int, int], tuple[int, int]]


def schedule(
    scopes: Sequence[Collection[int]], hubs: Mapping[int, Sequence[int]], sizes: Sizes
) -> Schedule | None:
    """The order in which each chain of factors takes in its parents; None if none is affordable.

    Chains that share parents must take them in step, or every partial result is kept at once.
    So each is a single hub here: `hubs` has their parents, and `scopes` all else.
    """
    links = [(hub, cause) for hub, causes in hubs.items() for cause in causes]
    graph = interaction_graph([*links, *scopes])
    order = peel(graph, ())
    best = greedy(graph, sizes, (), 0, HOPELESS / 4)
    effort, trial = best.effort, 0
    while best.indices is not None and effort < min(20 * best.cliques, 2e8):
        trial += 1
        other = greedy(graph, sizes, (), trial, best.cliques)
        effort += other.effort + 1e4
        best = best if other.indices is None else other
    if best.indices is None:
        return None
    order += best.indices
    tree = buckets([*links, *scopes], order)
    weight = [prod(map(sizes.__getitem__, clique)) for clique in tree.cliques]
    for bucket, children in enumerate(tree.children):
        weight[bucket] += sum(map(weight.__getitem__, children))
    # Depth first and heaviest first, so that light branches are folded into the heavy one.
    backwards, waiting = [], list(tree.children[-1])
    while waiting:
        backwards.append(waiting.pop())
        waiting += sorted(tree.children[backwards[-1]], key=lambda child: -weight[child])
    result = Schedule({}, {})
    for rank, bucket in enumerate(reversed(backwards)):
        own = [links[factor] for factor in tree.factors[bucket] if factor < len(links)]
        result.indices[order[bucket]] = rank, -1 if len(own) <= _FOLDED_LINKS else len(own)
        result.links.update((link, (rank, at)) for at, link in enumerate(own))
    return result
