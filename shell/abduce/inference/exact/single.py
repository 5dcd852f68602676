"""Answers one case, on the plan of the whole network or on one pruned to the query."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from math import exp, inf
from operator import call
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from abduce.inference.beliefs import Beliefs, Layout
from abduce.inference.exact import factors
from abduce.inference.exact.arithmetic import LOGARITHMS, PLAIN, Arithmetic, logarithm, trapping
from abduce.inference.exact.circuits import SMALLEST_PLAIN, Circuit, Weights
from abduce.inference.exact.contraction import Factor, prepare
from abduce.inference.exact.queries import (
    PLANNING_WORK,
    Compiler,
    Indicator,
    Query,
    QueryPlan,
    plan_query,
    states_to_cut,
)
from abduce.model.arrays import Floats
from abduce.model.findings import Findings
from abduce.support.budget import Cost, Unaffordable
from abduce.support.caching import cached_property
from abduce.support.errors import ImpossibleEvidence

if TYPE_CHECKING:
    from abduce.inference.gaussian.components import Mixture

_CONSULTATION_PASSES = 30
_SMALL_NETWORK = 64
_CHAINED_WORK, _CHAINED_LOOPS = 1e7, 6000
_TINY_WEIGHT = 1e-30
_underflow_raises = np.errstate(under="raise")(call)
"""Ready-made, since `trapping` would add a tenth to a small network's answer."""

Answer = TypeVar("Answer")


class Evidence(NamedTuple):
    """A case, ready to be entered into a circuit."""

    query: Query | None
    """None for the plan of the whole network."""
    weights: Weights
    offset: float
    """The logarithm of what was taken out of the readings' weights."""
    mixtures: "dict[str, Mixture]"


class SingleCase:
    def __init__(self, compiler: Compiler) -> None:
        self._compiler, self.network, self.budget = compiler, compiler.network, compiler.budget
        self._pruned_variables = 0
        self._swept_whole = False
        self.planner: SingleCase | None = None
        """Another on the same network, whose plan of the whole serves this one too."""

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.network, tuple(self.network.variables))

    @cached_property
    def whole(self) -> QueryPlan | None:
        """The plan that serves any findings, unless plans for given findings would be better.

        With gates they soon are, since a gate drops out unless it is observed to be present.
        """
        if self.planner:
            return self.planner.whole
        network, compiler = self.network, self._compiler
        chains = [
            each.parents for each in network.distributions.values() if each.carried_states(None)
        ]
        loops = sum(map(len, chains)) - len(chains) - len(set().union(*chains))
        if network.unnumbered or loops > _CHAINED_LOOPS:
            return None
        # After many repairs, most copies bear on no finding, and only tangle the plan.
        if 3 * len(network.present) < len(network.variables):
            return None
        if network.reals and not compiler.readings.fit_one_plan:
            return None
        variables = tuple(name for name, size in network.sizes.items() if size)
        groups = compiler.readings.groups if network.reals else ()
        query = Query(variables, (*variables, *groups), (), passes=_CONSULTATION_PASSES)
        try:
            # It gets no time for slices, since a plan for the findings would do better.
            budget = replace(compiler.budget, work=0)
            plan = plan_query(network, compiler.without_impossible(query), budget)
            compiler.budget.require_memory(plan.cost)
        except Unaffordable:
            return None
        too_slow = chains and plan.cost.work > _CHAINED_WORK + PLANNING_WORK * len(variables)
        return None if too_slow else plan

    def whole_pays(self, targets: Collection[str]) -> bool:
        """For most of the variables, yes; for a few, once pruned plans have cost as much."""
        size = len(self.network.variables)
        if 2 * len(targets) >= size:
            return self.whole is not None
        if size > _SMALL_NETWORK and self._pruned_variables < size and "whole" not in vars(self):
            return False
        return self.whole is not None and 3 * self.whole.cost.work < 2e6 + PLANNING_WORK * size

    def cost(self, findings: Findings, targets: Collection[str], whole: bool = False) -> Cost:
        try:
            return self._plan(self._evidence(findings, targets, whole)).cost
        except Unaffordable as refusal:
            return refusal.cost

    def log_evidence(self, findings: Findings) -> float:
        evidence = self._evidence(findings, (), self._swept_whole or self.whole_pays(()))
        try:
            return self._run(evidence, lambda circuit: circuit.log_evidence) + evidence.offset
        except ImpossibleEvidence:
            return -inf

    def beliefs(self, findings: Findings, layout: Layout, whole: bool = False) -> Beliefs:
        self._swept_whole = whole
        network, evidence = self.network, self._evidence(findings, layout, whole)

        def read(circuit: Circuit) -> Beliefs:
            flat = circuit.posteriors()
            if evidence.mixtures or not whole or len(layout) < len(network.sizes):
                places = circuit.layout
                found = {name: flat[places[name][1]] for name in layout if name in places}
                for name, mixture in evidence.mixtures.items():
                    found[name] = mixture.moments(circuit.group_posterior(mixture.group)[None])[0]
                parts = [found[n] if n in found else findings[n].weights for n in layout]
                flat = np.concatenate([np.empty(0), *parts])
            log_evidence = circuit.log_evidence + evidence.offset if findings else 0.0
            if sliced := circuit.plan.contraction.sliced:
                cutset = network.shown(map(list(network.variables).__getitem__, sliced))
                return Beliefs(layout, flat, "conditioning", log_evidence, cutset=cutset)
            method = "gaussian" if network.reals else "junction-tree"
            return Beliefs(layout, flat, method, log_evidence)

        if whole or network.reals or not _has_tiny(findings):
            return self._run(evidence, read)
        # Their products are bound to underflow, which is harmless if no answer is that small.
        with suppress(FloatingPointError):
            lossy = trapping(partial(self._run_in, PLAIN, evidence, read, "lossy"), under="ignore")
            if lossy.flat.min(initial=1) * exp(lossy.log_evidence or 0) > SMALLEST_PLAIN:
                return lossy
        return self._run_in(LOGARITHMS, evidence, read)

    def joint(self, findings: Findings, names: Sequence[str]) -> Floats:
        return self._run(self._evidence(findings, keep=tuple(names)), Circuit.kept)

    def leave_one_out(self, findings: Findings, names: Sequence[str]) -> dict[str, float]:
        evidence = self._evidence(findings, apart=names)
        logs = self._run(evidence, lambda circuit: circuit.log_evidence_without(names))
        return {name: each + evidence.offset for name, each in logs.items()}

    def sum_out(self, findings: Findings, names: Sequence[str]) -> list[Factor]:
        network, position = self.network, self.network.position
        query, weights, offset, _ = self._evidence(findings, keep=tuple(names))
        assert query
        logs = [
            Factor((position[each],), logarithm(np.array(values)))
            if isinstance(each, str)
            else Factor(tuple(position[name] for name in each), np.asarray(values))
            for each, values in weights.items()
        ]
        together, keep = [each.scope for each in logs], {position[name] for name in names}
        pieces, _, hint = factors.decompose(network, query.variables, dict(query.known), together)
        logs += [Factor(each.scope, logarithm(each.factor(network).values)) for each in pieces]
        given = {*names, *dict(query.known)}
        settled = {name for name in query.variables if given.issuperset(network.parents[name])}
        keep.update(
            index for each in pieces if each.variable in settled for index in each.determined
        )
        left = [Factor((), np.array(offset))]
        for members in factors.connected([each.scope for each in logs], keep):
            group = [logs[at] for at in members]
            indices = {index for factor in group for index in factor.scope}
            if not indices <= keep:
                scope = tuple(sorted(indices & keep))
                order = hint and [index for index in hint if index in indices and index not in keep]
                summed = prepare(group, scope, LOGARITHMS, hint=order, budget=self.budget)
                group = [Factor(scope, summed.forward())]
            left += group
        return left

    def _evidence(
        self,
        findings: Findings,
        targets: Collection[str] = (),
        whole: bool = False,
        keep: tuple[str, ...] = (),
        apart: Collection[str] = (),
    ) -> Evidence:
        network, compiler = self.network, self._compiler
        known: dict[str, int] = {}
        if not whole:
            network.require_numbers([*findings, *targets, *keep])
            known = states_to_cut(findings)
            for name in (*keep, *apart):
                known.pop(name, None)
        weights: dict[Indicator, tuple[float, ...] | Floats] = {
            name: each.weights
            for name, each in findings.items()
            if each.weights and name not in known
        }
        logs: dict[tuple[str, ...], Floats] = {}
        mixtures: dict[str, Mixture] = {}
        offset = 0.0
        if network.reals:
            read = {
                name: each.reading or 0.0 for name, each in findings.items() if not each.weights
            }
            reals = [name for name in targets if not network.sizes[name]]
            logs, offsets, mixtures = compiler.readings.weigh_one(read, reals, whole, known)
            weights.update({group: values[0] for group, values in logs.items()})
            offset = float(offsets[0])
        if whole:
            return Evidence(None, weights, offset, mixtures)
        weighted = {name for name in (*findings, *targets) if network.sizes[name]}.difference(known)
        query = compiler.query(weighted, logs, known, keep)._replace(apart=bool(apart))
        self._pruned_variables += len(query.variables)
        return Evidence(compiler.without_impossible(query), weights, offset, mixtures)

    def _plan(self, evidence: Evidence) -> QueryPlan:
        plan = self._compiler.plan(evidence.query) if evidence.query else self.whole
        assert plan
        return plan

    def _run(self, evidence: Evidence, read: Callable[[Circuit], Answer]) -> Answer:
        """In plain numbers; or again in logarithms, should anything underflow."""
        try:
            return copy_context().run(_underflow_raises, self._run_in, PLAIN, evidence, read)
        except FloatingPointError:
            pass
        return self._run_in(LOGARITHMS, evidence, read)

    def _run_in(
        self,
        arithmetic: Arithmetic,
        evidence: Evidence,
        read: Callable[[Circuit], Answer],
        variant: str = "",
    ) -> Answer:
        plan = self._plan(evidence)
        build = partial(Circuit, self.network, plan, arithmetic, self.budget)
        circuit = self._compiler.circuit(plan, (arithmetic.one, variant), 1, build)
        circuit.enter(evidence.weights)
        if circuit.log_evidence + evidence.offset == -inf:
            raise ImpossibleEvidence
        return read(circuit)


def _has_tiny(findings: Findings) -> bool:
    return any(0 < weight < _TINY_WEIGHT for each in findings.values() for weight in each.weights)
