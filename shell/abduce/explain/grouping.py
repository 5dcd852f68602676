"""Sorts findings by what they speak of: a cause, an effect that they come through, or a rival.

Nothing here is printed, so on a costly case an approximation may stand in for a query.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from abduce.explain.hypothesis import NOTHING, Names, Posteriors, WhatIf, side
from abduce.explain.trails import Kind
from abduce.model.arrays import Floats, ratio
from abduce.model.findings import in_state
from abduce.model.network import Network

CAUSES, SHARED_CAUSES, SIGNS, RIVALS, LESSER, REST = range(6)
"""The sections of an account, in their order."""

LEAST_SHARE = 0.35
"""Of a finding's effect, for a variable to be named as what it speaks of."""
MOST_RIVALS = 3
_MOST_FINDINGS, _MOST_GATES = 64, 12


class Group(NamedTuple):
    section: int
    way: int
    """1 if its findings speak for the hypothesis, -1 if against, and 0 if they differ."""
    pulls: Mapping[str, float]
    """Its findings, each with its own strength."""
    about: str | None = None
    sides: tuple[int, ...] = (0,)
    """In a comparison, those that its findings move."""

    @property
    def message(self) -> tuple[int, int, tuple[int, ...], str | None]:
        """Groups for which this is the same may share a row."""
        rival = self.about if self.section == RIVALS else None
        return self.section, self.way, self.sides, rival

    @property
    def names(self) -> Names:
        return frozenset(self.pulls)

    @property
    def ranked(self) -> list[str]:
        """The strongest first."""
        return ranked(self.pulls)

    @property
    def size(self) -> float:
        return round(sum(map(abs, self.pulls.values())), 6)

    def joined(self, other: "Group") -> "Group":
        way = self.way if self.way == other.way else 0
        about = self.about if self.about == other.about else None
        return self._replace(way=way, pulls={**self.pulls, **other.pulls}, about=about)


def ranked(pulls: Mapping[str, float]) -> list[str]:
    return sorted(pulls, key=lambda name: (-round(abs(pulls[name]), 6), name))


def is_suspect(network: Network, name: str, has_faults: bool) -> bool:
    """A fault; or, where none is marked, a variable without causes."""
    name = network.variables[name].plain
    return bool(network.variables[name].faults) if has_faults else not network.parents[name]


def can_be_named(network: Network, name: str) -> bool:
    """Whether it has states, and is no hidden helper."""
    return bool(network.sizes[name]) and network.variables[name].shown == name


def marks_faults(network: Network) -> bool:
    return any(each.faults for each in network.variables.values())


def is_costly(posteriors: Posteriors) -> bool:
    """Whether a what-if for each finding is too much: each present gate may double the work."""
    distributions, findings = posteriors.network.distributions, posteriors.findings
    carried = (distributions[name].carried_states(each.known) for name, each in findings.items())
    gates = sum((each or 0) > 1 for each in carried)
    return len(findings) > _MOST_FINDINGS or gates > _MOST_GATES


def grouped(posteriors: Posteriors, kinds: Mapping[str, Kind]) -> list[Group]:
    """Findings that do nothing by themselves form a group in the section `REST`."""
    groups: dict[tuple[int, int, tuple[int, ...], str], Group] = {}
    for name, own in _Sorter(posteriors, kinds).singles():
        is_rival = own.section == RIVALS and own.about
        apart = own.about or ("" if own.section >= RIVALS else name)
        key = own.section, 0 if is_rival else own.way, own.sides, apart
        groups[key] = groups[key].joined(own) if key in groups else own
    return list(groups.values())


class _Round(NamedTuple):
    """Findings of one kind, each weighed given the `context`."""

    section: int
    names: Sequence[str]
    context: Names
    between: Sequence[str]
    """The variables that they may come through."""


class _Sorter:
    def __init__(self, posteriors: Posteriors, kinds: Mapping[str, Kind]) -> None:
        self.posteriors, self.network = posteriors, posteriors.network
        self.of_kind: dict[Kind, list[str]] = defaultdict(list)
        for name, kind in kinds.items():
            self.of_kind[kind].append(name)
        self.is_costly = is_costly(posteriors)
        self.has_faults = marks_faults(self.network)
        self.upstream = self.network.ancestors(posteriors.subjects)

    def singles(self) -> Iterator[tuple[str, Group]]:
        signs, shared = self.of_kind["diagnostic"], self.of_kind["common cause"]
        for each in self._rounds(self._turncoats()):
            for name, pull, shares, sides in self._pulls(each):
                about = self._about(name, shares, each.section)
                is_shared = about in self.upstream or (name in shared and not signs)
                place = SHARED_CAUSES if is_shared else each.section
                if side(pull):
                    yield name, Group(place, 1 if pull > 0 else -1, {name: pull}, about, sides)
                else:
                    yield name, Group(REST, 0, {name: pull}, sides=sides)

    def _rounds(self, turncoats: Names) -> list[_Round]:
        network, of_kind = self.network, self.of_kind
        target = self.posteriors.hypothesis.name
        causes, signs = frozenset(of_kind["causal"]), frozenset(of_kind["diagnostic"])
        children = network.ancestors(signs).intersection(network.children[target])
        shared = of_kind["common cause"]
        related = network.ancestors([target, *signs, *shared])
        others = related - network.descendants([target]) - causes
        direct = causes | signs - turncoats
        rounds: list[tuple[int, Collection[str], Names, Collection[str]]] = [
            (CAUSES, causes, NOTHING, ()),
            (SIGNS, signs - turncoats, causes, children - signs),
            (RIVALS, shared, direct, others),
            (RIVALS, turncoats.union(of_kind["intercausal"]), direct.union(shared), others),
        ]
        return [
            _Round(section, network.in_declared_order(names), context, self._nameable(between))
            for section, names, context, between in rounds
            if names
        ]

    def _nameable(self, names: Collection[str]) -> list[str]:
        if self.posteriors.versus or self.posteriors.hypothesis.variable.is_real:
            return []
        return self.network.in_declared_order(n for n in names if can_be_named(self.network, n))

    def _turncoats(self) -> Names:
        """Weak signs that in the end do more the other way, by what they say of a rival."""
        if self.is_costly:
            return NOTHING
        posteriors, everything = self.posteriors, self.posteriors.everything
        causes, signs = frozenset(self.of_kind["causal"]), self.of_kind["diagnostic"]
        questions = [WhatIf(causes), WhatIf(everything)]
        questions += (WhatIf(each ^ {name}) for each in (causes, everything) for name in signs)
        # A batch takes longer to plan than to run, so this one serves the likely rounds too.
        # That of the causes stays apart: while they are in every case, the plan is far smaller.
        targets = [*posteriors.subjects]
        likely = (each for each in self._rounds(NOTHING) if each.section != CAUSES)
        for own, between in map(self._questions, likely):
            questions += own
            targets += between
        posteriors.require(questions, [*dict.fromkeys(targets)])

        def turns(own: Names) -> bool:
            first, last = (posteriors.strength(own, each) for each in (causes, everything - own))
            return side(last) * first < 0 and abs(last) > abs(first)

        return frozenset(name for name in signs if len(signs) > 1 and turns(frozenset([name])))

    def _about(self, name: str, shares: Mapping[str, float], section: int) -> str | None:
        """A cause that it shares with the hypothesis, before a fault, before anything else."""
        network = self.network
        above = network.ancestors([name])

        def rank(each: str) -> tuple[bool, bool, float]:
            is_shared = each in self.upstream and each in above and shares[each] >= 0.5
            is_rival = each not in self.upstream and is_suspect(network, each, self.has_faults)
            return is_shared, is_rival, shares[each]

        named = [each for each, share in shares.items() if share >= LEAST_SHARE]
        if section == SIGNS:
            return max(above.intersection(named), key=lambda n: (shares[n], n), default=None)
        return max(named, key=rank, default=None)

    def _contexts(self, own: _Round) -> list[Names]:
        first = NOTHING if self.is_costly else own.context
        # A rival's own rival shows only once all else is known.
        return [first, self.posteriors.everything] if own.section == RIVALS else [first]

    def _questions(self, own: _Round) -> tuple[list[WhatIf], Sequence[str]]:
        """What a round asks, and of which variables beside the subjects."""
        posteriors, contexts = self.posteriors, self._contexts(own)
        between = posteriors.engine.logic.at_hand(posteriors.findings, own.between)
        supposed = (None, True, False) if between else (None,)
        questions = [WhatIf(each, holds) for each in contexts for holds in supposed]
        questions += (WhatIf(each ^ {name}) for each in contexts for name in own.names)
        return questions, between

    def _pulls(self, own: _Round) -> Iterator[tuple[str, float, dict[str, float], tuple[int, ...]]]:
        """Each finding's strength, the share that each variable carries, and whose it is."""
        posteriors, subjects, names = self.posteriors, self.posteriors.subjects, own.names
        if self.is_costly and own.section == RIVALS:
            yield from ((*each, (0,)) for each in self._estimated(names, own.context, own.between))
            return
        contexts, (questions, between) = self._contexts(own), self._questions(own)
        for batch in [[each] for each in questions] if self.is_costly else [questions]:
            posteriors.require(batch, [*subjects, *between])
        for name in names:
            pulls = {each: posteriors.pull(frozenset([name]), each - {name}) for each in contexts}
            best = max(pulls, key=lambda each: abs(pulls[each][0]))
            pull, sides = pulls[best]
            is_felt = between and abs(pull) > 1e-3
            shares = posteriors.shares(best, best ^ {name}, between) if is_felt else {}
            yield name, pull, shares, sides

    def _estimated(
        self, names: Sequence[str], context: Names, between: Sequence[str]
    ) -> Iterator[tuple[str, float, dict[str, float]]]:
        """Finds the few rivals that matter in the end, and asks what each finding says of them."""
        posteriors, network, engine = self.posteriors, self.network, self.posteriors.engine
        suspects = [each for each in between if is_suspect(network, each, self.has_faults)]
        if not suspects:
            yield from ((name, 0.0, {}) for name in names)
            return
        targets = [*posteriors.subjects, *suspects]
        posteriors.require([WhatIf(context, holds) for holds in (None, True, False)], targets)
        final = engine.beliefs(posteriors.findings, targets)
        shifts = posteriors.shifts(context, {each: final.array(each) for each in suspects})
        rivals = sorted(suspects, key=lambda each: -float(f"{abs(shifts[each]):.6g}"))[:MOST_RIVALS]
        holds = posteriors.value(context) <= 0.5
        start = min(posteriors.value(context), 1 - posteriors.value(context))
        said = {each: self._likelihoods(each, names) for each in rivals}
        for name in names:
            moved = {}
            for each in rivals:
                if name in said[each]:
                    weights = posteriors.belief(each, context) * said[each][name]
                    moved[each] = weights / (weights.sum() or 1)
            own = posteriors.shifts(context, moved)
            if start and (best := max(own, key=lambda each: abs(shifts[each]), default=None)):
                pull = math.log1p(max(own[best] / start, -0.999))
                yield name, round(pull if holds else -pull, 9), {best: 1.0} if pull else {}
            else:
                yield name, 0.0, {}

    def _likelihoods(self, rival: str, names: Sequence[str]) -> dict[str, Floats]:
        """What each related finding says of a rival's states by itself, up to a factor."""
        network, engine, findings = self.network, self.posteriors.engine, self.posteriors.findings
        related = network.descendants(network.ancestors([rival])).intersection(names)
        prior = engine.beliefs({}, [rival]).array(rival)
        said = {name: np.zeros(len(prior)) for name in related if network.sizes[name]}
        # A query for each state serves all the findings but readings.
        for at in np.flatnonzero(prior).tolist():
            given = engine.beliefs({rival: in_state(network.variables[rival], at)}, said)
            for name, line in said.items():
                line[at] = given.array(name) @ findings[name].weights
        for name in related.difference(said):
            said[name] = ratio(engine.beliefs({name: findings[name]}, [rival]).array(rival), prior)
        return said
