"""Searches on a graph, given as a mapping from each node to its neighbours."""

from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from abduce.support.errors import Cycle

Node = TypeVar("Node", bound=Hashable)
Links = Mapping[str, Sequence[str]]


def reachable(
    links: Mapping[Node, Iterable[Node]], starts: Iterable[Node], avoiding: Container[Node] = ()
) -> set[Node]:
    """The starts and all that they lead to, never entering a node in `avoiding`."""
    found = set(starts)
    frontier = list(found)
    while frontier:
        for neighbour in links[frontier.pop()]:
            if neighbour not in found and neighbour not in avoiding:
                found.add(neighbour)
                frontier.append(neighbour)
    return found


def reverse(links: Mapping[Node, Sequence[Node]]) -> dict[Node, tuple[Node, ...]]:
    """Children from parents, or parents from children, in the order of `links`."""
    reversed_links: dict[Node, list[Node]] = {name: [] for name in links}
    for name, neighbours in links.items():
        for neighbour in neighbours:
            reversed_links[neighbour].append(name)
    return {name: tuple(neighbours) for name, neighbours in reversed_links.items()}


def components(parents: Mapping[Node, Sequence[Node]]) -> Iterator[set[Node]]:
    """The groups that links join, whichever way they point, in the order of their first names."""
    children = reverse(parents)
    neighbours = {name: (*parents[name], *children[name]) for name in parents}
    placed: set[Node] = set()
    for name in parents:
        if name not in placed:
            group = reachable(neighbours, [name])
            placed |= group
            yield group


def parents_first(parents: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
    try:
        return tuple(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise Cycle(error.args[1]) from None
