"""Networks that run through time, and the plain networks that their steps make.

A dynamic network is a `Network` with two more kinds of variable. `previous X` is a root with no
numbers, and `initial X` is a leaf that holds X's distribution for step 0. So whatever edits,
learns or writes distributions needs to know nothing of time.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from abduce.model import graph
from abduce.model.distributions import Distribution, Gaussian, Table
from abduce.model.network import Network
from abduce.model.variable import Variable
from abduce.support import limits
from abduce.support.errors import AbduceError, Cycle, TooLarge

Role = Literal["previous", "initial"]


@dataclass(frozen=True, kw_only=True)
class Shifted(Variable):
    """`previous X` or `initial X`."""

    role: str
    original: str

    is_present: ClassVar[bool] = False

    @property
    def plain(self) -> str:
        return self.original


def shifted(role: str, variable: Variable) -> Shifted:
    return Shifted(
        f"{role} {variable.name}",
        variable.states,
        file=variable.file,
        line=variable.line,
        unit=variable.unit,
        role=role,
        original=variable.name,
    )


def with_role(variables: Iterable[Variable], role: Role) -> dict[str, str]:
    """The plain name of each `previous X`, or of each `initial X`."""
    return {e.name: e.original for e in variables if isinstance(e, Shifted) and e.role == role}


def carried(network: Network) -> dict[str, str]:
    """What a step takes from the one before: its name in this step, and its name in that."""
    constants = {name: name for name, each in network.variables.items() if each.is_constant}
    return with_role(network.variables.values(), "previous") | constants


def flaws(
    variables: Mapping[str, Variable], parents: Mapping[str, tuple[str, ...]]
) -> Iterator[tuple[str, AbduceError]]:
    """What keeps these from making a dynamic network, each with the variable at fault."""
    earlier, first = (with_role(variables.values(), role) for role in ("previous", "initial"))
    for name, own in parents.items():
        variable, looks_back = variables[name], [each for each in own if each in earlier]
        if name in earlier and own:
            message = f"{name} is in the past, so {own[0]} cannot cause it"
            yield name, AbduceError("time", message, "`previous` belongs before the arrow")
        elif name in first and looks_back:
            message = f"{name} cannot depend on {looks_back[0]}, as no step comes before step 0"
            yield name, AbduceError("time", message, "remove it")
        elif name in first and earlier.keys().isdisjoint(parents.get(first[name], ())):
            message = f"{first[name]} has no `previous` parent, so it is alike at every step"
            yield name, AbduceError("time", message, "remove `initial`, or add such a parent")
        elif variable.is_constant and (moving := [p for p in own if not variables[p].is_constant]):
            message = f"{name} is constant, so it cannot depend on {moving[0]}, which changes"
            yield name, AbduceError("time", message, "make both constant, or neither")
        elif looks_back and f"initial {name}" not in first:
            message = f"{name} depends on {looks_back[0]}, so it needs numbers for step 0"
            kind = "gaussian" if variable.is_real else "prior"
            yield name, AbduceError("missing-initial", message, f"add `initial {kind} {name}: ...`")
        for each in looks_back:
            if variables[earlier[each]].is_constant:
                message = f"{earlier[each]} is constant, so it is the same at every step"
                yield name, AbduceError("time", message, "remove `previous`")
    start = {name: parents.get(name, ()) for name in variables}
    start |= {plain: start[name] for name, plain in first.items()}
    try:
        graph.parents_first(start)
    except Cycle as cycle:
        for name in [name for name in first if parents.get(name)][:1]:
            yield name, AbduceError("cycle", f"at step 0, {cycle.message}", "remove one of them")


def first_step(network: Network) -> Network:
    """Step 0, as a plain network."""
    first = with_role(network.variables.values(), "initial")
    given = {name: network.distributions[name] for name in network.present}
    given |= {x: replace(network.distributions[name], variable=x) for name, x in first.items()}
    return network.with_only(map(network.variables.__getitem__, given), given.values())


def later_step(network: Network) -> Network:
    """Any other step. What it takes from the step before are roots with no numbers."""
    first = with_role(network.variables.values(), "initial")
    variables = [each for name, each in network.variables.items() if name not in first]
    given = (network.distributions[each.name] for each in variables if not each.is_constant)
    return network.with_only(variables, given)


def inlets(step: Network, links: Mapping[str, str]) -> dict[str, str]:
    """Where each of the `carried` values enters a step. After a repair, that is a copy."""
    roots = (step.variables[name] for name in step.unnumbered)
    named = {each.name if isinstance(each, Shifted) else each.plain: each.name for each in roots}
    return {name: named[name] for name in links if name in named}


def in_turn(
    network: Network, steps: Sequence[Network], placed: Callable[[Variable, int], Variable]
) -> tuple[Network, list[dict[str, str]]]:
    """Its steps as one plain network, and each step's names in that.

    `placed` gives what stands for a variable at a step. A constant's new names are copies of it.
    """
    links = carried(network)
    variables: list[Variable] = []
    distributions: list[Distribution] = []
    places: list[dict[str, str]] = []
    for at, step in enumerate(steps):
        own = {name: placed(each, at) for name, each in step.variables.items()}
        names = {name: each.name for name, each in own.items()}
        fed = inlets(step, links) if at else {}
        for key, inlet in fed.items():
            earlier = places[-1][links[key]]
            if key == links[key] and names[inlet] != earlier:
                distributions.append(_same(own[inlet], earlier))
            else:
                names[inlet] = earlier
                del own[inlet]
        variables += own.values()
        distributions += (
            step.distributions[n].renamed(names) for n in own if n not in fed.values()
        )
        places.append(names)
    return network.with_only(variables, distributions), places


def _same(variable: Variable, earlier: str) -> Distribution:
    if variable.is_real:
        return Gaussian.of(variable.name, {earlier: 1.0})
    return Table.of(variable.name, [earlier], np.eye(len(variable.states)))


def name_at(name: str, step: int) -> str:
    return f"{name}_{step}"


def unrolled(network: Network, steps: int) -> Network:
    """A plain network of that many steps. Constants keep their names, and like rows are tied."""
    if steps < 1:
        raise AbduceError("out-of-range", "a network has at least 1 step")
    if steps * len(network.present) > limits.UNROLLED_VARIABLES:
        message = f"{steps:,} steps would have over {limits.UNROLLED_VARIABLES:,} variables"
        raise TooLarge(message, "take fewer steps")

    def placed(variable: Variable, step: int) -> Variable:
        return variable if variable.is_constant else variable.but(name=name_at(variable.name, step))

    tied = network.replacing(replace(e, tie=e.tie or n) for n, e in network.distributions.items())
    return in_turn(network, [first_step(tied), *[later_step(tied)] * (steps - 1)], placed)[0]
