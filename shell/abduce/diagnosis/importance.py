"""How much each fault matters to an event, by the four measures of reliability engineering.

All of them follow from P(event | fault) and P(event | no fault). By Bayes' rule those come, for
every fault at once, from the faults' posteriors with the event entered as a finding.
"""

from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

import numpy as np

from abduce.diagnosis.faults import diagnoses, narrowed, require_discrete, rounded
from abduce.inference.exact.engine import ExactEngine
from abduce.model.findings import Findings, is_settled
from abduce.model.network import Network
from abduce.support import words
from abduce.support.errors import AbduceError
from abduce.support.result import Result

_ROUNDING = 1e-13
"""Two probabilities that differ by less than this share of themselves are the same."""


class Measures(NamedTuple):
    variable: str
    states: tuple[str, ...]
    probability: float
    """Of the fault, given the findings."""
    with_fault: float
    """P(event | fault, findings)."""
    without_fault: float
    birnbaum: float
    criticality: float
    risk_achievement: float
    risk_reduction: float


@dataclass(frozen=True, repr=False)
class Importance(Result):
    network: Network
    variable: str
    states: tuple[str, ...]
    probability: float
    faults: tuple[Measures, ...]
    """The most critical first."""
    certain: tuple[str, ...]
    """The faults that are already known to be present or absent, and so have no measures."""

    def __repr__(self) -> str:
        return f"Importance({self.variable!r}, {words.count(len(self.faults), 'fault')})"

    def __getitem__(self, name: str) -> Measures:
        return {each.variable: each for each in self.faults}[name]

    def to_json(self) -> dict[str, Any]:
        return {
            "variable": self.variable,
            "states": list(self.states),
            "probability": self.probability,
            "faults": [each._asdict() | {"states": list(each.states)} for each in self.faults],
            "certain": list(self.certain),
        }


def importance(
    engine: ExactEngine, findings: Findings, name: str, state: str | None = None
) -> Importance:
    network = engine.network
    require_discrete(network, [name], "importance")
    event, states = network.variables[name], _event_states(network, name, state)
    names = [each for each in network.present if network.variables[each].faults and each != name]
    if not names:
        message = f"this network marks no {'other ' * bool(event.faults)}variable as a fault"
        raise AbduceError("no-targets", message, "mark the causes `{ fault }`")
    if is_settled(findings, name):
        message = f"{event.shown} has been observed, so no fault can change its probability"
        raise AbduceError("observed", message, f"`retract {event.shown}` first, or use `diagnose`")
    before = engine.beliefs(findings, [*names, name])
    chance = sum(before[name][each] for each in states)
    if not chance:
        message = f"{event.shown} = {' or '.join(states)} cannot happen in this case"
        raise AbduceError("impossible-event", message, "the measures are shares of its probability")
    after = engine.beliefs(narrowed(findings, event, states), names)
    found, certain = [], []
    for each in names:
        variable = network.variables[each]
        for fault in diagnoses(variable, before.array(each)):
            inside = np.isin(variable.states, fault.states)
            sums = [[b.array(each)[m].sum() for m in (inside, ~inside)] for b in (before, after)]
            (present, absent), (present_after, absent_after) = np.array(sums).tolist()
            if not (present and absent):
                certain.append(each)
                continue
            raised, lowered = present_after / present, absent_after / absent
            if abs(raised - lowered) <= _ROUNDING * raised:
                raised = lowered = 1.0
            gap, reduction = raised - lowered, 1 / lowered if lowered else inf
            chances = present, min(chance * raised, 1.0), min(chance * lowered, 1.0)
            measures = chance * gap, present * gap, raised, reduction
            found.append(Measures(each, fault.states, *chances, *measures))
    found.sort(key=lambda each: -rounded(each.criticality))
    return Importance(network, name, states, chance, tuple(found), tuple(dict.fromkeys(certain)))


def main_event(network: Network) -> str:
    """The top event of a fault tree, or else the complaint."""
    names = network.top_events or [n for n in network.present if network.variables[n].complaints]
    if len(names) != 1:
        choices = f", where X is {words.listing(names, 'or')}" * bool(names)
        message = "`importance` needs the event that the faults are measured against"
        raise AbduceError("syntax", message, f"write `importance X`{choices}")
    return names[0]


def _event_states(network: Network, name: str, state: str | None) -> tuple[str, ...]:
    """The state that was named; or else the variable's complaints, its faults or its yes."""
    variable = network.variables[name]
    if state is not None:
        return (variable.states[variable.state_index(state)],)
    if (
        states := variable.complaints
        or variable.faults
        or (variable.implied,) * bool(variable.implied)
    ):
        return tuple(map(str, states))
    remedy = f"name one, as in `importance {variable.shown} = {variable.states[0]}`"
    raise AbduceError("missing-state", f"{variable.shown} has no state that means yes", remedy)
