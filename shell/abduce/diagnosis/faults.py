"""Which variables a diagnosis is about, and which can be observed."""

from collections.abc import Collection, Iterable, Sequence
from itertools import repeat
from math import nextafter
from typing import Any, NamedTuple, Self

import numpy as np

from abduce.inference.beliefs import Beliefs
from abduce.model.arrays import Floats
from abduce.model.findings import Findings, is_settled, likelihood
from abduce.model.network import Network
from abduce.model.stages import taken_out
from abduce.model.variable import Setup, Variable
from abduce.support import words
from abduce.support.errors import AbduceError

DEFAULT_COST = 1.0


class Diagnosis(NamedTuple):
    """A fault in all its grades; or one state, of a variable that has no healthy state."""

    variable: str
    state: str
    """The likeliest of `states`."""
    probability: float
    """Of that state alone."""
    states: tuple[str, ...]
    total: float
    """Of all the `states` together. Diagnoses rank by this."""
    implied: str | None = None
    """The state for which the variable's name alone stands."""
    phrases: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, variable: Variable, states: tuple[str, ...], belief: Sequence[float]) -> Self:
        wording = variable.implied, variable.phrases
        if len(states) == 1:
            chance = belief[variable.states.index(states[0])]
            return cls(variable.name, states[0], chance, states, chance, *wording)
        others = dict(zip(variable.states, belief, strict=True))
        grades = {state: others.pop(state) for state in states}
        state = max(grades, key=lambda state: rounded(grades[state]))
        # A sum must read as certain just when it is.
        total = min(sum(grades.values()), nextafter(1, 0)) if any(others.values()) else 1.0
        return cls(variable.name, state, grades[state], states, total, *wording)

    @property
    def to_explain(self) -> tuple[str, ...]:
        """Its grades; or just one, if that is nearly all of it."""
        return (self.state,) if self.probability >= 0.9 * self.total else self.states

    @property
    def said(self) -> str:
        """`the battery is weak or flat`, if the author has words for all of it; or else empty."""
        return words.either([dict(self.phrases).get(state, "") for state in self.states])

    def __str__(self) -> str:
        """`Battery = dead`; a plain `NoStart` for its yes, as the shell takes it."""
        states = " or ".join(self.states)
        return self.variable if states == self.implied else f"{self.variable} = {states}"

    def to_json(self) -> dict[str, Any]:
        keys = ("variable", "state", "probability", "states", "total")
        return {key: getattr(self, key) for key in keys} | {"states": list(self.states)}


def targets_of(network: Network, targets: Iterable[str], command: str) -> list[str]:
    """The named targets, or else the fault variables, in declared order. Never a guess."""
    names = network.in_declared_order(set(targets)) or [
        name for name, variable in network.variables.items() if variable.faults
    ]
    if not names:
        raise AbduceError(
            "no-targets",
            "this network marks no variable as a fault",
            f"name the variables to diagnose, as in `{command} X, Y`, or mark them `{{ fault }}`",
        )
    require_discrete(network, names, command)
    return names


def require_discrete(network: Network, names: Iterable[str], command: str) -> None:
    if reals := [name for name in names if not network.sizes[name]]:
        raise AbduceError(
            "real-variable",
            f"`{command}` weighs states, and there are none for {words.listing(reals)}",
            "`query` gives a real variable's mean and standard deviation",
        )


def fault_states(variable: Variable) -> tuple[str, ...]:
    """If the author marked none, its yes, or else all its states."""
    return variable.faults or ((variable.yes,) if variable.yes else variable.states)


def is_marked(variable: Variable) -> bool:
    """Whether it is known which of its states are faults."""
    return bool(variable.faults) or variable.is_yes_no


def diagnoses(variable: Variable, belief: Floats) -> list[Diagnosis]:
    """One for all the fault states. With no healthy state they are rivals, and not grades."""
    states, chances = fault_states(variable), belief.tolist()
    groups = [states] if len(states) < len(chances) else [(state,) for state in states]
    return [Diagnosis.of(variable, group, chances) for group in groups]


def rank(network: Network, beliefs: Beliefs, names: Iterable[str]) -> list[Diagnosis]:
    """Likeliest first; ties stay in the order of the names."""
    found = (each for n in names for each in diagnoses(network.variables[n], beliefs.array(n)))
    return sorted(found, key=lambda each: -rounded(each.total))


def probability_of(diagnosis: Diagnosis, beliefs: Beliefs) -> float:
    """Its probability under other beliefs."""
    belief = beliefs[diagnosis.variable]
    return min(1.0, sum(belief[state] for state in diagnosis.states))


def narrowed(findings: Findings, variable: Variable, states: Collection[str]) -> Findings:
    """The findings, and also that the variable is in one of these states."""
    earlier = findings[variable.name].weights if variable.name in findings else repeat(1.0)
    weights = {s: w * (s in states) for s, w in zip(variable.states, earlier, strict=False)}
    return {**findings, variable.name: likelihood(variable, weights)}


def open_tests(network: Network, findings: Findings, targets: Collection[str]) -> list[str]:
    """What can still be observed. In a file that marks nothing, that is every other variable."""
    closed = network.descendants(network.decisions)
    closed |= {name for name in targets if not network.variables[name].is_observable}
    return [n for n in network.observable if n not in closed and not is_settled(findings, n)]


def cost_of(network: Network, name: str) -> float:
    cost = network.variables[name].cost
    return DEFAULT_COST if cost is None else cost


def paid_setups(network: Network, findings: Iterable[str]) -> frozenset[Setup]:
    """Those that a finding or a repair has needed already."""
    done = [*(network.variables[name] for name in findings), *taken_out(network)]
    return frozenset(setup for each in done for setup in network.variables[each.plain].needs)


def price_of(network: Network, name: str, paid: Collection[Setup]) -> float:
    """A test's cost, with the setups that it would be the first to need."""
    needs = network.variables[name].needs
    return cost_of(network, name) + sum(each.cost for each in needs if each not in paid)


def entropy(belief: Floats) -> float:
    return float(entropies(belief))


def entropies(rows: Floats) -> Floats:
    return np.asarray(-(rows * np.log2(np.where(rows > 0, rows, 1))).sum(axis=-1))


def rounded(number: float) -> float:
    """For ranking: equal numbers must tie, whatever order their sums were taken in."""
    return float(f"{number:.9g}")
