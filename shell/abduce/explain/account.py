"""The account: one running probability, with the findings in a few groups."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from abduce.explain.grouping import (
    CAUSES,
    LEAST_SHARE,
    LESSER,
    MOST_RIVALS,
    REST,
    RIVALS,
    SHARED_CAUSES,
    SIGNS,
    Group,
    can_be_named,
    grouped,
    is_costly,
    is_suspect,
    marks_faults,
    ranked,
)
from abduce.explain.hypothesis import (
    NOTABLE,
    NOTHING,
    Names,
    Posteriors,
    WhatIf,
    chance,
    direction,
    divided,
    largest,
    odds,
    side,
    weight,
)
from abduce.explain.traces import product_synergy
from abduce.explain.trails import Kind
from abduce.model.arrays import Floats, ratio
from abduce.model.findings import Finding, Findings
from abduce.model.variable import Variable
from abduce.support.errors import TooLarge

FEW_GROUPS, MOST_GROUPS = 2, 4
"""The lesser findings take up to three more rows."""
MOST_CLUES = 8
"""So many of a row's findings are each tried on the cause that it names."""
LEAST_STEP = math.log(1.3)
MINOR_STEP, MINOR_POINTS = math.log(2), 0.05
"""The lesser findings share one row only if it stays under either."""
LEAST_PULL = 0.2
"""Of the strongest finding of a row, for another to be named with it."""
NEARLY_SURE = 0.95
"""A step that starts and ends above this is of no interest, whatever it does to the odds."""


class Cause(NamedTuple):
    """Another cause that a row speaks of: of the hypothesis' signs, or of the hypothesis."""

    variable: Variable
    states: tuple[str, ...]
    before: float
    after: float
    """Its probability given the rows above, and given this row too."""
    is_upstream: bool
    clues: tuple[Finding, ...]
    """The row's findings that are its own signs or causes, and each move it as the row does."""
    signs: tuple[Finding, ...] = ()
    """For a rival, the findings in the rows above that it could have caused."""
    is_rival: bool = False
    """Whether it could have caused those signs, and moves the other way from the hypothesis."""
    is_one_of_many: bool = False
    """Whether other rivals carry most of the row's step."""
    final: float = math.nan
    """Its probability given all the findings, even those with no bearing on the hypothesis."""
    left: float | None = None
    """The share of what those signs said, in log odds, that they still say.

    None unless outcome and mechanism both show that it competes for them.
    """

    @property
    def positions(self) -> tuple[int, ...]:
        return tuple(map(self.variable.states.index, self.states))

    @property
    def takes_signs(self) -> bool:
        return self.left is not None and self.after > self.before


@dataclass(frozen=True)
class Step:
    """A row of the account."""

    findings: tuple[Finding, ...]
    """The strongest first."""
    kind: str
    """That of its findings, or `mixed`."""
    probability: float
    """Given this row and those above it. For a real variable, the mean."""
    strength: float
    """The step in log odds, or in standard deviations."""
    last: float
    """The same, given all the other rows."""
    way: int
    """1 for up, -1 for down, and 0 for a step too small to speak of."""
    via: str | None = None
    """The variable that it comes through, if that is no rival."""
    rival: str | None = None
    cause: Cause | None = None
    is_rest: bool = False
    contrary: int = 0
    """How many of its findings, the last ones, pull the other way by themselves."""
    chances: tuple[float, ...] = ()
    """In a comparison, P(A) and P(B) themselves."""

    @property
    def reasons(self) -> tuple[Finding, ...]:
        """The findings that pull its way; all of them, if they do so only together."""
        return self.findings[: len(self.findings) - self.contrary] or self.findings

    @property
    def explains_away(self) -> bool:
        return bool(self.rival and self.cause and self.cause.takes_signs)

    def to_json(self, value: str) -> dict[str, Any]:
        signs = self.cause.signs if self.cause and self.explains_away else ()
        return {
            "findings": [each.name for each in self.findings],
            "kind": self.kind,
            value: self.probability,
            **({"chances": list(self.chances)} if self.chances else {}),
            "via": self.via,
            "rival": self.rival,
            "explains_away": [each.name for each in signs],
        }


def account(
    posteriors: Posteriors, kinds: Mapping[str, Kind], findings: Findings
) -> tuple[Step, ...]:
    """`findings` are all of them, and `kinds` has the relevant ones."""
    groups = grouped(posteriors, kinds)
    column = _Column(posteriors, _few(groups))
    while column.fold_idle() or column.join_misleading():
        pass
    first = {name for name, kind in kinds.items() if kind != "intercausal"}
    if posteriors.versus:
        first = {name for each in groups if each.sides[0] == 0 for name in each.pulls}
    column.split_rest(first)
    while (
        column.join_retold()
        or column.join_passing()
        or column.fold_idle()
        or column.join_misleading()
    ):
        pass
    steps = [column.step(at, kinds) for at in range(len(column.groups))]
    if causes := {at: each.cause for at, each in enumerate(steps) if each.cause}:
        with suppress(TooLarge):
            ends = posteriors.engine.beliefs(findings, [c.variable.name for c in causes.values()])
            for at, cause in causes.items():
                final = chance(ends.array(cause.variable.name), cause.positions)
                steps[at] = replace(steps[at], cause=cause._replace(final=final))
    return tuple(steps)


def abnormal(variable: Variable, prior: Floats, before: Floats, after: Floats) -> tuple[int, ...]:
    """The states to speak of: a fault's grades, or just one if that is nearly all of it.

    Of any other variable, the state that moved most, apart from its usual one.
    """
    if 0 < len(variable.faults) < len(variable.states):
        grades, peak = list(map(variable.states.index, variable.faults)), np.maximum(before, after)
        main = grades[largest(peak[grades])]
        return (main,) if peak[main] >= 0.9 * peak[grades].sum() else tuple(grades)
    if variable.yes and prior[yes := variable.states.index(variable.yes)] < 0.75:
        return (yes,)
    moves = abs(after - before)
    moves[largest(prior)] = -1
    return (largest(moves),)


def _few(groups: Sequence[Group]) -> list[Group]:
    """Three or more that say the same share a row, and so do two if there are others."""
    rest = [each for each in groups if each.section == REST]
    alike: dict[object, list[Group]] = defaultdict(list)
    for each in groups:
        if each.section != REST:
            alike[each.message].append(each)
    for most in 2, 1:
        pools = (own if len(own) <= most else [reduce(Group.joined, own)] for own in alike.values())
        kept = sorted(chain(*pools), key=lambda each: -each.size)
        if sum(each.size >= LEAST_STEP for each in kept) <= FEW_GROUPS:
            break
    rows = sorted(kept[:MOST_GROUPS], key=lambda g: (g.section, -g.way * (g.section != RIVALS)))
    for at, row in enumerate(rows):
        # A faint finding that is named beside a strong one passes for its equal.
        least = min(max(map(abs, row.pulls.values())) * LEAST_PULL, LEAST_STEP)
        if faint := {name: by for name, by in row.pulls.items() if abs(by) < least}:
            rest.append(row._replace(pulls=faint))
            rows[at] = row._replace(pulls={n: by for n, by in row.pulls.items() if n not in faint})
    return rows + _as_rest(rest + kept[MOST_GROUPS:])


def _as_rest(groups: Sequence[Group]) -> list[Group]:
    return [reduce(Group.joined, groups, Group(REST, 0, {}))] if groups else []


class _Column:
    """Rows that are merged until each moves the probability, and the way that its sign says."""

    def __init__(self, posteriors: Posteriors, groups: list[Group]) -> None:
        self.posteriors, self.network = posteriors, posteriors.network
        spoken_of = (each.about for each in groups if each.about and each.section != SIGNS)
        self._targets = [*posteriors.subjects, *spoken_of]
        alone = partial(Posteriors, posteriors.engine, posteriors.findings)
        self.sides = [*map(alone, posteriors.sides)] or [posteriors]
        """In a comparison, each side by itself."""
        self._has_faults = marks_faults(self.network)
        self._arrange(groups)

    def _arrange(self, groups: list[Group]) -> None:
        self.groups, everything = groups, self.posteriors.everything
        self.above = [NOTHING]
        for each in groups:
            self.above.append(self.above[-1] | each.names)
        questions = [WhatIf(names) for names in self.above]
        questions += (WhatIf(everything - each.names) for each in groups)
        # On a costly case these two are all that is known of a finding being wrong.
        strongest = sorted(groups, key=lambda each: -each.size)[:2]
        questions += (WhatIf(everything - {each.ranked[0]}) for each in strongest)
        self.posteriors.require(questions, self._targets)

    def _moves(self, at: int) -> bool:
        # A rival takes two lines to tell, so it must do more to earn them.
        least = {RIVALS: MINOR_STEP, LESSER: weight(NOTABLE)}.get(
            self.groups[at].section, LEAST_STEP
        )
        is_sure = at > 0 and all(
            min(each) > NEARLY_SURE and each[1] < 1 for each in self._shown(at)
        )
        is_sure &= not self.posteriors.hypothesis.variable.is_real
        # In a comparison, what moves both sides alike is worth a row too.
        pull, _ = self.posteriors.pull(self.groups[at].names, self.above[at])
        return (
            max(abs(self._strength(at)), abs(pull)) >= least or self._is_far(at)
        ) and not is_sure

    def _is_far(self, at: int) -> bool:
        """In points, which a mean does not have."""
        strength = abs(self._strength(at))
        if self.posteriors.hypothesis.variable.is_real:
            return strength >= LEAST_STEP
        is_far = any(abs(after - before) >= MINOR_POINTS for before, after in self._shown(at))
        return is_far and bool(side(strength) or self.posteriors.versus)

    def _shown(self, at: int) -> list[tuple[float, float]]:
        """The figures that the reader sees, before the row and after it."""
        posteriors, cases = self.posteriors, self.above[at : at + 2]
        before, after = (posteriors.chances(each) or [posteriors.value(each)] for each in cases)
        return list(zip(before, after, strict=True))

    def _strength(self, at: int) -> float:
        return self.posteriors.strength(self.groups[at].names, self.above[at])

    def _last(self, at: int) -> float:
        names = self.groups[at].names
        return self.posteriors.strength(names, self.posteriors.everything - names)

    def fold_idle(self) -> bool:
        """A row that moves nothing joins one that makes it redundant, or else the last."""
        kept: list[Group] = []
        rest = []
        for at, group in enumerate(self.groups):
            alike = [i for i, each in enumerate(kept) if each.message == group.message]
            if group.section != REST and self._moves(at):
                kept.append(group)
            elif alike and group.section != RIVALS and group.size >= LEAST_STEP:
                kept[alike[0]] = kept[alike[0]].joined(group)
            else:
                rest.append(group)
        if len(kept) == sum(each.section != REST for each in self.groups):
            return False
        self._arrange(kept + _as_rest(rest))
        return True

    def join_misleading(self) -> bool:
        """A row that does the opposite in the end joins the later row that turns it round."""
        posteriors, groups = self.posteriors, self.groups
        for at, group in enumerate(groups[:-1]):
            way, later = side(self._strength(at)), range(at + 1, len(groups))
            if not way or side(self._last(at)) != -way or self._is_explained_away(at):
                continue
            without = {i: posteriors.everything - groups[i].names for i in later}
            posteriors.require(
                [WhatIf(n - gone) for n in without.values() for gone in (NOTHING, group.names)],
                self._targets,
            )
            restored = {
                i: way * posteriors.strength(group.names, names - group.names)
                for i, names in without.items()
            }
            self._join(group, max(later, key=restored.__getitem__))
            return True
        return False

    def _is_explained_away(self, at: int) -> bool:
        later = (i for i in range(at + 1, len(self.groups)) if self.groups[i].section == RIVALS)
        return any(
            sign.name in self.groups[at].pulls
            for cause in filter(None, map(self._cause, later))
            if cause.takes_signs and self._is_suspect(cause.variable.name)
            for sign in cause.signs
        )

    def join_retold(self) -> bool:
        """A rival is told of once, with all that the findings do to it."""
        first: dict[str, int] = {}
        for at, group in enumerate(self.groups):
            if not (self._is_told(at) and (cause := self._cause(at)) and cause.is_rival):
                continue
            if (i := first.setdefault(name := cause.variable.name, at)) != at:
                groups = self.groups[:at] + self.groups[at + 1 :]
                groups[i] = groups[i].joined(group)._replace(about=name)
                self._arrange(groups)
                return True
        return False

    def join_passing(self) -> bool:
        """A rival that later findings dismiss is no explanation: its row joins theirs."""
        for at, group in enumerate(self.groups[:-1]):
            cause = self._cause(at) if self._is_told(at) else None
            if not (cause and cause.is_rival and cause.after > cause.before):
                continue
            name, later = cause.variable.name, self.above[at + 1 :]
            self.posteriors.require(map(WhatIf, later), [*self.posteriors.subjects, name])
            levels = [chance(self.posteriors.belief(name, each), cause.positions) for each in later]
            if levels[-1] < (cause.before + cause.after) / 2:
                self._join(group, at + 1 + largest(-np.diff(levels)))
                return True
        return False

    def _join(self, group: Group, partner: int) -> None:
        groups = [*self.groups]
        groups[partner] = groups[partner].joined(group)._replace(way=0, about=None)
        self._arrange([each for each in groups if each is not group])

    def _way(self, at: int) -> int:
        """The last row has one only if it is large, in itself or beside the other rows."""
        strength = self._strength(at)
        others = (abs(self._strength(each)) for each in range(at))
        least = min(MINOR_STEP, max(others, default=math.inf) / 2)
        is_major = self.groups[at].section != REST or self._is_far(at) or abs(strength) >= least
        return side(strength) if is_major and self._moves(at) else 0

    def _is_told(self, at: int) -> bool:
        return bool(self._way(at) or (self.posteriors.versus and self._moves(at)))

    def split_rest(self, first: set[str]) -> None:
        """Where lesser findings add up to much, those that do it get a row, for or against.

        The `first` are kept apart if they can be: direct findings, or those on the first side.
        """
        whole, last = self.groups, len(self.groups) - 1
        if not whole or whole[last].section != REST or not (way := self._way(last)):
            return
        pulls = whole[last].pulls
        least = max(map(abs, pulls.values())) * LEAST_PULL
        half = abs(self._strength(last)) / 2
        second = pulls.keys() - first
        for parts in (
            [(way, first), (way, second)],
            [(way, first)],
            [(way, second)],
            [(1, {*pulls}), (-1, {*pulls})],
        ):
            rows = [
                Group(
                    LESSER, to, {n: by for n, by in pulls.items() if by * to > least and n in among}
                )
                for to, among in parts
            ]
            if not all(each.pulls for each in rows):
                continue
            left = {n: by for n, by in pulls.items() if all(n not in each.pulls for each in rows)}
            self._arrange([*whole[:last], *rows, *[Group(REST, 0, left)] * bool(left)])
            is_most = not left or abs(self._strength(len(self.groups) - 1)) < half
            if is_most and all(
                self._way(at) == group.way and side(self._last(at)) * group.way >= 0
                for at, group in enumerate(self.groups[last:], last)
            ):
                return
        self._arrange(whole)

    def step(self, at: int, kinds: Mapping[str, Kind]) -> Step:
        group, strength, way = self.groups[at], self._strength(at), self._way(at)
        present = {kinds[name] for name in group.pulls}
        cause = self._cause(at) if self._is_told(at) else None
        about = cause.variable.name if cause else group.about
        is_rival = cause and not cause.is_upstream and self._is_suspect(cause.variable.name)
        # Those that pull the row's way come first, as they are the ones that get named.
        pull, _ = self.posteriors.pull(group.names, self.above[at])
        names = sorted(group.ranked, key=lambda name: group.pulls[name] * pull < 0)
        return Step(
            tuple(self.posteriors.findings[name] for name in names),
            present.pop() if len(present) == 1 else "mixed",
            self.posteriors.value(self.above[at + 1]),
            strength,
            self._last(at),
            way,
            via=None if is_rival else about,
            rival=about if is_rival else None,
            cause=cause,
            is_rest=group.section == REST,
            contrary=sum(by * pull < 0 for by in group.pulls.values()),
            chances=self.posteriors.chances(self.above[at + 1]),
        )

    def _is_suspect(self, name: str) -> bool:
        return is_suspect(self.network, name, self._has_faults)

    def _cause(self, at: int) -> Cause | None:
        """The cause that the row was grouped by, or else a rival that it moves."""
        section, about = self.groups[at].section, self.groups[at].about
        if section in (CAUSES, SIGNS) or self.posteriors.hypothesis.variable.is_real:
            return None
        row = _Row(self, at)
        named = row.cause(about) if about else None
        if named and not named.clues and not self._is_suspect(named.variable.name):
            named = None
        if (named and (named.is_upstream or named.is_rival)) or is_costly(self.posteriors):
            return named
        causes = self.network.ancestors(row.effects) - self.above[at]
        chief = row.chief_cause({name for name in causes if self._is_suspect(name)})
        return chief if chief and (chief.is_rival or not named) else named


class _Row:
    """What a row does to the other causes. In a comparison, for the side that it moves most."""

    def __init__(self, column: _Column, at: int) -> None:
        whole, self.network, self.group = column.posteriors, column.network, column.groups[at]
        self.above, self.below = column.above[at : at + 2]
        moved = whole.pull(self.group.names, self.above)[1][0]
        self.posteriors, sense = column.sides[moved], (-1) ** moved
        self.subject = self.posteriors.hypothesis.name
        self.pulls = {n: by * sense for g in column.groups for n, by in g.pulls.items()}
        self.effects = self.network.descendants([self.subject]) & self.below
        self.signs = {name for name in self.effects & self.above if self.pulls[name] > 0}

    def chief_cause(self, suspects: set[str]) -> Cause | None:
        """One that carries much of the step, and among those a rival before any other."""
        network, posteriors = self.network, self.posteriors
        effects = network.descendants([self.subject])
        suspects -= network.ancestors([self.subject]) | effects
        if not (
            names := network.in_declared_order(n for n in suspects if can_be_named(network, n))
        ):
            return None
        questions = [WhatIf(self.below), *(WhatIf(self.above, h) for h in (None, True, False))]
        posteriors.require(questions, [self.subject, *names])
        shares = posteriors.shares(self.above, self.below, names)
        # Findings that are no signs can only act through others, so any rival is a fair example.
        least = LEAST_SHARE if self.group.ranked[0] in effects else 0
        names = sorted(shares, key=lambda each: -shares[each])[:MOST_RIVALS]
        causes = filter(None, (self.cause(name) for name in names if shares[name] > least))
        chief = max(
            causes,
            key=lambda each: (shares[each.variable.name] >= LEAST_SHARE, each.is_rival),
            default=None,
        )
        if chief and shares[chief.variable.name] < LEAST_SHARE:
            return chief._replace(is_one_of_many=True) if chief.is_rival else None
        return chief

    def cause(self, name: str) -> Cause | None:
        posteriors, variable = self.posteriors, self.network.variables[name]
        effects = self.network.descendants([name])
        cases = NOTHING, self.above, self.below
        alone = {sign: frozenset([sign]) for sign in sorted(self.signs & effects)}
        own = (effects | self.network.ancestors([name])) & self.group.names
        own_first = [each for each in self.group.ranked if each in own]
        added = {each: self.above | {each} for each in own_first[:MOST_CLUES]}
        questions = map(WhatIf, [*cases, *alone.values(), *added.values()])
        posteriors.require(questions, [self.subject, name])
        prior, before, after = (posteriors.belief(name, names) for names in cases)
        states = abnormal(variable, prior, before, after)
        # A path to a sign is not enough: the cause must make that very state likelier.
        signs = frozenset(
            sign
            for sign, own in alone.items()
            if chance(posteriors.belief(name, own), states) > chance(prior, states) * (1 + 1e-9)
        )
        step = side(posteriors.strength(self.group.names, self.above))
        whole, *parts = (
            weight(divided(odds(posteriors.belief(name, names), states), odds(before, states)))
            for names in (self.below, *added.values())
        )
        clues = {n: by for n, by in zip(added, parts, strict=True) if side(by) * whole > 0}
        cause = Cause(
            variable,
            tuple(variable.states[each] for each in states),
            chance(before, states),
            chance(after, states),
            is_upstream=self.group.section == SHARED_CAUSES,
            clues=tuple(posteriors.findings[each] for each in ranked(clues)),
        )
        rise = cause.after - cause.before
        if not cause.is_upstream and signs and rise * step < 0:
            left = self._contest(signs, cause)
            is_doubled = abs(whole) >= MINOR_STEP
            if abs(rise) >= MINOR_POINTS or (is_doubled and (left is not None or rise < 0)):
                return cause._replace(signs=self._listed(signs), is_rival=True, left=left)
        return cause if abs(rise) >= MINOR_POINTS else None

    def _listed(self, names: Collection[str]) -> tuple[Finding, ...]:
        pulls = {name: self.pulls[name] for name in names}
        return tuple(self.posteriors.findings[name] for name in ranked(pulls))

    def _contest(self, signs: Names, cause: Cause) -> float | None:
        """What is left of the signs' support, if the rival truly competes for them.

        The outcome: the row changes that support, against the way that the rival moves. The
        mechanism: the rival's new belief, fed to the signs, does so too, and accounts for them.
        Each state of the rival is weighed by itself, so a correlation of the causes plays no part.
        """
        posteriors, rival = self.posteriors, cause.variable.name
        plain, informed = self.above - signs, self.below - signs
        questions = [WhatIf(informed), WhatIf(plain)]
        questions += (WhatIf(n, holds) for n in (plain, self.above) for holds in (True, False))
        posteriors.require(questions, [self.subject, rival])
        before, after = (posteriors.strength(signs, names) for names in (plain, informed))
        way = 1 if cause.after > cause.before else -1
        if side(before) < 1 or side(after - before) != -way:
            return None
        belief = partial(posteriors.belief, rival)
        lines = np.array([ratio(belief(self.above, h), belief(plain, h)) for h in (True, False)])
        synergy, coverage = product_synergy(lines, belief(plain), belief(informed))
        is_confirmed = direction(synergy) == -way and direction(coverage) == way
        return after / before if is_confirmed else None
