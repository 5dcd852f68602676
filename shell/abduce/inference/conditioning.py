"""Cutset conditioning (Li, section 3.1.2): an exact answer for each state of a few variables.

The branches are mixed in proportion to their probability. Where memory is short, the exact
engine conditions on a cutset of its own (`exact/slicing.py`).
"""

from collections.abc import Container, Iterator, Sequence
from heapq import heapify, heappop, heappush
from math import log2, prod
from typing import NamedTuple

import numpy as np

from abduce.inference.beliefs import Beliefs, Layout, log, shares, short_of_certain
from abduce.inference.methods import Method, Price, Scope, Targets, weights_of
from abduce.model.arrays import Floats, Ints
from abduce.model.findings import Findings, in_state
from abduce.model.network import Network
from abduce.support import words
from abduce.support.budget import Cost
from abduce.support.errors import ImpossibleEvidence

_SHARED_WORK = 10_000
"""The part of a plan's work for each variable that a batch of branches pays only once."""
_ANSWERS_AT_ONCE = 2**22
"""Batches are as large as this allows, since each may be planned anew."""

End = tuple[str, bool]
"""One side of a variable: True for the side that its children hang from."""


class Cutset(NamedTuple):
    names: list[str]
    branches: int
    work_a_branch: float
    bytes: float
    cuts_every_loop: bool = False

    @property
    def work(self) -> float:
        return self.branches * self.work_a_branch

    def described(self, network: Network) -> str:
        if not self.names:
            return "no loop to cut" if self.cuts_every_loop else "no cutset is worth its time"
        kind = "loop cutset" if self.cuts_every_loop else "partial cutset"
        branches = words.count(self.branches, "branch", "branches")
        return f"{kind} {words.listing(network.shown(self.names))}: {branches}"


class Conditioning(Method):
    name = "conditioning"

    def price(self, findings: Findings, targets: Targets = None) -> Price:
        cutset = self.cutset(findings, self.scope(findings, targets))
        return Price(cutset.work, cutset.bytes, cutset.described(self.network))

    def beliefs(self, findings: Findings, targets: Targets = None) -> Beliefs:
        scope = self.scope(findings, targets)
        cutset = self.cutset(findings, scope)
        if not cutset.names:
            whole = self.engine.beliefs(findings, targets)
            whole.engine, whole.cutset = self.name, whole.cutset or ()
            return whole
        layout = Layout(self.network, scope.targets)
        log_evidence, flat = -np.inf, np.zeros(layout.size)
        for logs, answers in self._branches(findings, cutset, layout):
            log_evidence, flat = self._mixed(
                layout, np.append(logs, log_evidence), np.vstack([answers, flat])
            )
        if log_evidence == -np.inf:
            raise ImpossibleEvidence
        log_evidence = log_evidence if findings else 0.0
        shown = self.network.shown(cutset.names)
        return Beliefs(layout, flat, self.name, log_evidence, cutset=shown)

    def cutset(self, findings: Findings, scope: Scope) -> Cutset:
        """One that cuts every loop if there is time for it, and else a part of that."""
        discrete = [name for name in scope.names if self.network.sizes[name]]
        known = {name for name, finding in findings.items() if finding.is_hard}
        plain = self._priced(findings, scope, [])
        self.budget.require_memory(Cost(plain.work, plain.bytes))
        # Memory does not call for this cutset, so it is kept to a second or two.
        leisure = 2 * self.budget.aside.work
        names = loop_cutset(self.network, discrete, known)
        if self._count(findings, names) < leisure / (1 + len(discrete)):
            whole = self._priced(findings, scope, names)._replace(cuts_every_loop=True)
            if whole.work <= leisure:
                return whole
        some: list[str] = []
        for name in names:
            if self._count(findings, [*some, name]) * plain.work <= leisure / 10:
                some.append(name)
        return self._priced(findings, scope, some)

    def _count(self, findings: Findings, names: Sequence[str]) -> int:
        return prod(len(self._states(findings, name)) for name in names)

    def _states(self, findings: Findings, name: str) -> Ints:
        return np.flatnonzero(weights_of(self.network, findings, name))

    def _priced(self, findings: Findings, scope: Scope, names: list[str]) -> Cutset:
        supposed = {}  # Each in the state that is dearest to know.
        for name in names:
            states, carried = (
                range(self.network.sizes[name]),
                self.network.discrete(name).carried_states,
            )
            supposed[name] = in_state(self.network.variables[name], max(states, key=carried))
        cost = self.engine.cost({**findings, **supposed}, scope.targets)
        branches = self._count(findings, names)
        shared = min(cost.work, _SHARED_WORK * len(scope.names))
        each = cost.work - shared + shared / min(branches, 100)
        return Cutset(names, branches, each, cost.bytes)

    def _branches(
        self, findings: Findings, cutset: Cutset, layout: Layout
    ) -> Iterator[tuple[Floats, Floats]]:
        """For a batch at a time: each branch's log probability, and its line of beliefs."""
        others = {name: each for name, each in findings.items() if name not in cutset.names}
        asked = [name for name in layout if name not in cutset.names]
        at_once = max(1, _ANSWERS_AT_ONCE // (1 + layout.size + len(cutset.names)))
        with self.budget.task("Conditioning", cutset.branches) as advance:
            for start in range(0, cutset.branches, at_once):
                number = np.arange(start, min(start + at_once, cutset.branches))
                columns, logs = {}, np.zeros(len(number))
                for name in cutset.names:
                    states = self._states(findings, name)
                    number, digit = np.divmod(number, len(states))
                    columns[name] = states[digit]
                    logs += log(weights_of(self.network, findings, name))[columns[name]]
                batch = self.engine.batch(columns, asked, others)
                answers = np.empty((len(logs), layout.size))
                for name, (keys, place) in layout.items():
                    cut = columns.get(name)
                    answers[:, place] = (
                        batch.beliefs[name] if cut is None else cut[:, None] == np.arange(len(keys))
                    )
                yield logs + batch.log_evidence, answers
                advance(len(logs))

    def _mixed(self, layout: Layout, logs: Floats, answers: Floats) -> tuple[float, Floats]:
        total = float(np.logaddexp.reduce(logs))
        if total == -np.inf:
            return total, answers[-1]
        weights = shares(np.exp(logs - total))[:, None]
        flat = (weights * answers).sum(axis=0)
        for name, (_, place) in layout.items():
            if self.network.sizes[name]:
                flat[place] = short_of_certain(shares(flat[place]))
            else:
                means, sds = answers[:, place].T
                spread = sds**2 + (means - flat[place.start]) ** 2
                flat[place.start + 1] = np.sqrt((weights[:, 0] * spread).sum())
        return total, flat


def loop_cutset(network: Network, names: Sequence[str], known: Container[str]) -> list[str]:
    """Variables that, with those known, cut every loop among `names`; the most useful first.

    Knowing a variable cuts the links out of it but not those into it, so each is split in two, and
    only the outer side can be removed (Becker and Geiger). The choice is greedy, then made minimal.
    """
    links: dict[End, list[End]] = {(name, side): [] for name in names for side in (False, True)}
    for name in names:
        for other in (*network.parents[name], name):
            if other not in known:
                links[name, False].append((other, True))
                links[other, True].append((name, False))
    return _minimal(links, _greedy(network, links))


def _greedy(network: Network, links: dict[End, list[End]]) -> list[str]:
    degree = {end: len(others) for end, others in links.items()}

    def remove(waiting: list[End]) -> None:
        """These, and then all that lie on no loop."""
        for end in waiting:
            if degree.pop(end, None) is not None:
                for other in filter(degree.__contains__, links[end]):
                    degree[other] -= 1
                    if degree[other] == 1:
                        waiting.append(other)

    def entry(name: str) -> tuple[float, int, str]:
        return log2(network.sizes[name]) / (degree[name, True] - 1), network.position[name], name

    remove([end for end, count in degree.items() if count <= 1])
    heap = [entry(name) for name, outer in degree if outer]
    heapify(heap)
    chosen = []
    while heap:
        best = heappop(heap)
        if (name := best[2], True) not in degree:
            continue
        if best == entry(name):
            chosen.append(name)
            remove([(name, True)])
        else:
            heappush(heap, entry(name))
    return chosen


def _minimal(links: dict[End, list[End]], chosen: list[str]) -> list[str]:
    """Puts back each chosen variable that closes no loop, by union and find."""
    leader: dict[End, End] = {}

    def find(end: End) -> End:
        while leader[end] != end:
            leader[end] = leader[leader[end]]
            end = leader[end]
        return end

    def restore(end: End) -> bool:
        trees = [find(other) for other in links[end] if other in leader]
        if len(set(trees)) < len(trees):
            return False
        leader.update(dict.fromkeys([*trees, end], end))
        return True

    cut = {(name, True) for name in chosen}
    for end in links:
        if end not in cut:
            restore(end)
    return [name for name in reversed(chosen) if not restore((name, True))][::-1]
