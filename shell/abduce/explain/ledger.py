"""The ledger: from the prior to the posterior one finding at a time, with the route of each."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from abduce.explain.hypothesis import (
    NOTHING,
    Factor,
    Hypothesis,
    Names,
    Posteriors,
    WhatIf,
    chance,
    largest,
    side,
)
from abduce.explain.trails import (
    KINDS,
    Kind,
    Trails,
    Visit,
    as_shown,
    is_common_effect,
    label,
)
from abduce.inference.exact.engine import ExactEngine
from abduce.model.findings import Finding, Findings


class Move(NamedTuple):
    """What a finding did to `yes`, or else to the state that gained most, or to a mean."""

    variable: str
    state: str | None
    before: float
    after: float
    unit: float = 1.0
    """A real variable's standard deviation, before."""


@dataclass(frozen=True)
class Chain:
    """An active trail from the target to a finding, given the rows above it."""

    trail: tuple[str, ...]
    forwards: tuple[bool, ...]
    """Whether each link points away from the target."""
    known: frozenset[str]
    """The variables on it that are observed."""
    only: bool
    """Whether there is no other active trail. If there is, this one is a heuristic choice."""
    moves: tuple[Move, ...]


@dataclass(frozen=True)
class Row:
    """One finding in the ledger. For a real target, effects are shifts of the mean."""

    finding: Finding
    kind: Kind
    value: float
    """The probability, or the mean, given this finding and those above it."""
    step: Factor
    """Its odds factor, given the findings above it."""
    alone: Factor
    """Its odds factor with no other finding."""
    last: Factor
    """Its odds factor, given all the other rows."""
    strength: float
    """The step on a signed scale; `hypothesis.side` tells whether that is notable."""
    flags: tuple[Literal["discounted", "flips"], ...]
    chain: Chain | None = None

    @property
    def variable(self) -> str:
        return self.finding.name

    @property
    def probability(self) -> float:
        return self.value


class Remainder(NamedTuple):
    """The findings that share one last row, because a row for each would take too long."""

    findings: tuple[Finding, ...]
    step: Factor
    strength: float


MOST_ROWS = 256
SHORTLIST = 12
"""The rows of a ledger that had to be cut short."""

_CASES_PER_ROW = 5
_FIRST_PROBE = 14
"""Probing makes `why` nearly three times as fast on a QMR-sized network."""


def focus(
    engine: ExactEngine, findings: Findings, hypothesis: Hypothesis, kinds: Mapping[str, Kind]
) -> Findings:
    """All the relevant findings if that is affordable, and otherwise the most telling."""
    if _is_affordable(engine, findings, hypothesis.name):
        return findings
    shortlist = _shortlist(Posteriors(engine, findings, hypothesis), kinds)
    while True:
        chosen = {name: findings[name] for name in shortlist}
        # A finding may have lost the one that gave it a bearing.
        chosen = {name: chosen[name] for name in label(engine.network, chosen, hypothesis.name)}
        if _is_affordable(engine, chosen, hypothesis.name):
            return chosen
        del shortlist[len(shortlist) * 3 // 4 :]


def _is_affordable(engine: ExactEngine, findings: Findings, target: str) -> bool:
    if not 1 < len(findings) <= MOST_ROWS:
        return len(findings) <= 1
    cases = _CASES_PER_ROW * len(findings)
    costs = (engine.cost(each, [target]) for each in _probes(engine, findings))
    return all(engine.budget.brief.allows(each._replace(work=each.work * cases)) for each in costs)


def _probes(engine: ExactEngine, findings: Findings) -> Iterator[Findings]:
    """Ever more of the findings, widest gates first: a hopeless plan is slow to search for."""
    network = engine.network
    # In a batch each finding comes and goes, so none of them simplifies the network.
    uncertain = {name: _uncertain(each) for name, each in findings.items()}
    gates = [name for name in findings if network.distributions[name].carried_states(None)]
    gates.sort(key=lambda name: -len(network.parents[name]))
    count = _FIRST_PROBE
    while count < len(gates):
        yield {name: uncertain[name] for name in gates[:count]}
        count += count // 2
    yield uncertain


def _uncertain(finding: Finding) -> Finding:
    if finding.variable.is_real:
        return finding
    return Finding(finding.variable, "likelihood", (1.0,) * len(finding.weights))


def _shortlist(posteriors: Posteriors, kinds: Mapping[str, Kind]) -> list[str]:
    """The strongest on their own, then those that do most once these are known."""
    direct = [name for name, kind in kinds.items() if kind != "intercausal"]
    strengths = _strengths(posteriors, direct, NOTHING)
    leading = sorted(strengths, key=lambda name: -strengths[name])[: SHORTLIST // 2]
    indirect = [name for name, kind in kinds.items() if kind in ("common cause", "intercausal")]
    strengths |= _strengths(posteriors, indirect, frozenset(leading))
    others = [name for name, strength in strengths.items() if strength and name not in leading]
    return [*leading, *sorted(others, key=lambda name: -strengths[name])][:SHORTLIST]


def _strengths(posteriors: Posteriors, names: Sequence[str], context: Names) -> dict[str, float]:
    hypothesis = posteriors.hypothesis
    posteriors.prepare(
        [WhatIf(context), *(WhatIf(context | {n}) for n in names)], [hypothesis.name]
    )
    effects = {name: posteriors.effect(frozenset([name]), context) for name in names}
    return {name: abs(hypothesis.strength(effect)) for name, effect in effects.items()}


def ordering_questions(posteriors: Posteriors) -> Iterator[WhatIf]:
    yield WhatIf(NOTHING)
    yield WhatIf(posteriors.everything)
    for name in posteriors.findings:
        yield WhatIf(frozenset([name]))
        yield WhatIf(posteriors.everything - {name})


def order(posteriors: Posteriors, kinds: Mapping[str, Kind]) -> list[str]:
    """By kind, then strongest first, but no finding before those that give it a bearing."""
    target = posteriors.hypothesis.name

    def rank(name: str) -> tuple[int, float, str]:
        strengths = map(posteriors.hypothesis.strength, _extremes(posteriors, name))
        return KINDS.index(kinds[name]), -max(map(abs, strengths)), name

    ranked = sorted(posteriors.findings, key=rank)
    # Only an intercausal finding needs others to open its trail.
    taken = [name for name in ranked if kinds[name] != "intercausal"]
    waiting = ranked[len(taken) :]
    while waiting:
        earlier = [posteriors.findings[name] for name in taken]
        trails = Trails(posteriors.network, earlier, [target, *waiting])
        connected = trails.reach([target])
        taken.append(next(name for name in waiting if name in connected))
        waiting.remove(taken[-1])
    return taken


def row_questions(posteriors: Posteriors, names: Sequence[str]) -> Iterator[WhatIf]:
    for count in range(len(names) + 1):
        above = frozenset(names[:count])
        yield WhatIf(above)
        if count < len(names) and not posteriors.hypothesis.variable.is_real:
            yield from (WhatIf(above, holds) for holds in (True, False))


def rows(posteriors: Posteriors, names: Sequence[str], kinds: Mapping[str, Kind]) -> Iterator[Row]:
    above = NOTHING
    for name in names:
        step = posteriors.effect(frozenset([name]), above)
        alone, last = _extremes(posteriors, name)
        at_step, at_first, at_last = map(posteriors.hypothesis.strength, (step, alone, last))
        flags: list[Literal["discounted", "flips"]] = []
        if side(at_first) and last is not None and at_last / at_first < 0.5:
            flags.append("discounted")
        if {1, -1} <= {side(at_step), side(at_first), side(at_last)}:
            flags.append("flips")
        yield Row(
            posteriors.findings[name],
            kinds[name],
            posteriors.value(above | {name}),
            step,
            alone,
            last,
            at_step,
            tuple(flags),
            chain(posteriors, name, above, at_first / at_step >= 0.5 or at_first == at_step)
            if side(at_step)
            else None,
        )
        above |= {name}


def _extremes(posteriors: Posteriors, name: str) -> tuple[Factor, Factor]:
    """A finding's effect if it came first, and if it came last."""
    own = frozenset([name])
    return posteriors.effect(own, NOTHING), posteriors.effect(own, posteriors.everything - own)


def chain(posteriors: Posteriors, name: str, above: Names, works_alone: bool) -> Chain:
    """The trail to a finding that carries most of its step, given the findings `above` it.

    A finding that `works_alone` owes little to a common effect, so it gets a trail without one.
    """
    network, target = posteriors.network, posteriors.hypothesis.name
    trails = Trails(network, [posteriors.findings[each] for each in above], [target, name])
    trail = trails.shortest(target, name)
    only = trails.is_only(trail)
    if not only:
        trail = _strongest(posteriors, trails, name, above, works_alone) or trail
    observed = trails.known | ({name} if posteriors.findings[name].is_hard else set())
    trail, forwards = as_shown(network, walked := trail)
    passed = [each for each in trail[1:-1] if each in walked and each not in observed]
    return Chain(
        trail,
        forwards,
        frozenset(observed.intersection(trail, walked)),
        only,
        tuple(_move(posteriors, each, name, above) for each in passed),
    )


def _strongest(
    posteriors: Posteriors, trails: Trails, name: str, above: Names, works_alone: bool
) -> tuple[str, ...]:
    """The indirect trail whose weakest variable carries most; empty if a direct link is better."""
    network, target = posteriors.network, posteriors.hypothesis.name
    plain = works_alone and bool(
        trails.shortest(target, name, lambda here, there: not is_common_effect(here, there))
    )
    share = cache(lambda variable: _share(posteriors, variable, name, above))

    def carrying(least: float) -> tuple[str, ...]:
        def rule(here: Visit, there: Visit) -> bool:
            if not posteriors.covers(there[0], above):
                return False
            if here[0] == target:
                return there[0] != name
            return not plain if is_common_effect(here, there) else share(here[0]) >= least

        return trails.shortest(target, name, rule)

    reached = trails.reach([target]) - trails.known - {target, name}
    between = [each for each in reached if posteriors.covers(each, above)]
    levels = sorted({1.0, *map(share, between)}, reverse=True)
    best = bisect_left(levels, True, key=lambda least: bool(carrying(least)))
    adjacent = name in network.parents[target] or target in network.parents[name]
    if best == len(levels) or (adjacent and levels[best] < 0.5):
        return ()
    return carrying(levels[best])


def _share(posteriors: Posteriors, variable: str, name: str, above: Names) -> float:
    """How much of a finding's step follows from the change in one variable's belief."""
    if posteriors.hypothesis.variable.is_real or posteriors.network.variables[variable].is_real:
        return 1.0  # Moments do not tell, so the length of the trail decides.
    return min(1.0, posteriors.shares(above, above | {name}, [variable]).get(variable, 1))


def _move(posteriors: Posteriors, name: str, finding: str, above: Names) -> Move:
    before, after = posteriors.belief(name, above), posteriors.belief(name, above | {finding})
    variable = posteriors.network.variables[name]
    if variable.is_real:
        return Move(name, None, float(before[0]), float(after[0]), float(before[1]))
    at = variable.state_index(True) if variable.is_yes_no else largest(after - before)
    return Move(name, variable.states[at], chance(before, at), chance(after, at))
