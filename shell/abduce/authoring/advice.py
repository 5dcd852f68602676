"""What is valid in a network, but probably not what its author meant."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from abduce.authoring.gate_fitting import discretes, fit_gate
from abduce.io.language.terminals import quote
from abduce.model.arrays import Bools, Floats, alike
from abduce.model.distributions import Discrete, Gate
from abduce.model.dynamic import carried
from abduce.model.network import Network
from abduce.support import words
from abduce.support.budget import DEFAULT, Budget
from abduce.support.errors import TooLarge

LARGE_TABLE = 8
"""The fewest rows for which a gate is suggested."""

MOST_VARIABLES = 5000
"""Past this, only the states that a variable's parents rule out one by one are found."""


class Remark(NamedTuple):
    code: str
    message: str
    help: str
    variable: str
    about: Literal["declaration", "numbers"] = "declaration"
    parent: str = ""
    """The parent to point at, among the numbers."""


class Fault(NamedTuple):
    variable: str
    state: int


def advise(network: Network, budget: Budget = DEFAULT) -> Iterator[Remark]:
    if network.is_dynamic:
        yield from _through_time(network, budget)
        return
    alone, numbered = _unconnected(network.diagram), discretes(network)
    for name in filter(network.variables.__contains__, alone):
        remedy = "link it to a cause or an effect, or remove it"
        yield Remark("unconnected", f"{name} is linked to nothing", remedy, name)
    for name in (name for name, size in network.sizes.items() if size == 1):
        message = f"{name} has only one state, {network.variables[name].states[0]}"
        yield Remark("one-state", message, "add the others; or, for a label, drop the colon", name)
    yield from _never_occurring(network, budget)
    yield from _idle_links(network)
    for table in numbered.values():
        if len(table.rows) >= LARGE_TABLE:
            yield from _could_be_gate(table)
    if any(variable.faults for variable in network.variables.values()):
        yield from _lookalikes(network, set(alone))


def _through_time(network: Network, budget: Budget) -> Iterator[Remark]:
    """A state that cannot occur at first may come later, and a sign may show a step late."""
    from abduce.inference.temporal.filter import carrier_for

    for name in _unconnected(network):
        if name in network.present and f"previous {name}" not in network.variables:
            remedy = "link it to a cause or an effect, or remove it"
            yield Remark("unconnected", f"{name} is linked to nothing", remedy, name)
    yield from _idle_links(network)
    if obstacle := getattr(carrier_for(network, budget), "obstacle", None):
        message = f"only a few steps can be worked out, as {obstacle.message}"
        remedy = "let fewer variables be `previous` or `constant`"
        yield Remark("much-to-carry", message, remedy, next(iter(carried(network).values())))
    elif not any(network.sizes[name] for name in carried(network)):
        yield from _hidden_switches(network)


def _hidden_switches(network: Network) -> Iterator[Remark]:
    """The Kalman filter needs the discrete parents of real variables at every step."""
    reals = [name for name in network.present if not network.sizes[name]]
    steered = {parent: name for name in reals for parent in network.parents[name]}
    for switch, name in steered.items():
        if network.sizes[switch] and not network.variables[switch].is_observable:
            message = (
                f"only a few steps can be worked out unless {switch} is known at each,"
                f" as the real variable {name} depends on it"
            )
            remedy = "give it an `ask` if it is always known, or else make what is carried discrete"
            yield Remark("much-to-carry", message, remedy, switch)


def _idle_links(network: Network) -> Iterator[Remark]:
    for name, distribution in network.distributions.items():
        for parent in distribution.idle_parents(network.sizes):
            message = f"{parent} makes no difference to {name}"
            remedy = f"make the numbers depend on {parent}, or remove it as a parent"
            yield Remark("idle-link", message, remedy, name, "numbers", parent)


def _unconnected(network: Network) -> list[str]:
    """In a draft that has no links yet, that would be every variable, and no news."""
    if not any(network.parents.values()):
        return []
    return [
        name for name in network.variables if not network.parents[name] + network.children[name]
    ]


def _never_occurring(network: Network, budget: Budget) -> Iterator[Remark]:
    for name, states in impossible_states(network, budget).items():
        distribution = network.discrete(name)
        positions = [network.variables[name].states.index(state) for state in states]
        if not distribution.parents:
            remedy = "its prior is 0: if that is only rare, give a small probability"
        elif (rows := distribution.probabilities) is not None and not rows[:, positions].any():
            remedy = "no row gives it a chance: if it is only rare, give a small probability"
        else:
            remedy = f"it needs states of {words.listing(distribution.parents)} that never occur"
            remedy += " together" * (len(distribution.parents) > 1)
        message = f"{name} can never be {words.listing(states, 'or')}"
        yield Remark("impossible-state", message, remedy, name, "numbers")


def _could_be_gate(table: Discrete) -> Iterator[Remark]:
    fit = fit_gate(table)
    if fit is None or 2 * len(fit.gate.rows) > len(table.rows) or _distorts(table, fit.gate):
        return
    gate = fit.gate
    closeness = "" if fit.error < 1e-9 else f", to within {1.05 * fit.error:.2g}"
    yield Remark(
        "could-be-gate",
        f"the {len(table.rows):,} rows of {table.variable} are a {gate.kind}"
        f" of {len(gate.rows)} lines{closeness}",
        "`abduce convert FILE NEW.kb --gates` writes it out",
        table.variable,
        "numbers",
    )


def _distorts(table: Discrete, gate: Discrete) -> bool:
    """A table of tiny probabilities is close to any gate of tiny ones, without being it."""
    values = table.full_table
    assert values is not None
    ratios = gate.expand(values.shape[:-1])[values > 0] / values[values > 0]
    return bool(ratios.min() < 0.5 or ratios.max() > 2)


def _lookalikes(network: Network, unconnected: set[str]) -> Iterator[Remark]:
    def named(faults: list[Fault]) -> str:
        states = [(name, network.variables[name].states[state]) for name, state in faults]
        return words.listing(
            n if s == network.variables[n].implied else f"{n} = {quote(s)}" for n, s in states
        )

    symptoms = Symptoms(network)
    if not symptoms.observable:
        return
    if unseen := [name for name in symptoms.unseen() if name not in unconnected]:
        message = f"nothing observable depends on {words.listing(unseen, 'or')}"
        effects = network.in_declared_order({c for name in unseen for c in network.children[name]})
        remedy = "add a symptom or a test as an effect"
        if effects:
            remedy = f"give {words.listing(effects, 'or', 3)} an `ask` or a `cost`, or add a test"
        yield Remark("unobservable-fault", message, remedy, unseen[0])
    remedy = "add a test that responds to only one of them, or merge them into one fault"
    told: set[Fault] = set()
    for through, faults in symptoms.funnels():
        told.update(faults)
        message = f"{named(faults)} show only through {through}, so no test singles one out"
        yield Remark("indistinguishable-faults", message, remedy, faults[0].variable)
    for faults in symptoms.twins():
        if not told.issuperset(faults):
            message = f"{named(faults)} have just the same effects, so no test tells them apart"
            yield Remark("indistinguishable-faults", message, remedy, faults[0].variable)


def impossible_states(network: Network, budget: Budget = DEFAULT) -> dict[str, list[str]]:
    """For each variable that has any, the states that can never occur."""
    numbered = discretes(network)
    possible: dict[str, Bools] = {}
    """Whether each state may be possible. A variable that is left out has no restriction."""
    doubtful: set[str] = set()
    """Where zeros might combine to exclude more, through parents that depend on each other."""
    for name in network.order:
        distribution, parents = numbered.get(name), network.parents[name]
        if distribution is None or distribution.rows.all():
            continue
        masks = {p: possible.get(p, np.ones(network.sizes[p], bool))[None] for p in parents}
        possible[name] = distribution.predict(masks, network.sizes, bool)[0]
        # Parents that have no zeros of their own occur in every combination.
        if (parents[1:] and possible.keys() & parents) or doubtful.intersection(parents):
            doubtful.add(name)
    doubtful -= network.descendants(network.unnumbered)
    if doubtful:
        _settle(network, doubtful, possible, budget.aside)
    return {
        name: [network.variables[name].states[at] for at in np.flatnonzero(~possible[name])]
        for name in network.in_declared_order(possible)
        if not possible[name].all()
    }


def _settle(
    network: Network, doubtful: set[str], possible: dict[str, Bools], budget: Budget
) -> None:
    """Propagates, and confirms each new zero in logarithms, which tell it from a tiny number."""
    if len(network.ancestors(doubtful)) > MOST_VARIABLES:
        return
    from abduce.inference.exact.engine import ExactEngine

    engine = ExactEngine(network, budget)
    with suppress(TooLarge):
        if budget.allows(engine.cost({}, doubtful)):
            beliefs = engine.beliefs({}, doubtful)
            for name in network.in_declared_order(doubtful):
                if (zeros := possible[name] & (beliefs.array(name) == 0)).any():
                    states = np.flatnonzero(zeros)
                    possible[name][states] = engine.batch({name: states}).log_evidence > -np.inf


class Symptoms:
    """How a network's faults reach its observable variables."""

    def __init__(self, network: Network) -> None:
        self.network, self._numbered = network, discretes(network)
        self.observable = set(network.observable)
        self._relevant = network.ancestors(self.observable)
        self.effects = {
            name: tuple(child for child in network.children[name] if child in self._relevant)
            for name in self._relevant
        }
        """The children that are observable, or lead to something that is."""
        self._sealed: set[str] = set()
        """Variables that, with all that is above them, are seen only through their one effect."""
        self._faults: list[Fault] = []
        """Those that nothing observable bears on except through their effects."""
        for name in network.order:
            hidden = name in self._relevant and name not in self.observable
            if hidden and self._sealed.issuperset(network.parents[name]):
                variable = network.variables[name]
                self._faults += [Fault(name, variable.states.index(s)) for s in variable.faults]
                if len(self.effects[name]) == 1:
                    self._sealed.add(name)
        self._faults.sort(key=lambda fault: (network.position[fault.variable], fault.state))
        self._gate = cache(self._as_gate)

    def unseen(self) -> list[str]:
        """The fault variables that are independent of everything observable."""
        seen = self.network.descendants(self._relevant)
        variables = self.network.variables.values()
        return [each.name for each in variables if each.faults and each.name not in seen]

    def funnels(self) -> Iterator[tuple[str, list[Fault]]]:
        """Faults that show only by pushing one two-state variable the same way, with it."""
        ends: dict[Fault, Fault] = {}
        groups: dict[Fault, list[Fault]] = {}
        for fault in self._faults:
            if pushed := self._pushed(fault, self.network.variables[fault.variable].healthy):
                path = []
                while pushed not in ends and (further := self._pushed(pushed, [1 - pushed.state])):
                    path.append(pushed)
                    pushed = further
                end = ends.setdefault(pushed, pushed)
                ends.update(dict.fromkeys(path, end))
                groups.setdefault(end, []).append(fault)
        for end, faults in groups.items():
            if len({fault.variable for fault in faults}) > 1:
                yield end.variable, faults

    def twins(self) -> Iterator[list[Fault]]:
        """Faults that, each alone, give the observable variables just the same distribution."""
        candidates: dict[tuple[str, ...], list[Fault]] = {}
        for fault in self._faults:
            candidates.setdefault(self.effects[fault.variable], []).append(fault)
        for effects, faults in candidates.items():
            distributions = map(self._numbered.get, effects)
            numbers = [each for each in distributions if each and not each.uses]
            # Only tables and plain gates can be compared cause by cause.
            numbers = [e for e in numbers if e.full_table is not None or e.lowest_state is not None]
            if len(faults) < 2 or len(numbers) < len(effects):
                continue
            gates = [self.network.gate(e.variable) for e in numbers if e.lowest_state is not None]
            by_draws: dict[bytes, list[list[Fault]]] = {}
            for fault in faults:
                draws = [self._draws(gate, fault)[fault.state] for gate in gates]
                groups = by_draws.setdefault(b"".join(each.tobytes() for each in draws), [])
                for group in groups:
                    if all(self._act_alike(each, fault, group[0]) for each in numbers):
                        group.append(fault)
                        break
                else:
                    groups.append([fault])
            yield from (group for groups in by_draws.values() for group in groups if group[1:])

    def _draws(self, gate: Gate, fault: Fault) -> Floats:
        return gate.draws_of(fault.variable, self.network.sizes[fault.variable])

    def _pushed(self, cause: Fault, others: list[int]) -> Fault | None:
        """The state of its one effect that this state makes likelier than the `others` do."""
        if cause.variable not in self._sealed or not others:
            return None
        (effect,) = self.effects[cause.variable]
        table = self._numbered.get(effect)
        if table is None or self.network.sizes[effect] != 2:
            return None
        if gate := self._gate(table):
            raised = self._draws(gate, cause)[:, 1]
            lifts = raised[cause.state] > raised[others].max() and gate.draws[-1, 0] > 0
            return Fault(effect, gate.levels[1]) if lifts else None
        # Otherwise a parent that can be observed might decide which of the faults matters.
        if (values := table.full_table) is None or not self._sealed.issuperset(table.parents):
            return None
        chances = np.moveaxis(values[..., 0], table.parents.index(cause.variable), 0)
        change = chances[cause.state] - chances[others]
        rises, falls = (change > 0).any(), (change < 0).any()
        return Fault(effect, int(falls)) if rises != falls else None

    def _as_gate(self, distribution: Discrete) -> Gate | None:
        """The gate that it is, or that it is a table of."""
        if distribution.lowest_state is not None:
            return self.network.gate(distribution.variable)
        fit = None if self._sealed.issuperset(distribution.parents) else fit_gate(distribution)
        return fit.gate if fit else None

    def _act_alike(self, effect: Discrete, one: Fault, other: Fault) -> bool:
        settings = [dict([one]), dict([other])]
        if one.variable != other.variable:
            healthy = {
                fault.variable: self.network.variables[fault.variable].healthy
                for fault in (one, other)
            }
            if any(len(states) != 1 for states in healthy.values()):
                return False
            settings = [{name: at for name, (at,) in healthy.items()} | each for each in settings]
        if (values := effect.full_table) is not None:
            left, right = (
                values[tuple(each.get(parent, slice(None)) for parent in effect.parents)]
                for each in settings
            )
            return bool(alike(left, right).all())
        gate = self.network.gate(effect.variable)
        drawn = [
            sorted(self._draws(gate, Fault(*pair))[pair[1]].tolist() for pair in each.items())
            for each in settings
        ]
        return drawn[0] == drawn[1]
