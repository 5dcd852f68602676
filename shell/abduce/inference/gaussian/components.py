"""Brings real variables to the discrete engine, a connected group of them at a time."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple, TypeVar

import numpy as np

from abduce.inference.gaussian.elimination import System
from abduce.model import graph
from abduce.model.arrays import Floats, Ints
from abduce.model.network import Network
from abduce.support.budget import DEFAULT, Budget
from abduce.support.caching import cached_property


class Conditioned(NamedTuple):
    """Arrays with an axis for the cases, then one for each of `parents`."""

    parents: tuple[str, ...]
    log_density: Floats
    """Of each case's readings."""
    means: dict[str, Floats]
    variances: dict[str, Floats]


def components(
    network: Network,
    observed: Collection[str] = (),
    *,
    within: Sequence[str] | None = None,
    states: Mapping[str, int] | None = None,
) -> list["Component"]:
    """The groups whose densities multiply, in declared order, of all reals or `within` one group.

    A variable that is `observed` in every case does not connect its children, so naming these
    gives smaller groups with fewer discrete parents each. So does giving parents' known `states`.
    """
    reals = network.reals if within is None else within
    linking = {name for name in reals if name not in observed}
    links = {name: [each for each in network.parents[name] if each in linking] for name in reals}
    return [
        Component(network, tuple(network.in_declared_order(group)), states or {})
        for group in graph.components(links)
    ]


class Component:
    def __init__(self, network: Network, reals: tuple[str, ...], states: Mapping[str, int]) -> None:
        self.network, self.reals, self._states = network, reals, states
        self._links = {
            name: [parent for parent in network.parents[name] if not network.sizes[parent]]
            for name in reals
        }
        self.inputs = tuple(
            network.in_declared_order({p for each in self._links.values() for p in each} - {*reals})
        )
        """The observed real parents that belong to other groups."""

    @cached_property
    def parents(self) -> tuple[str, ...]:
        """The discrete ones whose state is open."""
        return self._discrete_parents(self.reals)

    def parents_for(self, names: Iterable[str]) -> tuple[str, ...]:
        """The discrete parents that readings or targets with these names depend on."""
        return self._discrete_parents(self._above(names))

    def condition(
        self, readings: Mapping[str, Floats], targets: Iterable[str] = (), budget: Budget = DEFAULT
    ) -> Conditioned:
        """Readings are by case, NaN where missing; with none there is one case.

        Names from other groups are ignored, except that each of `inputs` needs its readings.
        """
        cases = len(next(iter(readings.values()), [0]))
        targets = [name for name in targets if name in self._links]
        given = {
            name: np.asarray(readings[name], float)
            for name in (*self.reals, *self.inputs)
            if name in readings and not np.isnan(readings[name]).all()
        }
        names = self._above([*given, *targets] if cases else [])
        self.network.require_numbers(names)
        system = System(self.network, names, self._discrete_parents(names), given, self._states)
        shape = (cases, *system.shape)
        step = system.cases_at_once(cases, len(targets), budget)
        log_density = np.empty(shape)
        means = {name: np.empty(shape) for name in targets}
        variances = {name: np.empty(shape) for name in targets}
        for start in range(0, cases, step):
            budget.check()
            part = slice(start, start + step)
            log_density[part], moments = system.solve(part, targets)
            for name, (mean, variance) in zip(targets, moments, strict=True):
                means[name][part], variances[name][part] = mean, variance
        return Conditioned(system.parents, log_density, means, variances)

    def _above(self, names: Iterable[str]) -> list[str]:
        own = [name for name in names if name in self._links]
        return self.network.in_declared_order(graph.reachable(self._links, own, {*self.inputs}))

    def _discrete_parents(self, names: Iterable[str]) -> tuple[str, ...]:
        network = self.network
        parents = {each for name in names for each in network.parents[name] if network.sizes[each]}
        return tuple(network.in_declared_order(p for p in parents if p not in self._states))


Group = tuple[str, ...]
Reading = TypeVar("Reading")

_FEW, _MOST_IN_ONE_PLAN = 64, 1024
"""Combinations of a group's states."""
_WORTH_SORTING, _AT_ONCE = 2**18, 2**23
"""Those, times the cases."""


class Mixture(NamedTuple):
    """A real variable's mean and variance in each case and each joint state of a group."""

    group: Group
    means: Floats
    variances: Floats

    def moments(self, posterior: Floats) -> Floats:
        """A line of (mean, sd) for each case, from the group's posterior in each."""
        if not self.group:
            lines = np.empty((len(posterior), 2))
            lines[:, 0], lines[:, 1] = self.means, np.sqrt(self.variances)
            return lines
        weights, means, variances = (
            each.reshape(len(each), -1)
            for each in np.broadcast_arrays(posterior, self.means, self.variances)
        )
        # Measured from the likeliest mean, so that a reading comes back exactly as it was given.
        centre = means[np.arange(len(means)), weights.argmax(axis=1)]
        away = means - centre[:, None]
        shift = (weights * away).sum(axis=1)
        variance = (weights * (variances + (away - shift[:, None]) ** 2)).sum(axis=1)
        return np.stack([centre + shift, np.sqrt(variance)], axis=-1)


class Weighed(NamedTuple):
    logs: dict[Group, Floats]
    """The readings' log density, cases first, less each case's largest."""
    offset: Floats
    """What was taken off."""
    mixtures: dict[str, Mixture]


class Readings:
    """Turns readings into weights on their discrete parents, and real targets into mixtures."""

    def __init__(self, network: Network, budget: Budget) -> None:
        self._network, self._sizes, self._budget = network, network.sizes, budget
        self._components = components(network)
        self._component_of = {
            name: at for at, component in enumerate(self._components) for name in component.reals
        }
        constants = {name: network.distributions[name].constant for name in network.reals}
        self._constants = {name: value for name, value in constants.items() if value is not None}
        """Set by an intervention, and so as good as read."""
        self._remembered: dict[tuple[int, bool], tuple[Any, list[Weighed]]] = {}
        self.groups = tuple(dict.fromkeys(c.parents for c in self._components if c.parents))
        """The indicators of a plan that serves any findings."""
        self.fit_one_plan = all(
            len(each.reals) == 1 or self._combinations(each.parents) <= _MOST_IN_ONE_PLAN
            for each in self._components
        )
        """If not, plans are better made for the findings, which split the groups."""

    def weigh(
        self,
        readings: Mapping[str, Floats],
        targets: Collection[str],
        cases: int,
        known: Mapping[str, int],
    ) -> Weighed:
        """The groups leave out the `known` variables."""
        shares = [
            share
            for at, (read, asked) in self._by_component(readings, targets)
            for share in self._shares(self._components[at], read, asked, False, known)
        ]
        return _gathered(shares, cases)

    def weigh_one(
        self,
        readings: Mapping[str, float],
        targets: Collection[str],
        whole: bool,
        known: Mapping[str, int],
    ) -> Weighed:
        """Remembered, since a new finding leaves most components as they were.

        With `whole`, the groups are among `groups`.
        """
        shares, unread = [], [name for name in targets if name not in readings]
        for at, (read, asked) in self._by_component(readings, unread):
            component = self._components[at]
            own = {name: known[name] for name in component.parents if name in known}
            # Checking that findings are possible needs no targets, and must not evict them.
            place, query = (at, bool(asked)), (read, asked, whole, own)
            if place not in self._remembered or self._remembered[place][0] != query:
                columns = {name: np.array([reading]) for name, reading in read.items()}
                found = list(self._shares(component, columns, asked, whole, own))
                self._remembered[place] = query, found
            shares += self._remembered[place][1]
        weighed = _gathered(shares, 1)
        for name in readings.keys() & targets:
            weighed.mixtures[name] = Mixture((), np.array(readings[name]), np.zeros(()))
        return weighed

    def parts(
        self,
        columns: Mapping[str, Any],
        count: int,
        shared: Collection[str],
        targets: Collection[str],
    ) -> list[Ints]:
        """The cases in sets that are each best answered as one batch.

        A reading splits a group only if every case has it, and a group's weights must fit memory.
        """
        sizes = self._sizes
        missing = {name: np.isnan(each) for name, each in columns.items() if not sizes[name]}
        missing |= {name: np.zeros(1, bool) for name in shared if not sizes[name]}
        missing = {name: each for name, each in missing.items() if not each.all()}
        numbers = 1
        for at, (read, asked) in self._by_component(missing, [n for n in targets if not sizes[n]]):
            complete = {name for name, gaps in read.items() if not gaps.any()}
            complete.update(self._constants.keys() - read.keys())
            for part in self._split(self._components[at], complete, {}):
                combinations = self._combinations(part.parents_for([*read, *asked]))
                numbers += combinations * (2 + 4 * len(asked))
                links = [name for name in part.reals if name in read and name not in complete]
                if links and combinations > _FEW and combinations * count > _WORTH_SORTING:
                    link = max(links, key=lambda name: len(self._network.children[name]))
                    if self._network.children[link] or combinations > _MOST_IN_ONE_PLAN:
                        return [np.flatnonzero(~read[link]), np.flatnonzero(read[link])]
        return np.array_split(np.arange(count), min(count, count * numbers // _AT_ONCE + 1))

    def _by_component(
        self, readings: Mapping[str, Reading], targets: Iterable[str]
    ) -> list[tuple[int, tuple[dict[str, Reading], list[str]]]]:
        work: dict[int, tuple[dict[str, Reading], list[str]]] = {}
        for name, reading in readings.items():
            work.setdefault(self._component_of[name], ({}, []))[0][name] = reading
        for name in targets:
            work.setdefault(self._component_of[name], ({}, []))[1].append(name)
        return sorted(work.items())

    def _split(
        self, component: Component, read: Collection[str], states: Mapping[str, int]
    ) -> list[Component]:
        if not states and (len(component.reals) == 1 or len(component.parents) < 2):
            return [component]
        return components(self._network, read, within=component.reals, states=states)

    def _shares(
        self,
        component: Component,
        read: Mapping[str, Floats],
        asked: list[str],
        whole: bool,
        states: Mapping[str, int],
    ) -> Iterator[Weighed]:
        if whole:
            yield self._share(component.condition(read, asked, self._budget), component.parents)
            return
        cases = len(next(iter(read.values()), [0]))
        constants = [name for name in component.reals if name in self._constants]
        read = {**{name: np.full(cases, self._constants[name]) for name in constants}, **read}
        gaps = {name: np.isnan(column) for name, column in read.items()}
        seen = {name for name, each in gaps.items() if not each.all()}
        wanted = set(asked)
        for part in self._split(component, {name for name in seen if not gaps[name].any()}, states):
            own = [name for name in part.reals if name in seen]
            targets = [name for name in part.reals if name in wanted]
            if not own and not targets:
                continue
            # A target depends on the discrete parents above it and the readings, and no others.
            sets: dict[Group, list[str]] = {(): targets}
            if len(targets) > 1 and self._combinations(part.parents_for(own + targets)) > _FEW:
                sets = {}
                for name in targets:
                    sets.setdefault(part.parents_for([*own, name]), []).append(name)
            # The largest goes first, so that a refusal comes at once.
            for at, group in enumerate(sorted(sets, key=self._combinations, reverse=True)):
                given = part.condition(read, sets[group], self._budget)
                if at:
                    given.log_density[:] = 0
                yield self._share(given, given.parents)

    def _share(self, given: Conditioned, group: Group) -> Weighed:
        shape = [self._sizes[name] if name in given.parents else 1 for name in group]
        mixtures = {
            name: Mixture(
                group, means.reshape(-1, *shape), given.variances[name].reshape(-1, *shape)
            )
            for name, means in given.means.items()
        }
        density = given.log_density.reshape(-1, *shape)
        if given.parents != group:
            density = np.broadcast_to(density, (len(density), *[self._sizes[n] for n in group]))
        scaled, offset = _scaled(density)
        return Weighed({group: scaled} if group else {}, offset, mixtures)

    def _combinations(self, group: Group) -> int:
        return prod(self._sizes[name] for name in group)


def _scaled(logs: Floats) -> tuple[Floats, Floats]:
    largest = logs.max(axis=tuple(range(1, logs.ndim)), keepdims=True)
    return logs - np.where(largest > -np.inf, largest, 0), largest.ravel()


def _gathered(shares: Iterable[Weighed], cases: int) -> Weighed:
    logs: dict[Group, Floats] = {}
    mixtures, offset = {}, np.zeros(cases)
    for share in shares:
        offset += share.offset
        mixtures.update(share.mixtures)
        for group, density in share.logs.items():
            if group in logs:
                density, more = _scaled(logs[group] + density)
                offset += more
            if len(density) < cases:
                density = np.broadcast_to(density, (cases, *density.shape[1:]))
            logs[group] = density
    return Weighed(logs, offset, mixtures)
