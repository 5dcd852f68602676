"""Turns part of a network into factors, by asking each distribution for its own.

A variable's index is its position, and the distributions' helpers are numbered after them all.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from abduce.inference.exact import ordering
from abduce.inference.exact.arithmetic import Array
from abduce.inference.exact.contraction import Factor
from abduce.inference.exact.planning import Scope
from abduce.model.arrays import Floats
from abduce.model.distributions.base import Cut, Discrete, Helper, Part, States
from abduce.model.graph import components
from abduce.model.network import Network

_ALL = slice(None)
_FIRST = -1, 0


class Piece(NamedTuple):
    """A part of a variable's distribution, with the known states cut out of its scope."""

    scope: Scope
    variable: str
    part: Part
    cut: Cut

    @property
    def determined(self) -> list[int]:
        """The indices of the helpers that follow from the variable's parents."""
        cut = self.cut or [_ALL] * len(self.scope)
        members = (each for each, kept in zip(self.part.scope, cut, strict=True) if kept == _ALL)
        pairs = zip(self.scope, members, strict=True)
        return [index for index, each in pairs if isinstance(each, Helper) and each.is_determined]

    def factor(self, network: Network, numbers: Discrete | None = None) -> Factor:
        """With the network's numbers, or with those of a stand-in for its distribution."""
        values = (numbers or network.discrete(self.variable)).factor(self.part.key, network.sizes)
        return Factor(self.scope, values[(*self.cut, ...)] if self.cut else values)

    def add_gradient(self, network: Network, gradient: Floats, total: Floats) -> None:
        whole = gradient
        if self.cut:
            scope, sizes = self.part.scope, network.sizes
            whole = np.zeros(
                [sizes[each] if isinstance(each, str) else each.size for each in scope]
            )
            whole[self.cut] = gradient
        network.discrete(self.variable).add_gradient(self.part.key, whole, total)


class Decomposition(NamedTuple):
    pieces: list[Piece]
    sizes: dict[int, int]
    hint: list[int] | None
    """An elimination order that suits the chains of helpers."""


def decompose(
    network: Network,
    variables: Sequence[str],
    known: Mapping[str, int],
    together: Sequence[Scope] = (),
) -> Decomposition:
    """`variables` include their ancestors, and `together` are the scopes of any other factors."""
    position, states = network.position, network.sizes
    sizes = {position[name]: states[name] for name in variables if name not in known}
    pieces: list[Piece] = []
    ranks: dict[int, tuple[int, int]] = {}
    """A helper is summed out when the last part that has it takes in its parent."""

    def add(
        distribution: Discrete, parents: Sequence[str], rank_of: Mapping[str, tuple[int, int]]
    ) -> None:
        name = distribution.variable
        helpers: dict[Helper, int] = {}
        for part in distribution.parts(parents, known, states):
            scope, hidden, rank = [], [], _FIRST
            for each in part.scope:
                if isinstance(each, str):
                    rank = rank_of.get(each, rank)
                    if each not in known:
                        scope.append(position[each])
                else:
                    hidden.append(index := helpers.setdefault(each, len(position) + len(sizes)))
                    scope.append(index)
                    sizes[index] = each.size
            for index in hidden:
                ranks[index] = rank
            is_cut = len(scope) < len(part.scope)
            cut = tuple([known.get(each, _ALL) for each in part.scope]) if is_cut else ()  # type: ignore[arg-type]
            pieces.append(Piece(tuple(scope), name, part, cut))

    chains = []
    for name in variables:
        distribution = network.discrete(name)
        if height := distribution.carried_states(known.get(name)):
            chains.append((distribution, height))
        else:
            add(distribution, distribution.parents, {})
    if not chains:
        return Decomposition(pieces, sizes, None)

    first_hub, hubs, outputs, carried = len(position) + len(sizes), {}, [], {}
    for hub, (chain, height) in enumerate(chains, first_hub):
        if height > 1:
            carried[hub] = height
            hubs[hub] = [position[each] for each in chain.parents if each not in known]
            outputs.append((hub,) if chain.variable in known else (hub, position[chain.variable]))
    others = [*(piece.scope for piece in pieces), *outputs, *together]
    schedule = ordering.schedule(others, hubs, sizes | carried)
    indices, links = schedule or ({}, {})
    ranks.update({index: indices.get(index, _FIRST) for index in sizes})
    for hub, (chain, _) in enumerate(chains, first_hub):
        rank_of = {p: links.get((hub, position[p]), (-1, position[p])) for p in chain.parents}
        add(chain, sorted(rank_of, key=rank_of.__getitem__), rank_of)
    return Decomposition(pieces, sizes, sorted(ranks, key=ranks.__getitem__) if schedule else None)


def connected(scopes: Sequence[Scope], keep: Collection[int] = ()) -> Iterator[list[int]]:
    """The positions of the factors, in groups that are joined by indices other than `keep`."""
    first: dict[int, int] = {}
    links = {
        at: [first.setdefault(i, at) for i in scope if i not in keep]
        for at, scope in enumerate(scopes)
    }
    return map(sorted, components(links))


def possible_states(network: Network) -> dict[str, States]:
    """For each variable with states that zeros rule out whatever is observed, the others."""
    possible: dict[str, States] = {}
    for name in network.order:
        if states := network.distributions[name].possible_states(possible):
            possible[name] = states
    return possible


def restricted(factor: Factor, possible: Mapping[int, States]) -> Factor:
    """The factor on the possible states alone, without the indices that have just one."""
    if possible.keys().isdisjoint(factor.scope):
        return factor
    values: Array = factor.values
    scope = list(factor.scope)
    for axis in reversed(range(len(scope))):
        if (states := possible.get(scope[axis])) is None:
            continue
        values = values.take(states if len(states) > 1 else states[0], axis)
        if len(states) == 1:
            del scope[axis]
    return Factor(tuple(scope), np.asarray(values))
