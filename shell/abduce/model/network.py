"""The network: immutable, and valid once built, whichever reader or learner made it.

Readers report most flaws first, with the place.
"""

from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from typing import NoReturn, Self, cast

import numpy as np

from abduce.model import graph
from abduce.model.arrays import Floats
from abduce.model.distributions import Discrete, Distribution, Gate, Gaussian, Parameter, Table
from abduce.model.distributions.decision import Decision, Utility
from abduce.model.expressions import Parameters, with_new_values, within
from abduce.model.variable import Setup, Variable
from abduce.support import words
from abduce.support.caching import cached_property
from abduce.support.errors import AbduceError, Diagnostic


class Network:
    """Variables, links and numbers. Every mapping is by name, in declared order."""

    def __init__(
        self,
        variables: Iterable[Variable],
        distributions: Iterable[Distribution] = (),
        *,
        name: str = "",
        parameters: Iterable[Parameter] = (),
        file: str = "",
        warnings: Iterable[Diagnostic] = (),
        utilities: Iterable[Utility] = (),
        setups: Iterable[Setup] = (),
    ) -> None:
        self.name = name
        self.file = file
        self.warnings = tuple(warnings)
        """What the reader remarked on, short of a mistake."""
        self.parameters: Mapping[str, Parameter] = {each.name: each for each in parameters}
        self.setups = tuple(setups)
        """As they were declared, so that one which nothing needs is kept. See `Variable.needs`."""
        self.assigned: Mapping[str, float] = {}
        """The values that `assigning` gave its parameters."""
        self._declared: Network | None = None
        self.utilities: Mapping[str, Utility] = {each.variable: each for each in utilities}
        """They are no variables, so only `diagram` has them as nodes."""
        declared: dict[str, Variable] = {}
        for variable in variables:
            _check_variable(variable, declared)
            declared[variable.name] = variable
        self.variables: Mapping[str, Variable] = declared
        given: dict[str, Distribution] = {}
        for distribution in distributions:
            _check_distribution(distribution, self.sizes, given)
            given[distribution.variable] = distribution
        _check_probabilities(given.values())
        self.distributions: Mapping[str, Distribution] = {
            name: given.get(name) or Distribution(name) for name in declared
        }
        self.parents: Mapping[str, tuple[str, ...]] = {
            name: distribution.parents for name, distribution in self.distributions.items()
        }
        self.order = graph.parents_first(self.parents)
        """Every variable after its parents."""

    def __repr__(self) -> str:
        return f"<Network {self.name!r}: {words.count(len(self.variables), 'variable')}>"

    def _repr_html_(self) -> str:
        """A notebook draws it with its priors. Named, not imported, as in `Result`."""
        from pkgutil import resolve_name

        return str(resolve_name("abduce:Consultation")(self)._repr_html_())

    def blanket(self, name: str) -> list[str]:
        """The Markov blanket: once these are known, no other finding bears on the variable."""
        rivals = (each for child in self.children[name] for each in self.parents[child])
        return self.in_declared_order({*self.parents[name], *self.children[name], *rivals} - {name})

    @cached_property
    def children(self) -> Mapping[str, tuple[str, ...]]:
        return graph.reverse(self.parents)

    @cached_property
    def position(self) -> Mapping[str, int]:
        return {name: position for position, name in enumerate(self.variables)}

    @cached_property
    def sizes(self) -> Mapping[str, int]:
        """The number of states of each variable; 0 for a real one."""
        return {name: len(variable.states) for name, variable in self.variables.items()}

    @cached_property
    def present(self) -> tuple[str, ...]:
        """The variables as they are now, without earlier copies and their helpers."""
        return tuple(name for name, each in self.variables.items() if each.is_present)

    @property
    def link_count(self) -> int:
        """Those of step 0 are not counted a second time."""
        return sum(len(self.parents[name]) for name in self.present)

    @cached_property
    def top_events(self) -> tuple[str, ...]:
        """Of a fault tree, which is nothing but rules over faults: those that feed no other."""
        gates = [name for name in self.present if self.parents[name]]
        is_tree = all(self.distributions[name].keyword == "rule" for name in gates)
        has_faults = any(each.faults for each in self.variables.values())
        return tuple(name for name in gates if is_tree and has_faults and not self.children[name])

    @cached_property
    def is_dynamic(self) -> bool:
        """Whether it runs through time: see `dynamic.py`."""
        return any(name == f"initial {each.plain}" for name, each in self.variables.items())

    @cached_property
    def reals(self) -> tuple[str, ...]:
        return tuple(name for name, size in self.sizes.items() if not size)

    @cached_property
    def decisions(self) -> tuple[str, ...]:
        return tuple(name for name, each in self.distributions.items() if each.is_decision)

    @property
    def followed(self) -> tuple[str, ...]:
        """The decisions that keep to a policy."""
        return tuple(name for name in self.decisions if self.distributions[name].has_numbers)

    @cached_property
    def diagram(self) -> "Network":
        """With each utility as a real variable, as it is drawn and as files have it."""
        if not self.utilities:
            return self
        own = self.utilities.values()
        nodes = [each.node or Variable(each.variable, ()) for each in own]
        return self.with_only(
            [*self.variables.values(), *nodes], [*self.distributions.values(), *own]
        )

    def from_diagram(self) -> Self:
        """With its utilities set apart from the variables."""
        own = [cast("Utility", each) for each in self.distributions.values() if each.is_utility]
        for name in (each.variable for each in own if self.children[each.variable]):
            message = f"{name} is a utility, so {self.children[name][0]} cannot depend on it"
            raise AbduceError("invalid-network", message)
        rest = [each for each in self.distributions.values() if not each.is_utility]
        utilities = [replace(each, node=self.variables[each.variable]) for each in own]
        variables = [self.variables[each.variable] for each in rest]
        return self.with_only(variables, rest, utilities) if own else self

    def with_only(
        self,
        variables: Iterable[Variable],
        distributions: Iterable[Distribution],
        utilities: Iterable[Utility] = (),
    ) -> Self:
        """Another network, with this one's name, file and parameters."""
        return type(self)(
            variables,
            distributions,
            name=self.name,
            parameters=self.parameters.values(),
            file=self.file,
            warnings=self.warnings,
            utilities=utilities,
            setups=self.setups,
        )

    @cached_property
    def unnumbered(self) -> tuple[str, ...]:
        """The variables that have no numbers yet."""
        return tuple(name for name, each in self.distributions.items() if not each.has_numbers)

    @property
    def lacking(self) -> list[str]:
        """Those of the unnumbered that should have numbers, as a decision should not."""
        own = (name for name in self.unnumbered if name != f"previous {self.variables[name].plain}")
        return [name for name in own if name not in self.decisions]

    @cached_property
    def observable(self) -> tuple[str, ...]:
        """The variables with `ask` or `cost`; where none has, all but the faults."""
        marked = tuple(name for name, each in self.variables.items() if each.is_observable)
        return marked or tuple(name for name in self.present if not self.variables[name].faults)

    def variable(self, typed: str) -> Variable:
        """The variable that a user named."""
        name = words.match(typed, self.variables)
        if name is None:
            remedy = words.suggest(typed, self.present)
            if parts := [each for each in self.present if each.startswith(f"{typed}.")]:
                remedy = f"name a part of it: {words.listing(parts, 'or')}"
            if utility := words.match(typed, self.utilities):
                remedy = f"{utility} is a utility: `decide` gives its expectation"
            raise AbduceError("unknown-variable", f"there is no variable {typed}", remedy)
        variable = self.variables[name]
        if name in (f"previous {variable.plain}", f"initial {variable.plain}"):
            remedy = f"ask about {variable.plain}, with `at N` for another step"
            raise AbduceError("unknown-variable", f"there is no variable {typed}", remedy)
        return variable

    def shown(self, names: Iterable[str]) -> tuple[str, ...]:
        """As users know them, each once: a helper goes by the variable that it serves."""
        return tuple(dict.fromkeys(self.variables[name].shown for name in names))

    def in_declared_order(self, names: Iterable[str]) -> list[str]:
        return sorted(names, key=self.position.__getitem__)

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """These variables and everything above them."""
        return graph.reachable(self.parents, names)

    def descendants(self, names: Iterable[str]) -> set[str]:
        """These variables and everything below them."""
        return graph.reachable(self.children, names)

    def require_numbers(self, names: Iterable[str] | None = None) -> None:
        """Refuses if these variables, or all of them, depend on one that has no numbers."""
        if self.unnumbered:
            needed = self.variables if names is None else self.ancestors(names)
            if lacking := [name for name in self.unnumbered if name in needed]:
                if chosen := [name for name in lacking if name in self.decisions]:
                    obstacle = cast("Decision", self.distributions[chosen[0]]).obstacle
                    message = f"there are no probabilities for {chosen[0]}: {obstacle}"
                    remedy = f"in the shell, `decide` advises, and `{chosen[0]} = OPTION` takes it"
                    raise AbduceError("no-numbers", message, remedy)
                if not (lacking := [name for name in self.lacking if name in needed]):
                    message = "this network runs through time, and that needs a single moment"
                    remedy = "consult it with `step`, or unroll it with `abduce convert --steps N`"
                    raise AbduceError("dynamic", message, remedy)
                raise AbduceError(
                    "no-numbers",
                    f"there are no probabilities for {words.listing(lacking)}",
                    "write a prior, table or gate for each, or fit them with `abduce learn`",
                )

    def discrete(self, name: str) -> Discrete:
        """The table or gate of a discrete variable."""
        distribution = self.distributions[name]
        if not (distribution.has_numbers and self.sizes[name]):
            self.require_numbers([name])
            raise AbduceError("real-variable", f"{name} is a real variable, and has no states")
        return cast("Discrete", distribution)

    def gate(self, name: str) -> Gate:
        """The distribution of a variable that has a `lowest_state`."""
        return cast("Gate", self.distributions[name])

    def real(self, name: str) -> Gaussian:
        """The distribution of a real variable that has its numbers."""
        return cast("Gaussian", self.distributions[name])

    def table(self, name: str) -> Floats:
        """P(variable | parents) in full, even for a gate; refused if that is past the limit."""
        return self.discrete(name).expand([self.sizes[parent] for parent in self.parents[name]])

    def replacing(
        self,
        distributions: Iterable[Distribution] = (),
        variables: Iterable[Variable] = (),
        utilities: Iterable[Utility] = (),
    ) -> Self:
        """A network with these in place of their namesakes; new variables go last."""
        network = self.with_only(
            {**self.variables, **{each.name: each for each in variables}}.values(),
            {**self.distributions, **{each.variable: each for each in distributions}}.values(),
            {**self.utilities, **{each.variable: each for each in utilities}}.values(),
        )
        network.warnings = ()  # They were about what was read.
        return network

    @property
    def declared(self) -> "Network":
        """The network as it was before `assigning`."""
        return self._declared or self

    def assigning(self, values: Mapping[str, float]) -> "Network":
        """With these values in place of any assigned before, and the way back to the declared."""
        if values == self.assigned or not values:
            return self if values else self.declared
        network = self.declared.with_parameters(values)
        network._declared, network.assigned = self.declared, dict(values)
        return network

    def with_parameters(self, values: Mapping[str, float]) -> Self:
        """With all that follows from these values worked out afresh."""
        parameters, distributions, variables = self.revised(values)
        utilities = [each.with_parameters(parameters) for each in self.utilities.values()]
        network = self.replacing(distributions, variables, utilities)
        network.parameters = parameters
        return network

    def revised(
        self, values: Mapping[str, float]
    ) -> tuple[Parameters, list[Distribution], list[Variable]]:
        """The parameters, and what changes with them. Refuses a number that leaves its range."""
        parameters = with_new_values(self.parameters, values)
        below = [name for name, each in parameters.items() if each is not self.parameters[name]]
        distributions, variables = [], []
        for name in self.in_declared_order({n for each in below for n in self.users.get(each, ())}):
            distribution = self.distributions[name]
            with within(f"the {distribution.keyword} of {name}"):
                distributions.append(distribution.with_parameters(parameters))
            with within(f"the costs of {name}"):
                variables.append(self.variables[name].with_parameters(parameters))
        return parameters, distributions, variables

    @cached_property
    def users(self) -> Mapping[str, set[str]]:
        """For a parameter, the variables whose numbers or costs name it."""
        users: dict[str, set[str]] = {}
        for name, variable in self.variables.items():
            for expression in (*variable.expressions, *self.distributions[name].expressions):
                for parameter in expression.names:
                    users.setdefault(parameter, set()).add(name)
        return users

    def intervened(self, settings: Mapping[str, str | float]) -> Self:
        """The network with these variables set by hand, and so cut off from their causes."""
        return self.replacing(self.set_to(name, value) for name, value in settings.items())

    def set_to(self, name: str, value: str | float) -> Distribution:
        """The distribution of a variable that was set by hand."""
        states = self.variables[name].states
        chances = np.array([state == value for state in states], float)
        own = Table.of(name, (), chances) if states else Gaussian.of(name, {}, float(value))
        return replace(own, is_intervention=True)


def _check_variable(variable: Variable, declared: Container[str]) -> None:
    name, states = variable.name, set(variable.states)
    if name in declared:
        _refuse(f"{name} is declared twice")
    if len(states) < len(variable.states):
        _refuse(f"{name} has the same state twice")
    if not states.issuperset(variable.faults):
        _refuse(f"a fault of {name} is not one of its states")
    if not states.issuperset([*variable.complaints, *dict(variable.phrases)]):
        _refuse(f"a complaint or phrase of {name} is not for one of its states")
    if variable.cuts and sorted(variable.cuts.states) != sorted(states):
        _refuse(f"the cuts of {name} do not name each of its states once")


def _check_distribution(
    distribution: Distribution, sizes: Mapping[str, int], given: Container[str]
) -> None:
    name, parents = distribution.variable, distribution.parents
    try:
        size, parent_sizes = sizes[name], {parent: sizes[parent] for parent in parents}
    except KeyError as error:
        _refuse(f"the distribution of {name} names {error.args[0]}, which is not declared")
    if name in given:
        _refuse(f"{name} has two distributions")
    if len(parent_sizes) < len(parents):
        _refuse(f"{name} has the same parent twice")
    if size and 0 in parent_sizes.values():
        _refuse(f"{name} is discrete, so it cannot have a real parent")
    if not distribution.fits(size, parent_sizes):
        _refuse(f"the numbers of {name} do not fit its states and parents")


def _check_probabilities(distributions: Iterable[Distribution]) -> None:
    """Checks rows of equal width together, since a call for each table would dominate loading."""
    by_width: dict[int, dict[str, Floats]] = {}
    for each in distributions:
        if (rows := each.probabilities) is not None:
            by_width.setdefault(rows.shape[1], {})[each.variable] = rows
    for group in by_width.values():
        if not _add_up(np.concatenate(list(group.values()))):
            culprit = next(name for name, rows in group.items() if not _add_up(rows))
            _refuse(f"a row of {culprit} is not a set of probabilities that add up to 1")


def _add_up(rows: Floats) -> bool:
    return bool(rows.min() >= 0 and np.abs(rows @ np.ones(rows.shape[1]) - 1).max() < 1e-9)


def _refuse(message: str) -> NoReturn:
    raise AbduceError("invalid-network", message)
