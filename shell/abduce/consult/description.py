"""What a knowledge base holds, as `show` gives it."""

from dataclasses import dataclass
from typing import Any

from abduce.model.network import Network
from abduce.model.variable import Instance, Variable
from abduce.support import words
from abduce.support.result import Result


@dataclass(frozen=True)
class Contents(Result):
    """Every variable in a line, or those of one instance."""

    network: Network
    instance: Instance | None = None

    @property
    def variables(self) -> dict[str, Variable]:
        return {
            name: each
            for name, each in self.network.variables.items()
            if each.is_present
            if not self.instance or (each.instance and self.instance in each.instance.path)
        }

    def to_json(self) -> dict[str, Any]:
        variables = {name: _outline(self.network, name) for name in self.variables}
        return {"name": self.network.name, "variables": variables}


@dataclass(frozen=True)
class Description(Result):
    """One variable, with its numbers as the author wrote them."""

    network: Network
    name: str

    @property
    def blanket(self) -> list[str]:
        """The Markov blanket: its causes, its effects and their other causes."""
        chance = self.network.from_diagram()
        return chance.blanket(self.name) if self.name in chance.variables else []

    @property
    def initial(self) -> "Description | None":
        """Its numbers for step 0, if it has others then."""
        first = self.network.variables.get(f"initial {self.name}")
        return Description(self.network, first.name) if first and not first.is_present else None

    def intervals(self, row: int) -> list[tuple[float, float]] | None:
        """Each state's 95% credible interval, if the row of a table says what it is worth."""
        table = self.network.distributions[self.name]
        if table.full_table is None or not table.worth(row) > 0:
            return None
        from abduce.learning.information import credible_interval

        probabilities = self.network.discrete(self.name).rows[row].tolist()
        return [credible_interval(p, table.worth(row)) for p in probabilities]

    def to_json(self) -> dict[str, Any]:
        distribution = self.network.distributions[self.name]
        numbers = {key: getattr(distribution, key) for key in distribution.number_fields}
        if conditions := numbers.get("conditions"):
            caption, variables = self.network.discrete(self.name).caption, self.network.variables
            numbers["conditions"] = [caption(row, variables) for row in range(len(conditions))]
        if distribution.full_table is not None and numbers["cases"] is not None:
            numbers["intervals"] = [self.intervals(row) for row in range(distribution.row_count)]
        return {
            "variable": self.name,
            **_outline(self.network, self.name),
            **({"initial": self.initial.to_json()} if self.initial else {}),
            "children": list(self.network.children[self.name]),
            "blanket": self.blanket,
            **{key: value for key, value in numbers.items() if value is not None},
        }


@dataclass(frozen=True)
class ParameterList(Result):
    """Every parameter, as it stands."""

    network: Network

    def to_json(self) -> dict[str, Any]:
        declared = self.network.declared.parameters
        described = {
            name: {
                "value": each.value,
                "declared": declared[name].value,
                "expression": each.expression and str(each.expression),
                "interval": each.interval,
                "set": name in self.network.assigned,
            }
            for name, each in self.network.parameters.items()
        }
        return {"parameters": described}


def instances(network: Network) -> dict[str, Instance]:
    """By name, each before those that it holds."""
    own = dict.fromkeys(each.instance for each in network.variables.values() if each.instance)
    return {one.name: one for each in own for one in each.path}


def describe(network: Network, typed: str | None) -> Result:
    """The whole network, one of its variables, or one of its instances."""
    if typed is None:
        return Contents(network)
    if not words.match(typed, network.variables):
        known = instances(network)
        if name := words.match(typed, known):
            return Contents(network, known[name])
    return Description(network, network.variable(typed).name)


def _outline(network: Network, name: str) -> dict[str, Any]:
    variable = network.variables[name]
    options = {
        "instance": variable.instance and variable.instance.name,
        "component": variable.instance and variable.instance.component,
        "say": dict(variable.phrases),
        "unit": variable.unit,
        "range": list(variable.range or ()),
        "repair": variable.repair,
        "constant": variable.is_constant or None,
        "complaint": list(variable.complaints),
        "needs": {each.name: each.cost for each in variable.needs},
    }
    return {
        "states": list(variable.states),
        "label": variable.label,
        "parents": list(network.parents[name]),
        "kind": network.distributions[name].keyword,
        "faults": list(variable.faults),
        "observable": variable.is_observable,
        **{key: value for key, value in options.items() if value or value == 0},
    }
