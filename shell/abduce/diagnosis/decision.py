"""`decide`: the best option, the policies after it as rules, and why that option wins."""

import heapq
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from abduce.diagnosis.faults import paid_setups
from abduce.inference.decisions import TIE, Following, Policy, Problem, Strategy
from abduce.inference.exact.engine import ExactEngine
from abduce.model.arrays import Floats, Ints, ratio
from abduce.model.findings import Findings
from abduce.model.network import Network
from abduce.support.caching import cached_property
from abduce.support.numbers import steady
from abduce.support.result import Result

MOST_RULES = 500
"""For one decision. Past that, only the likeliest situations are spelled out."""
_MOST_SUSPECTS = 20

Conditions = dict[str, tuple[int, ...]]


class Rule(NamedTuple):
    when: Mapping[str, tuple[str, ...]]
    """For some of the variables that are known by then, the states of which one must hold."""
    option: str
    probability: float
    """That it comes to this, under the best policy."""

    def to_json(self) -> dict[str, Any]:
        when = {name: list(states) for name, states in self.when.items()}
        return {"when": when, "option": self.option, "probability": self.probability}


class Gamble(NamedTuple):
    """The unknown on which the choice hangs most."""

    variable: str
    states: Mapping[str, tuple[float, float]]
    """The probability of each, and the lead of the best option over the runner-up if it holds."""


@dataclass(frozen=True, eq=False, repr=False)
class Recommendation(Result):
    problem: Problem
    strategy: Strategy

    def __repr__(self) -> str:
        return f"<Recommendation: {self.decision} = {self.best}, utility {self.utility:g}>"

    @property
    def utility(self) -> float:
        """The greatest expected utility, given the case."""
        return self.strategy.utility

    @property
    def decision(self) -> str | None:
        """The next open one."""
        return next(iter(self.strategy.policies), None)

    @cached_property
    def options(self) -> dict[str, float] | None:
        """The expected utility of each, unless the choice hangs on something yet to be seen."""
        if self.decision is None or self.strategy.options is None:
            return None
        states = self.problem.network.variables[self.decision].states
        pairs = zip(states, self.strategy.options.tolist(), strict=True)
        return {option: utility for option, utility in pairs if utility > -np.inf}

    @property
    def best(self) -> str | None:
        if self.decision is None or self.options is None:
            return None
        at = int(self.strategy.policies[self.decision].choices)
        return self.problem.network.variables[self.decision].states[at]

    @property
    def runner_up(self) -> str | None:
        others = {o: utility for o, utility in (self.options or {}).items() if o != self.best}
        return max(others, key=lambda option: steady(others[option]), default=None)

    @property
    def lead(self) -> float:
        """Of the best option over the runner-up; 0 for a tie."""
        if not (self.options and self.runner_up):
            return 0.0
        lead = self.utility - self.options[self.runner_up]
        return lead if lead > TIE * self.problem.scale else 0.0

    @property
    def awaited(self) -> list[str]:
        """What the next decision should look at, and is not in the case yet."""
        return list(self.strategy.policies[self.decision].parents[::-1]) if self.decision else []

    @cached_property
    def policy(self) -> dict[str, list[Rule]]:
        """For each open decision in turn. Situations that it never leads to are left out."""
        engine = self._engine(None)
        return {
            name: self._rules(engine, name, own) for name, own in self.strategy.policies.items()
        }

    @cached_property
    def parts(self) -> dict[str, dict[str, float]]:
        """For each option, the expectation of each utility."""
        utilities = self.problem.network.utilities
        return {
            option: {name: float(self._expected(option, name).sum()) for name in utilities}
            for option in self.options or ()
        }

    @cached_property
    def gamble(self) -> Gamble | None:
        """None if the best option wins however any one unknown turns out."""
        if not self.lead:
            return None
        problem, network = self.problem, self.problem.network
        best, other = self.best, self.runner_up
        outcomes = [name for each in network.utilities.values() for name in each.parents]
        bearing = problem.effects & network.ancestors(outcomes)
        suspects = {*outcomes, *(parent for name in bearing for parent in network.parents[name])}
        suspects -= {*problem.effects, *problem.findings}
        found, most = None, 1e3 * TIE * problem.scale
        for name in network.in_declared_order(suspects)[:_MOST_SUSPECTS]:
            leads = np.sum(
                [
                    self._expected(best, each, name) - self._expected(other, each, name)
                    for each in network.utilities
                ],
                axis=0,
            )
            if steady(regret := -leads.clip(max=0).sum()) > most:
                chances = self._engine(best).joint(problem.findings, [name])
                rows = zip(chances.tolist(), ratio(leads, chances).tolist(), strict=True)
                states = zip(network.variables[name].states, rows, strict=True)
                found, most = Gamble(name, {s: row for s, row in states if row[0]}), steady(regret)
        return found

    def to_json(self) -> dict[str, Any]:
        policy = {name: [rule.to_json() for rule in own] for name, own in self.policy.items()}
        known = {"options": self.options, "best": self.best, "parts": self.parts}
        return {
            "utility": self.utility,
            "decision": self.decision,
            **(known if self.options else {"awaited": self.awaited}),
            "policy": policy,
        }

    @cached_property
    def _engines(self) -> dict[str | None, ExactEngine]:
        return {}

    def _engine(self, option: str | None) -> ExactEngine:
        """With the best policies, after this option of the next decision if one is named."""
        option = None if option == self.best else option
        if option not in self._engines:
            network = self.problem.following(self.strategy.policies)
            if option and self.decision:
                network = network.intervened({self.decision: option})
            self._engines[option] = ExactEngine(network, self.problem.budget)
        return self._engines[option]

    def _expected(self, option: str | None, name: str, by: str | None = None) -> Floats:
        """A utility's expectation, as a share from each state of a variable if one is named."""
        utility = self.problem.network.utilities[name]
        names = list(dict.fromkeys([*utility.parents, *filter(None, [by])]))
        terms = _chances(self._engine(option), self.problem, names)
        terms = terms * utility.values.reshape(
            terms.shape[: len(utility.parents)] + (1,) * (len(names) - len(utility.parents))
        )
        return np.asarray(terms.sum(tuple(at for at, each in enumerate(names) if each != by)))

    def _rules(self, engine: ExactEngine, name: str, policy: Policy) -> list[Rule]:
        variables, names = self.problem.network.variables, policy.parents[::-1]
        found = _leaves(names, policy.choices.T, _chances(engine, self.problem, list(names)))
        return [
            Rule(
                {n: tuple(variables[n].states[at] for at in when[n]) for n in names if n in when},
                variables[name].states[choice],
                min(chance, 1.0),
            )
            for when, choice, chance in sorted(found, key=lambda each: list(each[0].values()))
        ]


def recommend(base: Network, engine: ExactEngine, findings: Findings) -> Recommendation:
    if isinstance(engine, Following):
        return Recommendation(engine.problem, engine.strategy)
    problem = Problem(base, engine.network, findings, engine.budget)
    return Recommendation(problem, problem.solve())


def _chances(engine: ExactEngine, problem: Problem, names: list[str]) -> Floats:
    return engine.joint(problem.findings, names) if names else np.ones(())


def _leaves(
    names: tuple[str, ...], choices: Ints, chances: Floats
) -> Iterator[tuple[Conditions, int, float]]:
    """Those of a decision tree over the situations that can arise, the likeliest first."""
    possible = chances.ravel() > 0
    states = np.indices(choices.shape, np.uint16).reshape(len(names), choices.size)[:, possible]
    chosen, weights = choices.ravel()[possible], chances.ravel()[possible]
    width, ticket, leaves = int(chosen.max()) + 1, count(), 0
    waiting: list[tuple[float, int, Conditions, Ints]] = [(-1.0, -1, {}, np.arange(len(chosen)))]
    while waiting and leaves < MOST_RULES:
        _, _, when, cells = heapq.heappop(waiting)
        own, weight = chosen[cells], weights[cells]
        if own.min() == own.max():
            leaves += 1
            yield when, int(own[0]), float(weight.sum())
            continue
        tallies = {}
        for axis, size in enumerate(choices.shape):
            if names[axis] not in when:
                tally = np.bincount(
                    states[axis, cells].astype(int) * width + own, weight, size * width
                )
                if np.count_nonzero(tally.reshape(size, width).any(axis=1)) > 1:
                    tallies[axis] = tally.reshape(size, width)
        axis = max(tallies, key=lambda each: _purity(tallies[each]))
        branches: dict[int, list[int]] = {}
        for state, row in enumerate(tallies[axis]):
            if len(options := np.flatnonzero(row)):
                branches.setdefault(options[0] if len(options) == 1 else -1 - state, []).append(
                    state
                )
        for group in branches.values():
            inside = cells[np.isin(states[axis, cells], group)]
            mass = steady(float(weights[inside].sum()))
            heapq.heappush(
                waiting, (-mass, next(ticket), {**when, names[axis]: tuple(group)}, inside)
            )


def _purity(tally: NDArray[Any]) -> float:
    """How far knowing the row settles the column, by Gini's measure."""
    shares = tally / tally.sum()
    return round(float(ratio((shares**2).sum(axis=1), shares.sum(axis=1)).sum()), 9)


class Worth(NamedTuple):
    """A test, by what it is worth to the open decisions."""

    variable: str
    gain: float
    """In expected utility, from knowing its result before the next decision."""
    cost: float
    question: str
    choices: Mapping[str, str]
    """The best option after each result, where the result alone settles it."""

    @property
    def net(self) -> float:
        return self.gain - self.cost


@dataclass(frozen=True)
class Worths(Result):
    decision: str
    utility: float
    tests: tuple[Worth, ...]
    """Best first."""
    awaited: tuple[str, ...]
    """What will be known before the decision in any case."""

    def to_json(self) -> dict[str, Any]:
        return {
            "decision": self.decision,
            "utility": self.utility,
            "tests": [{**each._asdict(), "net": each.net} for each in self.tests],
            "awaited": list(self.awaited),
            "candidates": len(self.tests),
            "exact": True,
        }


def worth_knowing(advice: Recommendation, decision: str, skip: list[str]) -> Worths:
    """The value of information of each test that can be made before the next decision."""
    problem, network = advice.problem, advice.problem.network
    awaited = network.in_declared_order(problem.sees(decision))
    closed = {*problem.effects, *problem.findings, *awaited, *skip, *problem.base.decisions}
    names = [
        name
        for name in network.observable
        if name not in closed
        and network.sizes[name]
        and not network.distributions[name].is_intervention
    ]
    tests, paid = [], paid_setups(network, problem.findings)
    with problem.budget.task("Weighing tests", len(names)) as advance:
        for name in names:
            variable, informed = network.variables[name], problem.solve([name])
            gain = informed.utility - advice.utility
            gain *= gain > TIE * problem.scale
            parents, choices = informed.policies[decision]
            after = {}
            if parents == (name,):
                chances = advice._engine(None).joint(problem.findings, [name])
                options = network.variables[decision].states
                rows = zip(variable.states, choices.tolist(), chances, strict=True)
                after = {state: options[at] for state, at, chance in rows if chance}
            cost = float(variable.cost or 0) + sum(each.cost for each in {*variable.needs} - paid)
            question = variable.ask or variable.label
            tests.append(Worth(name, abs(gain), cost, question, after))
            advance(1)
    tests.sort(key=lambda test: (-steady(test.net), -test.gain))
    return Worths(decision, advice.utility, tuple(tests), tuple(awaited))
