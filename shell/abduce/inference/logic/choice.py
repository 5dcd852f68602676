"""Whether decision diagrams should answer a question in place of a contraction plan."""

from collections.abc import Callable, Collection, Sequence
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from abduce.inference.logic.formulas import Formula, is_logic
from abduce.model.findings import Findings
from abduce.model.network import Network
from abduce.support.budget import Budget, Cost
from abduce.support.caching import cached_property

if TYPE_CHECKING:
    from abduce.inference.logic.solver import Solver

FEW_VARIABLES = 64
"""So few are planned in less time than OxiDD takes to start."""
_LOGIC_SHARE = 0.8
"""Of the variables with parents. Each of the others adds inputs that tangle the diagrams."""
_QUICK_WORK = 1e8
"""A way that takes less is taken without pricing the other, which would take as long."""
_PATIENCE = 10
"""An answer that would take so many budgets of work is left to the planner to refuse."""


class Offer(NamedTuple):
    solver: "Solver"
    cost: Cost


class Logic:
    """Keeps the diagrams of the latest question, which serve any other about those variables."""

    def __init__(self, network: Network, budget: Budget) -> None:
        self._network, self._budget = network, budget
        self._solver: Solver | None = None
        self._priced: tuple[set[str], float] = set(), inf
        self._kinds: dict[str, bool | None] = {}

    def release(self) -> None:
        if self._solver:
            self._solver.release()

    def offer(
        self,
        findings: Findings,
        targets: Collection[str],
        planned: Callable[[Findings, Collection[str]], Cost],
        varied: Collection[str] = (),
        cases: int = 1,
    ) -> Offer | None:
        """The diagrams and their cost, if they cost less than what is `planned` for each case.

        The cases differ in their findings on the `varied`. The work of building is not known
        beforehand, so it gets a brief trial, and then as much as the plan would take.
        """
        if not self.applies:
            return None
        names = self._network.ancestors([*findings, *targets, *varied])
        if not self._suits(names):
            return None
        budget = self._budget

        def rival() -> float:
            """Priced once for these variables, as a hopeless plan is slow to search for."""
            if self._priced[0] != names:
                cost = planned(findings, [*targets, *varied])
                self._priced = names, cost.work if cost.bytes <= budget.memory else inf
            return cases * self._priced[1]

        if len(names) <= FEW_VARIABLES and rival() < _QUICK_WORK:
            return None
        solver = self._compiled(names)
        build = solver.builder.build
        if not (build(budget.brief.work) or build(min(rival(), budget.work))):
            return None
        work = cases * solver.work([*findings, *varied], targets)
        if varied:
            work += solver.work([*findings, *varied], varied)
        is_one_sweep = cases == 1 and not solver.inner(targets)
        if is_one_sweep or work < _QUICK_WORK or work < rival():
            is_endless = work / cases > _PATIENCE * budget.work
            return (
                None if is_endless else Offer(solver, Cost(work, solver.bytes, "decision-diagram"))
            )
        return None

    def at_hand(self, findings: Findings, names: Sequence[str]) -> Sequence[str]:
        """For an aside: the names, less those that need diagrams of their own, if that is slow."""
        solver = self._solver
        if not solver or solver.builder.is_unfinished:
            return names
        inside = solver.formula.literals.keys()
        if solver.work(inside & findings, inside & names) <= self._budget.aside.work:
            return names
        return [name for name in names if name not in inside or not solver.inner([name])]

    def likeliest(
        self, findings: Findings, names: Sequence[str], k: int
    ) -> list[tuple[dict[str, int], float]] | None:
        """As many as k combinations with log P(them, findings); None unless all is then settled."""
        if not self.applies:
            return None
        network, scope = self._network, self._network.ancestors([*findings, *names])
        given = {*names, *(name for name, each in findings.items() if each.is_hard)}
        if len(scope) <= FEW_VARIABLES or not self._suits(scope):
            return None
        for name in scope:
            is_input = not network.parents[name]
            if not (
                self._kinds[name] or (is_input and (name in given or 0 in network.table(name)))
            ):
                return None
        if self._solver and self._solver.formula.literals.keys() != scope:
            self._solver = None
        if not (solver := self._compiled(scope)).builder.build(self._budget.work):
            return None
        found = solver.likeliest(findings, k)
        return [({name: int(not holds[name]) for name in names}, log) for holds, log in found]

    @cached_property
    def applies(self) -> bool:
        """A quick test, which spares most networks the full one."""
        network = self._network
        if any(each.definition for each in network.distributions.values()):
            return True
        is_binary = set(network.sizes.values()) == {2}
        return is_binary and 2 ** len(network.sizes) > _QUICK_WORK and self._suits(network.sizes)

    def _suits(self, names: Collection[str]) -> bool:
        effects, noisy = [*filter(self._network.parents.__getitem__, names)], 0
        for kind in map(self._kind, effects):
            noisy += not kind
            # To go on would write out every gate of a large noisy network.
            if kind is None or len(effects) - noisy < _LOGIC_SHARE * len(effects):
                return False
        return bool(effects) and None not in map(self._kind, names)

    def _kind(self, name: str) -> bool | None:
        if name not in self._kinds:
            self._kinds[name] = is_logic(self._network, name)
        return self._kinds[name]

    def _compiled(self, names: set[str]) -> "Solver":
        from abduce.inference.logic.solver import Solver

        solver = self._solver
        if not (solver and names <= solver.formula.literals.keys()) or (
            solver.builder.is_unfinished and len(names) < len(solver.formula.literals)
        ):
            self._solver = solver = None  # Its memory is freed first.
            self._solver = solver = Solver(Formula(self._network, names), self._budget)
        return solver
