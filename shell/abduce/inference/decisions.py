"""The best policies of an influence diagram, by backward induction on the exact engine's factors.

Nothing is forgotten, but a policy looks only at what bears on the utilities that its decision can
still affect. Once it is chosen, those utilities give way to one value function of what it looks at.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from math import log, prod
from typing import NamedTuple

import numpy as np

from abduce.inference.exact import factors
from abduce.inference.exact.arithmetic import LOGARITHMS, logarithm, plain_values
from abduce.inference.exact.contraction import Factor, prepare
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.exact.planning import Scope
from abduce.inference.exact.queries import states_to_cut
from abduce.model import graph
from abduce.model.arrays import Floats, Ints, ratio, sum_product
from abduce.model.distributions import Table
from abduce.model.distributions.decision import Decision, Utility
from abduce.model.findings import Findings, is_settled
from abduce.model.network import Network
from abduce.support import words
from abduce.support.budget import Budget, Cost
from abduce.support.errors import AbduceError, TooLarge

MOST_ORDERS = 720
"""Of decisions that the links leave in no order. Each is solved, to see whether it matters."""
MOST_ENTRIES = 2**23
"""A policy's situations times its options. Several arrays of that size are alive at once."""
TIE = 1e-12
"""Utilities whose difference is this share of their size differ only by rounding."""
_UNPLANNED_ENTRIES = 2**13
"""A product this small is done sooner than it is planned."""
_SAFE_LOGARITHM = -650.0
_STEP_WORK = 8e4

Order = tuple[str, ...]


class Policy(NamedTuple):
    parents: tuple[str, ...]
    """What the decision looks at, the latest first."""
    choices: Ints
    """The best option for each combination of their states; the first among equals."""


class Strategy(NamedTuple):
    utility: float
    """The greatest expected utility, given the findings."""
    policies: Mapping[str, Policy]
    """Of the open decisions, in the order in which they are taken."""
    options: Floats | None
    """The expected utility of each option of the first, if it looks at nothing. -inf rules out."""
    work: float


class Problem:
    """The open decisions of a case. Findings are known before all of them.

    `base` says what each decision knows, and `network` is the same after any interventions.
    """

    def __init__(self, base: Network, network: Network, findings: Findings, budget: Budget) -> None:
        self.base, self.findings, self.budget = base, findings, budget
        taken: dict[str, str] = {}
        for name in filter(findings.__contains__, network.decisions):
            if findings[name].kind == "likelihood":
                message = f"{name} is a decision, so there is no uncertain report of it"
                raise AbduceError("open-decision", message, "take an option, or rule one out")
            if state := findings[name].state:
                taken[name] = state
        self.network = network = network.intervened(taken) if taken else network
        self.open = [name for name in network.order if name in network.decisions]
        self.scale = float(sum(np.abs(each.values).max() for each in network.utilities.values()))
        """The size of the utilities, against which rounding is judged."""
        self.effects = network.descendants(self.open)
        """The open decisions, and all that comes after any of them."""
        for name in findings:
            if name in self.effects and name not in self.open:
                first = next(each for each in self.open if each in network.ancestors([name]))
                options = words.listing(network.variables[first].states, "or")
                raise AbduceError(
                    "open-decision",
                    f"{name} depends on the decision {first}, so it cannot have a finding while"
                    " that is open",
                    f"`decide` advises on it, and `{first} = OPTION` takes it: {options}",
                )

    def earlier(self, decision: str) -> set[str]:
        """The decisions that the links put before this one, and itself."""
        return self.base.ancestors([decision]).intersection(self.base.decisions)

    def sees(self, decision: str) -> set[str]:
        """The chance variables that are not known yet, but will be when it is taken."""
        return {
            name
            for each in self.earlier(decision)
            for name in self.base.parents[each]
            if name not in self.base.decisions
            and not self.network.distributions[name].is_intervention
            and not is_settled(self.findings, name)
        }

    def solve(self, foreseen: Collection[str] = ()) -> Strategy:
        """`foreseen` are further variables to be seen before the next decision."""
        if not self.network.utilities:
            remedy = "say what each outcome is worth: utility Gain given Choice { yes: 5; no: 0 }"
            raise AbduceError("no-utility", "there is no utility, so nothing to maximise", remedy)
        sees = {name: self.sees(name).union(foreseen) for name in self.open}
        induction = _Induction(self, set().union(*sees.values()))
        first, *others = self._orders(sees)
        best = induction.solve(first, sees)
        for order in others:
            utility = induction.solve(order, sees).utility
            if abs(utility - best.utility) > TIE * self.scale:
                a, b = _swapped(first, order, sees)
                message = f"it matters: the expected utility is {best.utility:.6g} with {a} first,"
                raise _unordered(a, b, f"{message} and {utility:.6g} with {b} first")
        return best._replace(work=induction.work)

    def following(self, policies: Mapping[str, Policy]) -> Network:
        """The network in which these decisions keep to their policies."""
        sizes = self.network.sizes
        return self.network.replacing(
            Table(name, parents, rows=np.eye(sizes[name]), row_of=choices, is_decision=True)
            for name, (parents, choices) in policies.items()
        )

    def _orders(self, sees: Mapping[str, set[str]]) -> list[Order]:
        """One that the links allow, and then the others in which some decision knows more."""
        before = {name: self.earlier(name).intersection(self.open) - {name} for name in self.open}
        first = tuple(sorted(self.open, key=lambda name: (len(sees[name]), len(before[name]))))
        if all(len(before[name]) == at for at, name in enumerate(first)):
            return [first]
        # What is seen in one part of a network is of no use in another.
        parts = [
            tuple(filter(group.__contains__, first))
            for group in graph.components(self.base.diagram.parents)
        ]
        first = tuple(name for part in parts for name in part)
        orders = [first]
        for part in filter(None, parts):
            start = first.index(part[0])
            for order in _distinct_orders(part, before, sees):
                if order != part:
                    orders.append((*first[:start], *order, *first[start + len(part) :]))
                if len(orders) > MOST_ORDERS:
                    reason = f"there are over {MOST_ORDERS} orders to compare"
                    raise _unordered(*_swapped(first, orders[-1], sees), reason)
        return orders


def _distinct_orders(
    left: Order,
    before: Mapping[str, set[str]],
    sees: Mapping[str, set[str]],
    seen: frozenset[str] = frozenset(),
    passed: Order = (),
) -> Iterator[Order]:
    """Decisions with nothing seen between them are as one, so their order makes no difference."""
    if all(sees[name] <= seen for name in left):
        yield left
        return
    for at, name in enumerate(left):
        now = seen | sees[name]
        if before[name].isdisjoint(left) and not (name in passed and now == seen):
            alike = tuple(each for each in left[:at] if seen | sees[each] == now)
            rest = (*left[:at], *left[at + 1 :])
            yield from ((name, *o) for o in _distinct_orders(rest, before, sees, now, alike))


def _swapped(first: Order, other: Order, sees: Mapping[str, set[str]]) -> tuple[str, str]:
    pairs = [(a, b) for a, b in combinations(first, 2) if other.index(a) > other.index(b)]
    return max(pairs, key=lambda pair: sees[pair[0]] != sees[pair[1]])


def _unordered(a: str, b: str, reason: str) -> AbduceError:
    return AbduceError(
        "unordered-decisions",
        f"the decisions {a} and {b} are in no order, and {reason}",
        f"let the later one know the earlier, as in `decision {b} knowing {a}`",
    )


class _Induction:
    """Indices are the variables' positions. The scope of a utility is in time order, latest first.

    What is still unseen at a decision is then on the leading axes, and the decision comes next.
    """

    def __init__(self, problem: Problem, seen: Collection[str]) -> None:
        self.problem, self.budget, self.work = problem, problem.budget, 0.0
        network, findings = problem.network, problem.findings
        self.names, position = list(network.variables), network.position
        self.network = network = network.replacing(
            Table.of(name, (), np.full(size := network.sizes[name], 1 / size))
            for name in problem.open
        )
        outcomes = {name for each in network.utilities.values() for name in each.parents}
        wanted = network.ancestors([*outcomes, *seen, *findings, *problem.open])
        network.require_numbers(wanted)
        known = states_to_cut(findings)
        discrete = [name for name in network.order if name in wanted and network.sizes[name]]
        pieces, self.sizes, _ = factors.decompose(network, discrete, known)
        self.chances = [piece.factor(network) for piece in pieces]
        self.owners = [piece.variable for piece in pieces]
        for name, finding in findings.items():
            if finding.weights and name not in known:
                self.chances.append(Factor((position[name],), np.array(finding.weights)))
                self.owners.append(name)
        if read := {n: each.reading or 0.0 for n, each in findings.items() if not each.weights}:
            from abduce.inference.gaussian.components import Readings

            logs = Readings(network, self.budget).weigh_one(read, [], False, known)[0]
            for group, (values,) in logs.items():
                scope = tuple(position[name] for name in group)
                self.chances.append(Factor(scope, plain_values(values - values.max())))
                self.owners.append(next(iter(read)))
        self.touching: dict[int, list[int]] = defaultdict(list)
        for at, (scope, _) in enumerate(self.chances):
            for index in scope:
                self.touching[index].append(at)
        self.utilities = [self._cut(each, known) for each in network.utilities.values()]
        self.floors = [log(each[each > 0].min(initial=1.0)) for _, each in self.chances]
        """The logarithm of each one's least positive entry, to tell whether products underflow."""

    def _cut(self, utility: Utility, known: Mapping[str, int]) -> Factor:
        scope = tuple(self.network.position[n] for n in utility.parents if n not in known)
        cut = [known.get(name, slice(None)) for name in utility.parents]
        return Factor(scope, utility.values[(*cut, ...)])

    def solve(self, order: Order, sees: Mapping[str, set[str]]) -> Strategy:
        network, position = self.network, self.network.position
        in_time = [
            name for each in order for name in (*network.in_declared_order(sees[each]), each)
        ]
        timeline = list(dict.fromkeys(in_time))
        self.time = {position[name]: at for at, name in enumerate(timeline)}
        self.time |= {at: len(timeline) + at for at in self.sizes if at not in self.time}
        pending = [Factor(s := self._sorted(u.scope), u.aligned(s)) for u in self.utilities]
        policies: dict[str, Policy] = {}
        behind: Floats | None = None
        for name in reversed(order):
            self.budget.check()
            index, now = position[name], timeline.index(name) + 1
            below = {position[each] for each in network.descendants([name])}
            affected = [each for each in pending if not below.isdisjoint(each.scope)]
            pending = [each for each in pending if below.isdisjoint(each.scope)]
            scope, values = self._expected(affected, timeline[:now], (index,))
            if finding := self.problem.findings.get(name):
                values[np.equal(finding.weights, 0)] = -np.inf
            best = np.asarray(values.max(axis=0))
            choices = np.asarray((values >= best - TIE * np.abs(best)).argmax(axis=0))
            policies[name] = Policy(tuple(self.names[at] for at in scope[1:]), choices)
            pending.append(Factor(scope[1:], best))
            behind = None if scope[1:] else values - best
        utility = float(self._expected(pending, [], ()).values)
        options = None if behind is None else utility + behind
        return Strategy(utility, dict(reversed(policies.items())), options, self.work)

    def _expected(self, utilities: Sequence[Factor], known: Sequence[str], keep: Scope) -> Factor:
        """The expectation of their sum, as a function of the known variables that bear on it."""
        now, network = len(known), self.network
        informed = network.ancestors([*known, *self.problem.findings])
        sources: dict[Scope, tuple[list[int], Scope]] = {}
        unseen = [tuple(at for at in u.scope if self.time[at] >= now) for u in utilities]
        for hidden in dict.fromkeys(filter(None, unseen)):
            above = informed | network.ancestors(self.names[at] for at in hidden)
            sources[hidden] = self._requisite(hidden, now, above)
        scopes = [keep, *(u.scope for u in utilities), *(each[1] for each in sources.values())]
        whole = self._sorted(at for scope in scopes for at in scope if self.time[at] < now)
        if known:
            self._require_room(whole)
        beliefs = {hidden: self._conditional(hidden, *each) for hidden, each in sources.items()}
        total = np.zeros([self.sizes[at] for at in whole])
        for utility, hidden in zip(utilities, unseen, strict=True):
            if hidden:
                scope = self._sorted([*utility.scope, *beliefs[hidden].scope])
                self.budget.require_memory(Cost(0, 24.0 * self._entries(scope)))
                terms = utility.aligned(scope) * beliefs[hidden].aligned(scope)
                utility = Factor(scope[len(hidden) :], terms.sum(tuple(range(len(hidden)))))
            total += utility.aligned(whole)
            self.work += _STEP_WORK + 4 * total.size
        return Factor(whole, total)

    def _requisite(self, hidden: Scope, now: int, above: set[str]) -> tuple[list[int], Scope]:
        """The factors that are joined to these by unseen variables, and the known ones in them."""
        reached, found, frontier = set(hidden), set(), list(hidden)
        while frontier:
            for at in self.touching[frontier.pop()]:
                if at not in found and self.owners[at] in above:
                    found.add(at)
                    new = set(self.chances[at].scope) - reached
                    reached |= new
                    frontier += [index for index in new if self.time[index] >= now]
        return sorted(found), self._sorted(at for at in reached if self.time[at] < now)

    def _conditional(self, hidden: Scope, members: list[int], given: Scope) -> Factor:
        """P(hidden | given, findings); 0 where what is given cannot happen."""
        chances, keep = [self.chances[at] for at in members], (*hidden, *given)
        axes = tuple(range(len(hidden)))
        if sum(map(self.floors.__getitem__, members)) < _SAFE_LOGARITHM:
            logs = [Factor(scope, logarithm(values)) for scope, values in chances]
            joint = prepare(logs, keep, LOGARITHMS, budget=self.budget).forward()
            joint = np.exp(joint - joint.max(axes, keepdims=True, initial=-1e300))
        elif self._entries({at for each in chances for at in each.scope}) <= _UNPLANNED_ENTRIES:
            joint = sum_product(chances, keep)
        else:
            contraction = prepare(chances, keep, budget=self.budget)
            joint = contraction.forward()
            self.work += contraction.plan.cost.work + _STEP_WORK * len(chances)
        return Factor(keep, ratio(joint, joint.sum(axes, keepdims=True)))

    def _require_room(self, scope: Scope) -> None:
        if self._entries(scope) > MOST_ENTRIES or len(scope) > 32:
            name, *looked_at = (self.names[at] for at in scope)
            raise TooLarge(
                f"the policy for {name} is too large to hold: it depends on"
                f" {words.listing(looked_at, most=4)},"
                f" in {self._entries(scope[1:]):,} combinations",
                "enter what is already known, or let the decisions know less",
            )

    def _entries(self, scope: Iterable[int]) -> int:
        return prod(map(self.sizes.__getitem__, scope))

    def _sorted(self, indices: Iterable[int]) -> Scope:
        return tuple(sorted(set(indices), key=self.time.__getitem__, reverse=True))


class Following(ExactEngine):
    """An engine on which taken decisions are set, and open ones follow the best policy."""

    def __init__(self, base: Network, network: Network, findings: Findings, budget: Budget) -> None:
        self.problem = problem = Problem(base, network, findings, budget)
        self._strategy: Strategy | AbduceError | None = None
        # A policy that still looks at the findings that it knows lets `why` trace their effect.
        knows = {parent for name in problem.open[:1] for parent in base.parents[name]}
        others = {n: each for n, each in findings.items() if n not in knows or n in base.decisions}
        followed = problem.network
        try:
            if problem.open:
                strategy = None
                if len(others) < len(findings) and all(findings[n].is_hard for n in findings):
                    wider = Problem(base, network, others, budget.aside)
                    with suppress(AbduceError):
                        strategy = wider.solve()
                followed = problem.following((strategy or self.strategy).policies)
        except AbduceError as error:
            followed = followed.replacing(
                Decision(name, followed.parents[name], obstacle=error.message)
                for name in problem.open
            )
        super().__init__(followed, budget)

    @property
    def strategy(self) -> Strategy:
        if self._strategy is None:
            try:
                self._strategy = self.problem.solve()
            except AbduceError as error:
                self._strategy = error
        if isinstance(self._strategy, AbduceError):
            raise self._strategy
        return self._strategy

    def replacing(self, network: Network) -> ExactEngine:  # type: ignore[override]
        return ExactEngine(network, self.budget)
