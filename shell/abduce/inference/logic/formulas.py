"""A network of two-state variables as Boolean gates on independent inputs, split into modules.

Nodes are numbered so that each comes after its terms. A literal is `node`, or `~node` for its
denial. A variable's literal holds when it is in its first state.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from abduce.model.arrays import Floats
from abduce.model.distributions.conditions import Condition, Is, Not
from abduce.model.network import Network

MOST_PARENTS = 8
"""Of a table, which becomes a gate for each row."""


class Gate(NamedTuple):
    needed: int
    terms: tuple[int, ...]


class Module(NamedTuple):
    """Gates whose inputs bear on the rest of the network only through the last of them."""

    gates: list[int]
    inputs: list[int]
    """Inputs of the formula, and the last gates of other modules."""


def node_of(literal: int) -> int:
    return literal if literal >= 0 else ~literal


def is_logic(network: Network, name: str) -> bool | None:
    """Whether its parents decide the variable. None if it cannot be part of a formula."""
    distribution = network.distributions[name]
    if network.sizes[name] != 2 or not distribution.has_numbers:
        return None
    if distribution.definition:
        return True
    parents = distribution.parents
    if len(parents) > MOST_PARENTS or any(network.sizes[each] != 2 for each in parents):
        return None
    return bool(parents) and bool(np.count_nonzero(network.table(name)) == 2 ** len(parents))


class Formula:
    def __init__(self, network: Network, names: Collection[str]) -> None:
        """The names include their ancestors."""
        self.gates: dict[int, Gate] = {}
        self.chances: dict[int, Floats] = {}
        """For each input, that it holds and that it does not."""
        self.literals: dict[str, int] = {}
        self._size = 0
        for name in network.order:
            if name in names:
                self.literals[name] = self._variable(network, name)
        used = {parent for name in names for parent in network.parents[name]}
        sinks = [self.literals[n] for n in network.in_declared_order(names) if n not in used]
        self.root = self._gate(0, sinks)
        """Always true. It ties together the variables on which no other depends."""
        self.modules = self._modules()
        """By their last gates, and each after those that it uses."""

    def walk(self, start: int, inside: Collection[int], key: Sequence[float] = ()) -> Iterator[int]:
        """Depth first through the gates `inside`, with each node after its terms.

        Terms are taken as written, or else from the least key up.
        """
        seen, stack = set(), [start]
        while stack:
            if (node := stack.pop()) < 0:
                yield ~node
            elif node not in seen:
                seen.add(node)
                stack.append(~node)
                if node in inside:
                    terms = [*map(node_of, self.gates[node].terms)]
                    stack += reversed(sorted(terms, key=key.__getitem__) if key else terms)

    def truths(self, inputs: dict[int, bool]) -> dict[str, bool]:
        """Every variable's literal, from the inputs."""
        holds = dict(inputs)
        for node in self.walk(self.root, self.gates):
            if node in self.gates:
                needed, terms = self.gates[node]
                holds[node] = sum(holds[node_of(each)] ^ (each < 0) for each in terms) >= needed
        return {name: holds[node_of(each)] ^ (each < 0) for name, each in self.literals.items()}

    def __len__(self) -> int:
        return self._size

    def _gate(self, needed: int, terms: Iterable[int]) -> int:
        self.gates[self._size] = Gate(needed, tuple(terms))
        self._size += 1
        return self._size - 1

    def _input(self, chances: Floats) -> int:
        self.chances[self._size] = chances
        self._size += 1
        return self._size - 1

    def _variable(self, network: Network, name: str) -> int:
        if definition := network.distributions[name].definition:
            condition, state = definition
            return ~self._condition(condition) if state else self._condition(condition)
        table, parents = network.table(name), network.parents[name]
        return self._table(table, parents) if parents else self._input(table)

    def _condition(self, condition: Condition) -> int:
        if isinstance(condition, Is):
            literal = self.literals[condition.variable]
            return ~literal if condition.state else literal
        if isinstance(condition, Not):
            return ~self._condition(condition.term)
        return self._gate(condition.needed, [self._condition(each) for each in condition.terms])

    def _table(self, table: Floats, parents: Sequence[str]) -> int:
        """Lists the rows of whichever state has fewer. An uncertain row has an input of its own."""
        state = int(np.count_nonzero(table[..., 0]) > np.count_nonzero(table[..., 1]))
        rows = []
        for row in np.argwhere(table[..., state]).tolist():
            terms = [self._condition(Is(*each)) for each in zip(parents, row, strict=True)]
            if (chances := table[tuple(row)]).all():
                terms.append(self._input(chances[::-1] if state else chances))
            rows.append(self._gate(len(terms), terms))
        # A constant still names its parents, so that the walk reaches them.
        never = [self.literals[each] for each in parents]
        gate = self._gate(1, rows) if rows else self._gate(len(never) + 1, never)
        return ~gate if state else gate

    def _modules(self) -> dict[int, Module]:
        tops = self._independent()
        tops |= self._bundles(tops)
        inner = self.gates.keys() - tops
        modules = {}
        for top in self.walk(self.root, self.gates):
            if top in tops:
                inner.add(top)
                nodes = list(self.walk(top, inner))
                gates = [each for each in nodes if each in inner]
                modules[top] = Module(gates, [each for each in nodes if each not in inner])
                inner.remove(top)
        return modules

    def _independent(self) -> set[int]:
        """Dutuit and Rauzy's test: all visits below such a gate fall within its own first one."""
        first, last, done = [0] * len(self), [0] * len(self), [0] * len(self)
        stack, clock = [self.root], 0
        while stack:
            node, clock = stack.pop(), clock + 1
            if node < 0:
                done[~node] = last[~node] = clock
                continue
            last[node] = clock
            if not first[node]:
                first[node] = clock
                if node in self.gates:
                    stack += ~node, *map(node_of, self.gates[node].terms)
        tops = set()
        for node, gate in self.gates.items():
            terms = [*map(node_of, gate.terms)]
            earliest, latest = min(first[each] for each in terms), max(last[each] for each in terms)
            if first[node] < earliest and latest < done[node]:
                tops.add(node)
            first[node], last[node] = min(first[node], earliest), max(last[node], latest)
        return tops

    def _bundles(self, tops: set[int]) -> set[int]:
        """Independent terms that always stand together in `or`s, or in `and`s, become a module."""
        uses: dict[int, list[tuple[int, bool]]] = {node: [] for node in (*self.chances, *tops)}
        for node, gate in self.gates.items():
            for term in gate.terms:
                if node_of(term) in uses:
                    uses[node_of(term)].append((node, term < 0))
        together: dict[tuple[tuple[int, bool], ...], list[int]] = {}
        for node, places in uses.items():
            together.setdefault(tuple(places), []).append(node)
        bundles = set()
        for shared, members in together.items():
            gates = [(self.gates[node], is_denied) for node, is_denied in shared]
            is_or = {(gate.needed == 1) ^ is_denied for gate, is_denied in gates}
            is_plain = all(gate.needed in (1, len(gate.terms)) for gate, _ in gates)
            is_once = len(dict(shared)) == len(shared)
            if len(members) < 2 or len(is_or) != 1 or not (is_plain and is_once):
                continue
            if len(shared) == 1 and len(members) == len(gates[0][0].terms):
                continue
            bundles.add(bundle := self._gate(1 if is_or.pop() else len(members), members))
            gone = set(members[1:])
            for (node, is_denied), ((needed, terms), _) in zip(shared, gates, strict=True):
                new = ~bundle if is_denied else bundle
                kept = [each for each in terms if node_of(each) not in gone]
                kept = [new if node_of(each) == members[0] else each for each in kept]
                self.gates[node] = Gate(1 if needed == 1 else len(kept), tuple(kept))
        return bundles
