"""Exact answers from a formula's diagrams.

Modules make a tree. Each tells the one above it how likely it is to hold, and hears back how well
the findings elsewhere fit that. Everything between diagrams is in logarithms.
"""

from collections.abc import Collection, Iterator
from heapq import heappop, heappush
from itertools import count
from math import exp, inf, log, log1p
from typing import NamedTuple

import numpy as np

from abduce.inference.beliefs import Beliefs, Layout, from_logs, shares
from abduce.inference.exact.arithmetic import LOGARITHMS, MAXIMA, Arithmetic, logarithm
from abduce.inference.logic.building import NODE_WORK, Builder, Ends
from abduce.inference.logic.diagrams import Diagram
from abduce.inference.logic.formulas import Formula, node_of
from abduce.model.arrays import Floats
from abduce.model.findings import Findings
from abduce.support.budget import Budget
from abduce.support.errors import ImpossibleEvidence

_SWEEP_WORK, _LEVEL_WORK, _EXPORT_WORK = 40, 2e4, 5e5
"""For each node, for each level, and for each new diagram."""
_SWEEP_BYTES, _KEPT_NODE_BYTES = 40, 160
"""For each node in arrays; and the budget that keeping it takes, which leaves room for OxiDD."""
_LARGEST_SHARE = 0.9


class Sweep(NamedTuple):
    """The way up. Arrays have a line for each node."""

    log_evidence: float
    weights: Floats
    """What the findings on the node itself say."""
    rising: Floats
    """An input's or a module's chances given the findings at or below it."""
    gates: dict[int, list[int]]
    """For some modules, the inner gates that have findings."""


class Solver:
    def __init__(self, formula: Formula, budget: Budget) -> None:
        self.formula, self._budget = formula, budget
        self.builder = Builder(formula, budget)
        self._home = {
            node: top for top, each in formula.modules.items() for node in each.gates[:-1]
        }
        self._priors = np.zeros((len(formula), 2))
        self._priors[list(formula.chances)] = logarithm(np.array([*formula.chances.values()]))
        self._diagrams: dict[tuple[object, ...], Diagram] = {}
        self._sizes: dict[int, int] = {}

    @property
    def bytes(self) -> float:
        """Of the arrays for one sweep."""
        return min(_SWEEP_BYTES * sum(self._sizes.values()), self._budget.memory)

    def release(self) -> None:
        self._diagrams.clear()

    def inner(self, names: Collection[str]) -> set[int]:
        """The gates among them that are no modules, and so need diagrams of their own."""
        return self._home.keys() & {node_of(self.formula.literals[name]) for name in names}

    def work(self, findings: Collection[str], targets: Collection[str]) -> float:
        """Rough where diagrams are still to be made: they are taken to be their module's size."""
        modules, literals = self.formula.modules, self.formula.literals
        is_informed = any(node_of(literals[name]) in self.formula.gates for name in findings)
        work = sum(self._work(top, _SWEEP_WORK) for top in modules)
        for gate in self.inner(targets):
            top = self._home[gate]
            work += _EXPORT_WORK + self._work(gate, 2 * NODE_WORK)
            work += is_informed * self._work(top, NODE_WORK)
        return work

    def _work(self, gate: int, a_node: float) -> float:
        inputs, functions = self.builder.built[self._home.get(gate, gate)]
        if gate not in self._sizes:
            self._sizes[gate] = functions[gate].node_count()
        return a_node * self._sizes[gate] + _LEVEL_WORK * min(len(inputs), self._sizes[gate])

    def log_evidence(self, findings: Findings) -> float:
        return self._up(self._weights(findings), LOGARITHMS).log_evidence

    def beliefs(self, findings: Findings, layout: Layout) -> Beliefs:
        sweep = self._up(self._weights(findings), LOGARITHMS)
        if sweep.log_evidence == -inf:
            raise ImpossibleEvidence
        literals = np.array([self.formula.literals[name] for name in layout], int)
        nodes = np.maximum(literals, ~literals)
        falling = self._down(sweep, LOGARITHMS, set(nodes.tolist()))
        logs = sweep.rising + falling
        gates = sorted(self.inner(layout))
        with self._budget.task("Weighing rules", len(gates)) as advance:
            for gate in gates:
                logs[gate] = self._inner_logs(sweep, gate, falling)
                advance(1)
        chances = shares(from_logs(logs[nodes]))
        flat = np.where(literals[:, None] < 0, chances[:, ::-1], chances).ravel()
        return Beliefs(layout, flat, "decision-diagram", sweep.log_evidence if findings else 0.0)

    def likeliest(self, findings: Findings, k: int) -> Iterator[tuple[dict[str, bool], float]]:
        """Up to k ways to set all the inputs, best first, each with log P(them, findings).

        A set of ways is split on the input in which its best and its runner-up differ, as in
        Yanover and Weiss's best max-marginal first.
        """
        inputs, turn = list(self.formula.chances), count()
        waiting: list[tuple[float, int, Floats, list[int], int]] = []

        def offer(sweep: Sweep, best: list[int]) -> None:
            logs = (sweep.rising + self._down(sweep, MAXIMA, inputs))[inputs]
            logs += sweep.log_evidence - logs.max(axis=1, keepdims=True)
            others = logs[np.arange(len(inputs)), 1 - np.array(best)]
            if others.max() > -inf:
                at = int(others.argmax())
                heappush(waiting, (-others[at], next(turn), sweep.weights, best, at))

        weights = self._weights(findings)
        for left in reversed(range(k)):
            if (sweep := self._up(weights, MAXIMA)).log_evidence == -inf:
                return
            columns = self._traced(sweep)
            yield self.formula.truths({n: not columns[n] for n in inputs}), sweep.log_evidence
            if left:
                offer(sweep, [columns[node] for node in inputs])
            if not (left and waiting):
                return
            _, _, old, best, at = heappop(waiting)
            weights, same = old.copy(), old.copy()
            weights[inputs[at], best[at]] = same[inputs[at], 1 - best[at]] = -inf
            if left > 1:
                offer(self._up(same, MAXIMA), best)

    def _weights(self, findings: Findings) -> Floats:
        weights = np.zeros((len(self.formula), 2))
        for name, finding in findings.items():
            literal, logs = (
                self.formula.literals[name],
                [log(w) if w else -inf for w in finding.weights],
            )
            weights[node_of(literal)] += logs if literal >= 0 else logs[::-1]
        return weights

    def _up(self, weights: Floats, ring: Arithmetic) -> Sweep:
        gates: dict[int, list[int]] = {}
        for node in self._home.keys() & np.flatnonzero(weights.any(axis=1)).tolist():
            gates.setdefault(self._home[node], []).append(node)
        rising = self._priors + weights
        leaves = [*self.formula.chances, *(node for each in gates.values() for node in each)]
        totals = ring.plus.reduce(rising[leaves], axis=1)
        if (total := float(totals.sum())) == -inf:
            return Sweep(-inf, weights, rising, gates)
        rising[leaves] -= totals[:, None]
        sweep = Sweep(-inf, weights, rising, gates)
        for top in self.formula.modules:
            diagram, inputs = self._diagram(top, sweep)
            ends = diagram.forward(rising[inputs], ring) + weights[top]
            if (own := float(ring.plus(*ends))) == -inf:
                return sweep
            rising[top], total = ends - own, total + own
        return sweep._replace(log_evidence=total)

    def _down(self, sweep: Sweep, ring: Arithmetic, nodes: Collection[int]) -> Floats:
        """What the findings above say of these nodes, or for an inner gate of its module."""
        falling, wanted = np.zeros_like(sweep.rising), set(nodes)
        for top, module in self.formula.modules.items():
            if not (wanted.isdisjoint(module.inputs) and wanted.isdisjoint(module.gates)):
                wanted.add(top)
        for top in reversed(self.formula.modules):
            ends = falling[top] + sweep.weights[top]
            if ends[0] != ends[1] or top in sweep.gates:
                diagram, inputs = self._diagram(top, sweep)
                if not wanted.isdisjoint(inputs):
                    logs = sweep.rising[inputs]
                    falling[inputs] = diagram.backward(logs, ends - ends.max(), ring)
        return falling

    def _inner_logs(self, sweep: Sweep, gate: int, falling: Floats) -> Floats:
        """The weight of the findings with an inner gate true, and with it false."""
        top = self._home[gate]
        logs: Floats = sweep.rising[gate].copy()
        if -inf in logs:
            return logs
        ends, gates = falling[top] + sweep.weights[top], {*sweep.gates.get(top, ()), gate}
        kind: Ends = "alike" if ends[0] == ends[1] else _ends_for(ends)

        def weight(gates: Collection[int], rising: Floats) -> float:
            diagram, inputs = self._restricted(top, rising, gates, kind)
            return float(np.logaddexp(*diagram.forward(rising[inputs], LOGARITHMS) + ends))

        rising = sweep.rising.copy()
        for column, state in enumerate(([0, -inf], [-inf, 0])):
            rising[gate] = state
            logs[column] += weight(gates, rising)
            if not column and kind != "alike" and gate not in sweep.gates.get(top, ()):
                # The rest of the whole loses no digits if it is the larger part, as it mostly is.
                whole = weight(sweep.gates.get(top, ()), sweep.rising)
                if (share := exp(logs[0] - whole)) < _LARGEST_SHARE:
                    return np.array([logs[0], whole + log1p(-share)])
        return logs

    def _traced(self, sweep: Sweep) -> dict[int, int]:
        """Each input's column in the likeliest case."""
        columns = {self.formula.root: 0}
        for top in reversed(self.formula.modules):
            diagram, inputs = self._diagram(top, sweep)
            columns.update(
                zip(inputs, diagram.likeliest(sweep.rising[inputs], columns[top]), strict=True)
            )
        return columns

    def _diagram(self, top: int, sweep: Sweep) -> tuple[Diagram, list[int]]:
        gates = sweep.gates.get(top, ())
        return self._restricted(top, sweep.rising, gates, _ends_for(sweep.weights[top]))

    def _restricted(
        self, top: int, rising: Floats, gates: Collection[int], ends: Ends
    ) -> tuple[Diagram, list[int]]:
        """The module's diagram under findings on these inner gates, and the node at each level."""
        self._budget.check()
        weighed = tuple(gate for gate in sorted(gates) if -inf not in rising[gate])
        known = tuple(~g if rising[g, 0] == -inf else g for g in sorted(gates) if g not in weighed)
        inputs, functions = self.builder.built[top]
        # Modules of the same shape, such as every `or` of three, share a diagram.
        key = (top, ends, known, weighed) if gates else (functions[top],)
        kept = self._diagrams
        if (diagram := kept.pop(key, None)) is None:
            diagram = self.builder.diagram(top, ends, known, weighed)
            room = self._budget.memory / _KEPT_NODE_BYTES - diagram.size
            while kept and sum(each.size + 10 * len(each) for each in kept.values()) > room:
                del kept[next(iter(kept))]
        kept[key] = diagram
        return diagram, [*inputs, *weighed]


def _ends_for(logs: Floats) -> Ends:
    return "holds" if logs[1] == -inf else "fails" if logs[0] == -inf else "apart"
