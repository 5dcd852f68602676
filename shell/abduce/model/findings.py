"""What has been seen of a variable."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import numpy as np

from abduce.model.variable import Variable, is_missing
from abduce.support import words
from abduce.support.errors import AbduceError, ImpossibleEvidence

_MEASURE = r"([-+−]?\.?\d(?:[\d.,]|[ '’\xa0\u202f]\d|[eE][-+]?\d)*+)\s*+(\D.*)"
_AS_TYPED = str.maketrans({"°": "", "μ": "u", "Ω": "ohm", "l": "L", " ": ""})


class Finding(NamedTuple):
    variable: Variable
    kind: Literal["state", "ruled-out", "likelihood", "reading"]
    weights: tuple[float, ...] = ()
    """The chance of this finding in each state; empty for a real variable."""
    known: int | None = None
    """The position of the only state that is still possible, if there is just one."""
    reading: float | None = None
    """The number that was read: a real variable's value, or what went through `cuts`."""

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def state(self) -> str | None:
        return None if self.known is None else self.variable.states[self.known]

    @property
    def is_hard(self) -> bool:
        """Whether the variable is known for certain, and so blocks the trails through it."""
        return self.known is not None or self.kind == "reading"

    def __str__(self) -> str:
        pairs = zip(self.variable.states, self.weights, strict=True)
        if self.kind == "reading":
            return f"{self.name} = {self.variable.measure(self.reading or 0.0)}"
        if self.kind == "likelihood":
            chances = ", ".join(f"{state} = {weight:.12g}" for state, weight in pairs)
            return f"{self.name} likelihood {chances}"
        if self.known is None:
            return f"{self.name} != {', '.join(state for state, weight in pairs if not weight)}"
        return f"{self.name} = {self.state}"


Findings = Mapping[str, Finding]
"""At most one finding for each variable, by its name."""


def by_name(findings: Iterable[Finding]) -> dict[str, Finding]:
    return {finding.name: finding for finding in findings}


def is_settled(findings: Findings, name: str) -> bool:
    return name in findings and findings[name].is_hard


def known_states(findings: Findings) -> dict[str, int]:
    return {name: each.known for name, each in findings.items() if each.known is not None}


def in_state(variable: Variable, position: int, reading: float | None = None) -> Finding:
    weights = [0.0] * len(variable.states)
    weights[position] = 1.0
    return Finding(variable, "state", tuple(weights), position, reading)


def observed(variable: Variable, value: str | float | None) -> Finding:
    """A state, or a number for a variable that is real or has cuts."""
    if value is None or is_missing(value):
        message = f"{variable.name} needs a value, not {value}"
        raise AbduceError("missing-state", message, "leave it out, or `retract` its finding")
    is_reading = variable.takes_number and not isinstance(value, bool | np.bool_)
    number = words.number(without_unit(variable, value)) if is_reading else None
    if number is None or not math.isfinite(number):
        return in_state(variable, variable.state_index(value))
    require_in_range(variable, number)
    if variable.cuts:
        return in_state(variable, variable.states.index(variable.cuts.state_of(number)), number)
    return Finding(variable, "reading", reading=number)


def without_unit(variable: Variable, value: str | float) -> str | float:
    """`38.2` for `38.2 °C`. Nothing is converted, so any unit but its own is refused."""
    found = variable.unit and isinstance(value, str) and re.fullmatch(_MEASURE, value.strip())
    if not found or variable.find_state(value) is not None:
        return value
    if not is_unit_of(variable, found[2]):
        message = f"{variable.name} is measured in {variable.unit}, not {found[2]}"
        raise AbduceError("wrong-unit", message, f"give the reading in {variable.unit}")
    return found[1]


def is_unit_of(variable: Variable, typed: str) -> bool:
    """`C` will do for `°C`, `ug/l` for `µg/L` and `kohm` for `kΩ`. But mV is not MV."""
    own, other = (
        unicodedata.normalize("NFKC", re.sub("º|^deg(?= ?[CFK]$)", "°", each))
        .translate(_AS_TYPED)
        .replace("Ohm", "ohm")
        for each in (variable.unit, typed)
    )
    return own == other


def require_in_range(variable: Variable, number: float) -> None:
    if variable.range and not variable.range[0] <= number <= variable.range[1]:
        raise AbduceError(
            "out-of-range",
            f"{variable.name} = {variable.measure(number)} is outside its range, {variable.extent}",
            "check the reading; if it is right, widen `range` in the knowledge base",
        )


def ruled_out(variable: Variable, states: Iterable[str], earlier: Finding | None = None) -> Finding:
    """These states are excluded, in addition to those that an earlier `!=` excluded."""
    extends = earlier is not None and earlier.kind == "ruled-out"
    weights = list(earlier.weights) if earlier and extends else [1.0] * len(variable.states)
    for state in states:
        weights[variable.state_index(state)] = 0.0
    return _weighted(variable, "ruled-out", weights)


def likelihood(variable: Variable, chances: Mapping[str, float]) -> Finding:
    """An uncertain report, as the chance of that report in each state."""
    given = {variable.state_index(state): float(chance) for state, chance in chances.items()}
    if len(given) < len(chances):
        message = f"the likelihood for {variable.name} names a state twice"
        raise AbduceError("duplicate-state", message)
    if missing := [state for at, state in enumerate(variable.states) if at not in given]:
        raise AbduceError(
            "missing-state",
            f"the likelihood for {variable.name} leaves out {words.listing(missing)}",
            "give the chance of this report in every state",
        )
    if not all(0 <= chance <= 1 for chance in given.values()):
        raise AbduceError("out-of-range", f"a likelihood for {variable.name} is outside 0 to 1")
    return _weighted(variable, "likelihood", [given[at] for at in range(len(given))])


def _weighted(
    variable: Variable, kind: Literal["ruled-out", "likelihood"], weights: list[float]
) -> Finding:
    possible = [position for position, weight in enumerate(weights) if weight]
    if not possible:
        raise ImpossibleEvidence(f"that rules out every state of {variable.name}", [variable.name])
    return Finding(variable, kind, tuple(weights), possible[0] if len(possible) == 1 else None)
