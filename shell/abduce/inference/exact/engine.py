"""The exact engine's front door. It holds no findings, only plans and their latest results."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from math import inf
from typing import Self

import numpy as np

from abduce.inference.beliefs import MOMENTS, Beliefs, Layout
from abduce.inference.exact import many
from abduce.inference.exact.contraction import Factor
from abduce.inference.exact.gaps import by_gaps
from abduce.inference.exact.many import Batch, ManyCases
from abduce.inference.exact.prediction import Prediction
from abduce.inference.exact.queries import Compiler
from abduce.inference.exact.single import SingleCase
from abduce.inference.logic.choice import Logic
from abduce.model.arrays import Floats, Ints
from abduce.model.cases import Columns
from abduce.model.findings import Finding, Findings
from abduce.model.network import Network
from abduce.support.budget import DEFAULT, Budget, Cost
from abduce.support.errors import ImpossibleEvidence, TooLarge


class ExactEngine:
    """Names are as declared. Work beyond the budget's memory is refused with `TooLarge`."""

    def __init__(self, network: Network, budget: Budget = DEFAULT) -> None:
        self.network, self.budget = network, budget
        self._compiler = Compiler(network, budget)
        self._single = SingleCase(self._compiler)
        self.logic = Logic(network, budget)
        """Decision diagrams, which answer in place of a plan where they cost less."""
        self._never_excluded: dict[tuple[str, tuple[float, ...]], bool] = {}

    def replacing(self, network: Network) -> Self:
        """An engine for the same structure with new numbers, which keeps the plans."""
        engine = type(self)(network, budget=self.budget)
        engine._compiler.plans = self._compiler.plans
        return engine

    def share_plans(self, other: "ExactEngine") -> None:
        """With an engine on the same network and budget, which another thread may be using."""
        self._compiler.plans, self._single.planner = other._compiler.plans, other._single

    @property
    def held_bytes(self) -> float:
        """In the arrays that earlier queries left."""
        return self._compiler.held_bytes

    def release(self) -> None:
        """Frees the arrays that earlier queries left, and keeps their plans."""
        self._compiler.release()
        self.logic.release()

    def is_possible(self, findings: Findings) -> bool:
        """Findings that no state of their parents excludes are possible, with no propagation."""
        self.network.require_numbers(findings)
        if all(map(self.is_never_excluded, findings.values())):
            return True
        return self.log_evidence(findings) > -inf

    def log_evidence(self, findings: Findings) -> float:
        if offer := self.logic.offer(findings, (), self._planned_cost):
            return offer.solver.log_evidence(findings)
        return self._single.log_evidence(findings) if findings else 0.0

    def cost(self, findings: Findings, targets: Iterable[str] | None = None) -> Cost:
        """What `beliefs` would take, without allocating it."""
        wanted = list(self.network.variables if targets is None else targets)
        offer = self.logic.offer(findings, wanted, self._planned_cost)
        return offer.cost if offer else self._planned_cost(findings, wanted)

    def _planned_cost(self, findings: Findings, wanted: Collection[str]) -> Cost:
        if self._single.whole_pays(wanted):
            cost = self._single.cost(findings, wanted, whole=True)
            return cost._replace(work=3 * cost.work)
        return Prediction(self._single, findings, wanted).cost()

    def beliefs(self, findings: Findings, targets: Iterable[str] | None = None) -> Beliefs:
        """The posteriors of the targets, or of all variables."""
        network, single = self.network, self._single
        names = None if targets is None else network.in_declared_order(set(targets))
        layout = single.layout if names is None else Layout(network, names)
        if offer := self.logic.offer(findings, layout, self._planned_cost):
            return offer.solver.beliefs(findings, layout)
        if single.whole_pays(layout):
            return single.beliefs(findings, layout, whole=True)
        return Prediction(single, findings, layout).beliefs(layout, self.batch)

    def joint(self, findings: Findings, names: Sequence[str]) -> Floats:
        """The joint posterior of some discrete variables, with an axis for each."""
        for name in names:
            self.network.discrete(name)
        return self._single.joint(findings, names)

    def leave_one_out(self, findings: Findings) -> dict[str, float]:
        """For each finding, log P(all the others): one sweep, whatever their number."""
        if self.logic.offer(findings, (), self._planned_cost, cases=len(findings)):
            rests = {name: {n: findings[n] for n in findings if n != name} for name in findings}
            return {name: self.log_evidence(rest) for name, rest in rests.items()}
        # Readings are not weights, and an absent gate is far cheaper while it stays absent.
        by_cases = [
            name
            for name, finding in findings.items()
            if finding.kind == "reading"
            or (
                self.network.distributions[name].carried_states(finding.known) == 1
                and self._single.whole is None
            )
        ]
        logs = self._single.leave_one_out(findings, [n for n in findings if n not in by_cases])
        cases = [{n: each for n, each in findings.items() if n != name} for name in by_cases]
        logs.update(zip(by_cases, self.what_if(cases).log_evidence.tolist(), strict=True))
        return {name: logs[name] for name in findings}

    def sum_out(self, findings: Findings, names: Sequence[str]) -> list[Factor]:
        """Factors in logarithms that add up to log P(names, findings). Indices are positions.

        Helpers that the names and findings determine are left in, as maximising sums them too.
        """
        return self._single.sum_out(findings, names)

    def what_if(self, cases: Sequence[Findings], targets: Sequence[str] = ()) -> Batch:
        """Several sets of findings at once."""
        if not cases:
            return self._empty(0, targets)
        columns, shared = many.from_cases(self.network, cases)
        batch = self.batch(columns, targets, shared)
        if columns:
            return batch
        beliefs = {name: each.repeat(len(cases), 0) for name, each in batch.beliefs.items()}
        return Batch(batch.log_evidence.repeat(len(cases)), beliefs)

    def batch(
        self, columns: Columns, targets: Sequence[str] = (), findings: Findings | None = None
    ) -> Batch:
        """A case for each line of the columns, each with the `findings` too.

        A column holds state codes (-1 for missing), a line of weights for each case, or a real
        variable's readings (NaN for missing). A real target's line is its mean and deviation.
        """
        arrays = {name: np.asarray(column) for name, column in columns.items()}
        findings = findings or {}
        if not (count := many.count_cases(arrays)):
            return self._empty(0, targets)
        if (
            self.network.reals
            and len(parts := self._compiler.readings.parts(arrays, count, findings, targets)) > 1
        ):
            return self._in_parts(arrays, findings, targets, parts)
        if self.logic.offer(findings, targets, self._planned_cost, arrays, count):
            return self._one_by_one(arrays, findings, targets)
        with suppress(TooLarge):
            if not findings and (batch := by_gaps(self.network, arrays, targets, self.budget)):
                return batch
            cases = ManyCases(self._compiler, arrays, findings, targets)
            if (gaps := cases.gaps_worth_separating()) is None:
                return cases.answer()
            halves = np.flatnonzero(~gaps), np.flatnonzero(gaps)
            return self._in_parts(arrays, findings, targets, halves)
        # A plan for each case can exploit what that case alone observes.
        return self._one_by_one(arrays, findings, targets)

    def gradient(
        self, columns: Columns, counts: Floats | None = None, findings: Findings | None = None
    ) -> tuple[Floats, dict[str, Floats]]:
        """Each case's log P, and the derivative of sum(counts * log P) by each variable's numbers.

        Those are a table's `rows` or a gate's `draws`, taken as free numbers. Impossible cases,
        and variables with nothing observed at or below them, are left out.
        """
        arrays = {name: np.asarray(column) for name, column in columns.items()}
        if not many.count_cases(arrays):
            return np.empty(0), {}
        return ManyCases(self._compiler, arrays, findings or {}, None).gradient(counts)

    def _in_parts(
        self, columns: Columns, findings: Findings, targets: Sequence[str], parts: Iterable[Ints]
    ) -> Batch:
        batch = self._empty(many.count_cases(columns), targets)
        for rows in parts:
            part = self.batch({n: column[rows] for n, column in columns.items()}, targets, findings)
            batch.log_evidence[rows] = part.log_evidence
            for name, lines in part.beliefs.items():
                batch.beliefs[name][rows] = lines
        return batch

    def _one_by_one(self, columns: Columns, findings: Findings, targets: Sequence[str]) -> Batch:
        count = many.count_cases(columns)
        batch = self._empty(count, targets)
        with self.budget.task("Propagating", count) as advance:
            cases = many.each_case(self.network, columns, findings, targets)
            for at, (case, offset) in enumerate(cases):
                try:
                    beliefs = self.beliefs(case, targets)
                except ImpossibleEvidence:
                    continue
                finally:
                    advance(1)
                batch.log_evidence[at] = (beliefs.log_evidence or 0) + offset
                for name, lines in batch.beliefs.items():
                    lines[at] = beliefs.array(name) * (offset > -inf)
        return batch

    def _empty(self, count: int, targets: Sequence[str]) -> Batch:
        widths = {name: self.network.sizes[name] or len(MOMENTS) for name in targets}
        return Batch(np.full(count, -inf), {n: np.zeros((count, w)) for n, w in widths.items()})

    def is_never_excluded(self, finding: Finding) -> bool:
        """Whatever its parents are. Findings are possible together if this holds for them all."""
        key = finding.name, finding.weights
        if key not in self._never_excluded:
            distribution = self.network.distributions[finding.name]
            self._never_excluded[key] = distribution.always_allows(finding.weights)
        return self._never_excluded[key]
