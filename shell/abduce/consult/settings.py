"""Parameters that a case has set. Each is entered as a reading of a number with its name."""

import math
from collections.abc import Mapping
from contextlib import suppress
from numbers import Real

from abduce.model.findings import Finding
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support import words
from abduce.support.errors import AbduceError


def setting(name: str, value: float) -> Finding:
    return Finding(Variable(name, ()), "reading", reading=value)


def checked(network: Network, typed: str, value: object) -> Finding:
    """What a user asked for, under the parameter's declared name."""
    name = words.match(typed, network.parameters)
    if name is None:
        remedy = words.suggest(typed, network.parameters)
        if words.match(typed, network.variables):
            remedy = f"{typed} is a variable: `observe` enters a finding, and `do` intervenes"
        elif not network.parameters:
            remedy = "the knowledge base has none; declare one with `parameter wear = 2e-5`"
        raise AbduceError("unknown-parameter", f"there is no parameter {typed}", remedy)
    with suppress(OverflowError):
        if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
            return setting(name, float(value) + 0.0)
    raise AbduceError("not-a-number", f"{name} can only be set to a finite number")


def parameter_meant(network: Network, typed: str) -> str | None:
    """Where a variable could be meant as well, it is, unless just that parameter was set."""
    if typed not in network.assigned and words.match(typed, network.variables):
        return None
    return words.match(typed, network.parameters)


def that_fit(network: Network, values: Mapping[str, float]) -> dict[str, float]:
    """All that the network still has if they hold together, or else each that can be added."""
    values = {name: value for name, value in values.items() if name in network.parameters}
    kept: dict[str, float] = {}
    for more in [values, *({name: value} for name, value in values.items())]:
        if kept != values:
            with suppress(AbduceError):
                network.revised(kept | more)
                kept |= more
    return kept
