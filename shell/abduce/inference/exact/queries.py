"""From the shape of a query to its plan, and the plans and circuits that are kept for reuse."""

from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from math import ceil, inf, log2, prod
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from abduce.inference.exact import factors, ordering, planning, reduction
from abduce.inference.exact.contraction import Factor
from abduce.inference.exact.ordering import FUSED_ENTRIES
from abduce.inference.exact.planning import CASE, Plan, Scope
from abduce.model.distributions.base import States
from abduce.model.findings import Findings
from abduce.model.network import Network
from abduce.support import limits
from abduce.support.budget import HOPELESS, Budget, Cost, Unaffordable
from abduce.support.caching import cached_property

if TYPE_CHECKING:
    from abduce.inference.gaussian.components import Readings

Indicator = str | tuple[str, ...]
"""Where evidence enters and a posterior comes out: a variable, or the parents of real ones."""
Built = TypeVar("Built")

PLANNING_WORK = 6e4
"""What planning and compiling take for each variable."""

_PLANNED_CASES, _LARGEST_CHUNK, _CHUNK_BYTES = 128, 8192, 2**24
_ORDERS_FOR_MANY = 1 / 6
"""Their share of the search. An order is blind to the case axis, which annealing sees."""
_KEPT_PLANS, _KEPT_CIRCUITS = 32, 8
_WORTH_REDUCING = 10
"""A reduction may gain nothing, so it is for plans that take this many times as long as it does."""


class Query(NamedTuple):
    """All that a plan depends on. That is none of the network's numbers, unless it is reduced."""

    variables: tuple[str, ...]
    """The discrete variables that matter, in declared order."""
    indicators: tuple[Indicator, ...]
    known: tuple[tuple[str, int], ...]
    """Variables that are in one state throughout."""
    complete: tuple[str, ...] = ()
    """Variables whose state is given in every case."""
    keep: tuple[str, ...] = ()
    """The axes of the result."""
    cases: int = 0
    """Roughly how many cases; 0 for no case axis."""
    apart: bool = False
    """Whether each indicator needs a leaf, and so a gradient, of its own."""
    passes: float = 3
    """How many passes the plan should be worth."""
    possible: tuple[tuple[str, States], ...] = ()
    """Variables that are planned with only some of their states, as the rest are impossible."""
    whole_axes: frozenset[str] | None = None
    """If given, a costly plan may be fitted to the numbers, as long as these keep every state."""


class QueryPlan(NamedTuple):
    """The factors of its contraction are the pieces, then the indicators."""

    query: Query
    pieces: list[factors.Piece]
    scopes: list[Scope]
    sizes: dict[int, int]
    possible: dict[int, States]
    contraction: Plan
    fixed_bytes: float
    case_bytes: float
    reduced: list[Factor] | None = None
    """What stands in for each piece, in a plan that holds only for the present numbers."""

    def factor(self, piece: int, network: Network) -> Factor:
        if self.reduced:
            return self.reduced[piece]
        return factors.restricted(self.pieces[piece].factor(network), self.possible)

    @property
    def cost(self) -> Cost:
        """For one case."""
        work = self.contraction.cost.work / self.sizes.get(CASE, 1)
        method = "conditioning" if self.contraction.sliced else ""
        return Cost(work, self.fixed_bytes + self.case_bytes, method)

    def chunk(self, cases: int, budget: Budget) -> int:
        """How many cases to run at once: enough to hide the calls, few enough for the cache."""
        calls = 2e4 * len(self.contraction.steps) / self.cost.work
        best = min(max(_CHUNK_BYTES / self.case_bytes, calls, 4), _LARGEST_CHUNK)
        most = max(1, int(min(best, (budget.memory / 2 - self.fixed_bytes) / self.case_bytes)))
        return ceil(cases / ceil(cases / most))


def states_to_cut(findings: Findings) -> dict[str, int]:
    """The findings that can be cut out of the factors, as they leave one state at full weight."""
    return {
        name: each.known
        for name, each in findings.items()
        if each.known is not None and each.weights[each.known] == 1
    }


def plan_query(network: Network, query: Query, budget: Budget) -> QueryPlan:
    """Affordable or not; refused only if planning itself is hopeless."""
    _refuse_hopeless(network, query, budget.memory)
    together = [scope for scope in _asked_scopes(network, query) if len(scope) > 1]
    parts = factors.decompose(network, query.variables, dict(query.known), together)
    if query.whole_axes is None or len(query.variables) <= len(query.indicators + query.complete):
        return _plan(network, query, parts, budget)
    entries = sum([prod(map(parts.sizes.__getitem__, each.scope)) for each in parts.pieces])
    effort = reduction.FACTOR_WORK * len(parts.pieces) + reduction.ENTRY_WORK * entries
    if 8 * entries > budget.memory:
        return _plan(network, query, parts, budget)
    with suppress(Unaffordable):
        return _plan(network, query, parts, budget, ceiling=_WORTH_REDUCING * effort)

    position = network.position
    possible = {position[name]: states for name, states in query.possible}
    tables = [factors.restricted(each.factor(network), possible) for each in parts.pieces]
    asked = {position[each]: each for each in query.indicators if isinstance(each, str)}
    fixed = {position[name] for name in query.whole_axes}
    tables, left = reduction.reduce(tables, asked, fixed, budget)
    for index, states in left.items():
        possible[index] = tuple(possible[index][s] for s in states) if index in possible else states
    narrowed = tuple((name, possible[index]) for index, name in asked.items() if index in possible)
    return _plan(network, query._replace(possible=narrowed), parts, budget, tables)


def _refuse_hopeless(network: Network, query: Query, memory: float) -> None:
    """If the noisy gates alone are far too large, which a search takes much longer to find.

    They have no zeros to exploit, and their plans take 45 to 220 bytes for each entry of these
    cliques.
    """
    position, known = network.position, dict(query.known)
    gates = [
        each
        for each in map(network.distributions.__getitem__, query.variables)
        if each.lowest_state is not None and each.carried_states(known.get(each.variable)) > 1
    ]
    if len(gates) < log2(memory):  # A table over all of them would fit.
        return
    given = {*known, *query.complete}
    graph = ordering.interaction_graph(
        (hub, position[parent])
        for hub, gate in enumerate(gates, len(position))
        if network.discrete(gate.variable).rows.all()
        for parent in gate.parents
        if parent not in given
    )
    ordering.peel(graph, ())
    least = ordering.greedy(graph, dict.fromkeys(graph, 2), (), 0, HOPELESS).cliques
    if 64 * least > 16 * memory:
        raise Unaffordable(Cost(8 * least, 64 * least), memory)


def _asked_scopes(network: Network, query: Query) -> list[Scope]:
    """Those of the indicators, and last that of the result."""
    at = network.position.__getitem__
    groups = *query.indicators, query.keep
    return [(at(each),) if isinstance(each, str) else tuple(map(at, each)) for each in groups]


def _plan(
    network: Network,
    query: Query,
    parts: factors.Decomposition,
    budget: Budget,
    reduced: list[Factor] | None = None,
    ceiling: float = inf,
) -> QueryPlan:
    position, pieces, sizes = network.position, parts.pieces, dict(parts.sizes)
    *weighted, keep = _asked_scopes(network, query)
    scopes = [each.scope for each in reduced or pieces] + weighted
    possible = {position[name]: states for name, states in query.possible}
    sizes.update((index, len(states)) for index, states in possible.items())
    for scope, values in reduced or ():
        sizes.update(zip(scope, values.shape, strict=True))
    if certain := {index for index, states in possible.items() if len(states) == 1}:
        scopes = [tuple([each for each in scope if each not in certain]) for scope in scopes]
    has_time = budget.work > limits.ASIDE_WORK
    # The hint for chains of gates is as good as a long search would find.
    is_last = has_time and bool(reduced) and not parts.hint

    def search(scopes: list[Scope], keep: Scope, **settings: Any) -> Plan:
        summed = set().union(*scopes).difference(keep) if parts.hint else ()
        hint = parts.hint and [index for index in parts.hint if index in summed]
        return planning.plan(
            scopes, sizes, keep, hint=hint, ceiling=ceiling, is_last_resort=is_last, **settings
        )

    if not query.cases:
        kinds: list[int | None] = [0] * len(pieces)
        kinds += [1 if isinstance(s, str) and not query.apart else None for s in query.indicators]
        replan = partial(search, keep=keep, passes=query.passes, budget=budget)
        plan = replan(scopes, kinds=kinds)
        if has_time and plan.cost.bytes > budget.memory and plan.cost.work < budget.work:
            free = {index for index in sizes if index < len(position)}.difference(keep)
            plan = planning.in_slices(replan, plan.cost, scopes, sizes, free, budget) or plan
        return QueryPlan(query, pieces, scopes, sizes, possible, plan, plan.cost.bytes, 0, reduced)

    sizes[CASE] = cases = min(query.cases, _PLANNED_CASES)
    complete = {position[name] for name in query.complete}
    for at, scope in enumerate(scopes):
        if at >= len(pieces) or not complete.isdisjoint(scope):
            scopes[at] = (*[index for index in scope if index not in complete], CASE)
    roomy = replace(budget, memory=budget.memory * cases)
    passes = query.passes * query.cases / cases
    share = _ORDERS_FOR_MANY if query.cases > cases else 1 / 2
    plan = search(scopes, (*keep, CASE), passes=passes, budget=roomy, for_orders=share)
    nodes = [*(leaf.scope for leaf in plan.leaves), *(tuple(step.scope) for step in plan.steps)]
    fixed = 8.0 * sum(prod(map(sizes.__getitem__, each)) for each in nodes if CASE not in each)
    each_case = (plan.cost.bytes - fixed) / cases
    return QueryPlan(query, pieces, scopes, sizes, possible, plan, fixed, each_case, reduced)


class Compiler:
    """Shapes a network's queries, and keeps the latest plans and circuits within the budget."""

    def __init__(self, network: Network, budget: Budget) -> None:
        self.network, self.budget = network, budget
        self.plans: dict[Query, QueryPlan] = {}
        self._own_plans: dict[Query, QueryPlan | Cost] = {}
        """Reduced plans and refusals, which an engine with other numbers cannot take over."""
        self._circuits: dict[Hashable, tuple[float, Any]] = {}

    @cached_property
    def readings(self) -> "Readings":
        from abduce.inference.gaussian.components import Readings

        return Readings(self.network, self.budget)

    def query(
        self,
        weighted: Collection[str],
        groups: Collection[tuple[str, ...]],
        known: dict[str, int],
        keep: tuple[str, ...] = (),
        complete: Collection[str] = (),
    ) -> Query:
        """With indicators for the `weighted` and the `groups`, and no barren variable."""
        named = chain(weighted, known, keep, complete, *groups)
        variables = tuple(self.network.in_declared_order(self.network.ancestors(named)))
        indicators: tuple[Indicator, ...] = (
            *[name for name in variables if name in weighted],
            *groups,
        )
        given = tuple([name for name in variables if name in complete])
        return Query(variables, indicators, tuple(sorted(known.items())), given, keep)

    def without_impossible(self, query: Query, spared: Collection[str] = ()) -> Query:
        """The query with no impossible states, except in its results and in `spared`."""
        groups = [each for each in query.indicators if not isinstance(each, str)]
        whole = frozenset(chain(spared, query.keep, query.complete, *groups))
        if not self._possible:
            return query._replace(whole_axes=whole)
        spared = whole.union(dict(query.known))
        names = [name for name in query.variables if name in self._possible and name not in spared]
        possible = tuple((name, self._possible[name]) for name in names)
        return query._replace(possible=possible, whole_axes=whole)

    @cached_property
    def _possible(self) -> dict[str, States]:
        """Where all the tables are small enough to be fused, nothing would be gained."""
        network, size_of = self.network, self.network.sizes.__getitem__
        for name, each in network.distributions.items():
            if not each.carried_states(None) and (
                prod(map(size_of, each.parents)) * size_of(name) > FUSED_ENTRIES
            ):
                return factors.possible_states(network)
        return {}

    def plan(self, query: Query) -> QueryPlan:
        # Unless a plan is reduced, it does not matter which axes were to stay whole.
        shape = query._replace(whole_axes=frozenset()) if query.whole_axes else query
        plan = self.plans.pop(shape, None) or self._own_plans.pop(query, None)
        if plan is None:
            try:
                plan = plan_query(self.network, query, self.budget)
            except Unaffordable as refusal:
                plan = refusal.cost
        plans: dict[Query, Any] = self._own_plans
        if isinstance(plan, QueryPlan) and not plan.reduced:
            plans, query = self.plans, shape
        plans[query] = plan
        for oldest in [*plans][:-_KEPT_PLANS]:  # Other threads may share them.
            plans.pop(oldest, None)
        if isinstance(plan, Cost):
            raise Unaffordable(plan, self.budget.memory)
        return plan

    @property
    def held_bytes(self) -> float:
        return sum(size for size, _ in self._circuits.values())

    def release(self) -> None:
        self._circuits.clear()

    def circuit(
        self, plan: QueryPlan, variant: Hashable, cases: int, build: Callable[[], Built]
    ) -> Built:
        """The circuit made earlier, or a new one once there is room. A circuit holds its plan."""
        self.budget.check()
        circuits, key, memory = self._circuits, (id(plan), variant, cases), self.budget.memory
        if (held := circuits.pop(key, None)) is None:
            if (size := plan.fixed_bytes + cases * plan.case_bytes) > memory:
                raise Unaffordable(plan.cost, memory)
            while len(circuits) >= _KEPT_CIRCUITS or size + self.held_bytes > memory:
                del circuits[next(iter(circuits))]
            held = size, build()
        circuits[key] = held
        built: Built = held[1]
        return built
