"""Answers many cases together, along the case axis.

A variable's column holds its state codes, a line of weights for each case, or its readings.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from math import log, prod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from abduce.inference.exact.arithmetic import LOGARITHMS, PLAIN, Array, trapping
from abduce.inference.exact.circuits import CaseCircuit
from abduce.inference.exact.planning import CASE
from abduce.inference.exact.queries import (
    PLANNING_WORK,
    Compiler,
    Indicator,
    QueryPlan,
    states_to_cut,
)
from abduce.model.arrays import Bools, Floats, Ints
from abduce.model.cases import as_weights
from abduce.model.findings import Finding, Findings, in_state
from abduce.model.network import Network
from abduce.support.caching import cached_property

if TYPE_CHECKING:
    from abduce.inference.gaussian.components import Mixture

# Separating cases must save both this many times a plan's making, and this share of the work.
_SEPARATION_PLANS = 8
_SEPARATION_SHARE = 1 / 5
_COSTLY_CASE = 8e4
"""Cheaper cases lose more to the extra plans and copies than they gain."""
_CASES_SEARCHED_FOR = 128
_ABSORBED_AT_ONCE = 1024
_LOG_ZERO = -1e300

Place = slice | Ints
"""Which of the cases a chunk holds."""


class Batch(NamedTuple):
    """A line for each case. An impossible case has -inf and zeros."""

    log_evidence: Floats
    beliefs: dict[str, Floats]


class ManyCases:
    def __init__(
        self,
        compiler: Compiler,
        columns: Mapping[str, Array],
        findings: Findings,
        targets: Sequence[str] | None,
    ) -> None:
        """With `targets` None, the cases are planned for gradients."""
        self._compiler, network = compiler, compiler.network
        self._network, self._targets = network, list(dict.fromkeys(targets or ()))
        self._count = count = count_cases(columns)
        network.require_numbers([*columns, *findings, *self._targets])
        known = {
            name: state for name, state in states_to_cut(findings).items() if name not in columns
        }
        given = {}
        for name, finding in findings.items():
            if name not in known:
                values = np.array(finding.weights or finding.reading, float)
                given[name] = np.broadcast_to(values, (count, *values.shape))
        for name, column in columns.items():
            size = network.sizes[name]
            given[name] = given[name] * as_weights(column, size) if name in given else column
        self._offset = np.zeros(count)
        if targets is not None:
            self._offset += _absorb_lowest(network, given, known, targets)

        logs: dict[tuple[str, ...], Floats] = {}
        self._mixtures: dict[str, Mixture] = {}
        if network.reals:
            read = {name: given.pop(name) for name in list(given) if not network.sizes[name]}
            reals = [name for name in self._targets if not network.sizes[name]]
            logs, offset, self._mixtures = compiler.readings.weigh(read, reals, count, known)
            self._offset += offset
        grouped, complete = set().union(*logs), {}
        for name, column in list(given.items()):
            if column.ndim == 1 and column.min() >= 0 and name not in grouped:
                complete[name] = column
            elif column.ndim == 1 and column.max() < 0:
                del given[name]
        self._columns: dict[Indicator, Array] = dict([*given.items(), *logs.items()])
        self._states: dict[str, int | Array] = {**known, **complete}

        asked = [name for name in self._targets if network.sizes[name] and name not in self._states]
        mixed = dict.fromkeys(each.group for each in self._mixtures.values() if each.group)
        # One posterior needs no reverse sweep: its variable is simply not summed out.
        keep = tuple(asked) if len(asked) == 1 and not mixed else ()
        self._wanted: tuple[Indicator, ...] = () if keep else (*asked, *mixed)
        weighted = {*given, *(() if keep else asked)}.difference(complete)
        query = compiler.query(weighted, logs, known, keep, complete)._replace(
            cases=1 << (count - 1).bit_length(), passes=3 if self._wanted or targets is None else 1
        )
        if targets is not None and count > 4 * _CASES_SEARCHED_FOR:
            # The search is paid for by the first plan's work, which it then cuts several times.
            query = query._replace(passes=query.passes / 3)
        self._query = query if targets is None else compiler.without_impossible(query, asked)

    @cached_property
    def plan(self) -> QueryPlan:
        return self._compiler.plan(self._query)

    def gaps_worth_separating(self) -> Bools | None:
        """The cases that lack one column, if the others would be far cheaper without them.

        A variable that every case observes drops out of the plan; one blank cell keeps it in.
        """
        columns, position = self._columns, self._network.position
        gappy = [
            n for n, c in columns.items() if isinstance(n, str) and c.ndim == 1 and c.min() < 0
        ]
        if not gappy:
            return None
        # A long search would be wasted on cases that are then separated.
        passes = self._query.passes * min(1, _CASES_SEARCHED_FOR / self._query.cases)
        plan = self._compiler.plan(self._query._replace(passes=passes))
        overhead = _SEPARATION_PLANS * PLANNING_WORK * len(plan.pieces)
        work = self._count * plan.cost.work
        if work < overhead:
            self.plan = plan  # Nor would a longer search pay.
        if work < overhead or plan.cost.work < _COSTLY_CASE:
            return None
        load: Counter[int] = Counter()
        for step in plan.contraction.steps:
            entries = prod(plan.sizes[index] for index in step.scope)
            load.update(dict.fromkeys(step.scope, entries))
        best, gaps = max(overhead, _SEPARATION_SHARE * work), None
        for name in gappy:
            share = load[position[name]] / load[CASE] * np.mean(columns[name] >= 0)
            if (saving := work * share * (1 - 1 / plan.sizes[position[name]])) > best:
                best, gaps = saving, columns[name] < 0
        return gaps

    def answer(self) -> Batch:
        network, keep, wanted = self._network, self.plan.query.keep, self._wanted
        found: dict[Indicator, Floats] = {}

        def read(circuit: CaseCircuit, place: Place, fresh: Floats) -> None:
            answers = [circuit.kept()] if keep else circuit.posteriors(wanted)
            for indicator, values in zip(keep or wanted, answers, strict=True):
                if indicator not in found:
                    found[indicator] = np.empty((self._count, *values.shape[1:]))
                found[indicator][place] = values

        log_evidence = self._run(wanted, read)
        impossible = np.flatnonzero(log_evidence == -np.inf)
        beliefs = {}
        for name in self._targets:
            if name in self._states:
                states = np.broadcast_to(self._states[name], self._count)
                beliefs[name] = np.eye(network.sizes[name])[states]
            elif mixture := self._mixtures.get(name):
                group = found[mixture.group] if mixture.group else np.ones(self._count)
                beliefs[name] = mixture.moments(group)
            else:
                beliefs[name] = found[name]
            beliefs[name][impossible] = 0
        return Batch(log_evidence, beliefs)

    def gradient(self, counts: Floats | None) -> tuple[Floats, dict[str, Floats]]:
        network, pieces = self._network, self.plan.pieces
        weights = np.ones(self._count) if counts is None else np.asarray(counts, float)
        weights = np.where(self._offset > -np.inf, weights, 0)
        sums: list[Floats] = []

        def read(circuit: CaseCircuit, place: Place, fresh: Floats) -> None:
            gradients = circuit.gradients(weights[place] * fresh)
            sums[:] = map(np.add, sums, gradients) if sums else gradients

        log_evidence = self._run(None, read)
        names = self.plan.query.variables
        totals = {name: np.zeros(network.discrete(name).rows.shape) for name in names}
        for piece, gradient in zip(pieces, sums, strict=True):
            piece.add_gradient(network, gradient, totals[piece.variable])
        return log_evidence, totals

    def _run(
        self,
        wanted: tuple[Indicator, ...] | None,
        read: Callable[[CaseCircuit, Place, Floats], None],
    ) -> Floats:
        """In plain numbers, then in logarithms for the cases that underflowed or came to zero."""
        log_evidence = np.full(self._count, np.nan)
        plan, compiler = self.plan, self._compiler

        def run(circuit: CaseCircuit, place: Place, fresh: Floats) -> Floats:
            logs = circuit.enter({s: c[place] for s, c in self._columns.items()})
            read(circuit, place, fresh)
            return logs

        with compiler.budget.task("Propagating", self._count) as advance:
            for arithmetic in PLAIN, LOGARITHMS:
                pending = np.flatnonzero(np.isnan(log_evidence))
                if not len(pending):
                    break
                chunk = plan.chunk(len(pending), compiler.budget)
                build = partial(CaseCircuit, self._network, plan, arithmetic, chunk, wanted)
                circuit = compiler.circuit(plan, (arithmetic.one, wanted), chunk, build)
                for due in range(0, len(pending), chunk):
                    # The last chunk reaches back to be full; what it repeats is not fresh.
                    start = min(due, len(pending) - chunk)
                    span = slice(start, start + chunk)
                    place = span if len(pending) == self._count else pending[span]
                    fresh = (np.arange(start, start + chunk) >= due).astype(float)
                    try:
                        under = "raise" if arithmetic is PLAIN else "ignore"
                        logs = trapping(partial(run, circuit, place, fresh), under=under)
                        log_evidence[pending[due : start + chunk]] = logs[due - start :]
                        advance(fresh.sum())
                    except FloatingPointError:
                        continue
        log_evidence += self._offset
        return log_evidence


def count_cases(columns: Mapping[str, Array]) -> int:
    return len(next(iter(columns.values()))) if columns else 1


def from_cases(network: Network, cases: Sequence[Findings]) -> tuple[dict[str, Array], Findings]:
    """The columns in which the cases differ, and the findings that they all share."""
    columns: dict[str, Array] = {}
    shared = {}
    for name in network.in_declared_order({name for case in cases for name in case}):
        found = [case.get(name) for case in cases]
        first, size = found[0], network.sizes[name]
        if first and found.count(first) == len(found):
            shared[name] = first
        elif not size:
            columns[name] = np.array([each.reading if each else np.nan for each in found])
        elif all(not each or (each.known is not None and 1 in each.weights) for each in found):
            columns[name] = np.array([each.known if each else -1 for each in found])
        else:
            columns[name] = np.array([each.weights if each else (1.0,) * size for each in found])
    return columns, shared


def case_at(
    network: Network, columns: Mapping[str, Array], shared: Findings, at: int
) -> dict[str, Finding]:
    case = dict(shared)
    for name, column in columns.items():
        variable, value = network.variables[name], column[at]
        if variable.is_real:
            if not np.isnan(value):
                case[name] = Finding(variable, "reading", reading=float(value))
        elif column.ndim == 2 or (name in shared and value >= 0):
            weights = as_weights(column[at : at + 1], len(variable.states))[0]
            line = (weights * shared[name].weights if name in shared else weights).tolist()
            possible = [state for state, weight in enumerate(line) if weight]
            known = possible[0] if len(possible) == 1 else None
            if line.count(1) < len(line):
                case[name] = Finding(variable, "likelihood", tuple(line), known)
        elif value >= 0:
            case[name] = in_state(variable, int(value))
    return case


def each_case(
    network: Network, columns: Mapping[str, Array], shared: Findings, targets: Collection[str]
) -> Iterator[tuple[Findings, float]]:
    """With its absent gates as weights, and the logarithm of what that takes out of P(findings)."""
    for start in range(0, count_cases(columns), _ABSORBED_AT_ONCE):
        some = {name: each[start : start + _ABSORBED_AT_ONCE] for name, each in columns.items()}
        count, spared = count_cases(some), {*shared, *targets}
        offsets = np.zeros(count) + _absorb_lowest(network, some, {}, spared, partly=True)
        for at, offset in enumerate(offsets.tolist()):
            case = case_at(network, some, shared, at)
            for name, each in case.items():
                # Only at full weight is a known state cut out of the plan.
                if each.known is not None and (weight := each.weights[each.known]) != 1:
                    case[name], offset = in_state(each.variable, each.known), offset + log(weight)
            yield case, offset


def _absorb_lowest(
    network: Network,
    columns: dict[str, Array],
    known: Mapping[str, int],
    targets: Collection[str],
    partly: bool = False,
) -> Floats | float:
    """Replaces each gate that is only ever absent or unobserved by weights on its parents.

    With `partly`, any gate is so replaced in the cases in which it is absent.
    Returns the logarithm of the factor that this takes out of each case.
    """
    absent = {}
    for name, column in columns.items():
        if (state := network.distributions[name].lowest_state) is not None and column.ndim == 1:
            lowest = column == state
            if partly or (lowest | (column < 0)).all():
                absent[name] = lowest
    if not absent:
        return 0.0
    above = network.ancestors(p for n in (*columns, *known, *targets) for p in network.parents[n])
    absent = {
        name: each for name, each in absent.items() if name not in above and name not in targets
    }
    offset = np.zeros(count_cases(columns))
    links: dict[tuple[str, int], list[tuple[Bools, float]]] = defaultdict(list)
    logs: dict[str, Floats] = {}

    def add_logs() -> None:
        for name, lowest in absent.items():
            gate = network.gate(name)
            *misses, leak = np.log(gate.draws[:, 0]).tolist()
            offset[lowest] += leak
            for cause, miss in zip(gate.causes, misses, strict=True):
                links[cause].append((lowest, miss))
        for (parent, state), own in links.items():
            cases, terms = map(np.array, zip(*own, strict=True))
            # Its exponential is 0, but unlike -inf it can be multiplied by 0.
            each = np.maximum(terms, _LOG_ZERO) @ cases
            if parent not in logs:
                logs[parent] = np.zeros((len(offset), network.sizes[parent]))
            logs[parent][:, state] = np.where(each > _LOG_ZERO, each, -np.inf)

    trapping(add_logs, divide="ignore")
    if any(((each < -600) & (each > -np.inf)).any() for each in logs.values()):
        return 0.0
    for name, lowest in absent.items():
        if (left := np.where(lowest, -1, columns.pop(name))).max() >= 0:
            columns[name] = left
    for parent, each in logs.items():
        if parent in known:
            offset += each[:, known[parent]]
        else:
            earlier = as_weights(columns[parent], each.shape[1]) if parent in columns else 1
            columns[parent] = np.exp(each) * earlier
    return offset
