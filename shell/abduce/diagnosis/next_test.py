"""Which observation is worth most for its cost: mutual information, one step ahead."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from abduce.diagnosis import screening
from abduce.diagnosis.faults import (
    Diagnosis,
    entropy,
    is_marked,
    open_tests,
    paid_setups,
    price_of,
    rank,
    rounded,
    targets_of,
)
from abduce.diagnosis.information import Pairs, Prospect, is_small, prospects
from abduce.inference.beliefs import Beliefs
from abduce.inference.exact.engine import ExactEngine
from abduce.model.arrays import Floats
from abduce.model.findings import Findings, is_settled
from abduce.model.network import Network
from abduce.support.caching import cached_property
from abduce.support.result import Result

LEAST_RISE = 0.05
"""That is worth reporting, in a diagnosis that does not lead."""


class Outcome(NamedTuple):
    state: str
    """For a real variable, a low, middling or high reading."""
    probability: float | None
    leading: float
    """What would become of the present leading diagnosis's `probability`."""
    about: Diagnosis
    """What would become of the diagnosis that the test is about."""
    leader: Diagnosis
    """The diagnosis that would lead then."""
    riser: Diagnosis | None
    """The diagnosis that would gain most, if any gains much."""

    def to_json(self) -> dict[str, Any]:
        named = {"about": self.about, "leader": self.leader, "riser": self.riser}
        return self._asdict() | {key: each and each.to_json() for key, each in named.items()}


@dataclass(frozen=True)
class Test:
    variable: str
    bits: float
    cost: float
    """With any setups that it would be the first to need."""
    question: str
    """The author's question, or else the variable's label."""
    about: Diagnosis
    """The diagnosis of which it tells most."""
    _outcomes: Callable[[], Iterable[Outcome]] = field(repr=False, compare=False)

    @cached_property
    def outcomes(self) -> tuple[Outcome, ...]:
        """Those that are possible."""
        return tuple(self._outcomes())

    def to_json(self) -> dict[str, Any]:
        return {
            **{key: getattr(self, key) for key in ("variable", "bits", "cost")},
            "outcomes": [each.to_json() for each in self.outcomes],
            "question": self.question,
            "about": self.about.to_json(),
        }


@dataclass(frozen=True)
class NextTests(Result):
    tests: tuple[Test, ...]
    """Best first."""
    leading: Diagnosis
    candidates: int
    """How many tests are open. More than are listed, if only a shortlist was weighed."""
    coupled: int | None = None
    """If the bits are estimates: how many faults were left to compete for the findings."""

    @property
    def exact(self) -> bool:
        return self.coupled is None and self.candidates == len(self.tests)

    def to_json(self) -> dict[str, Any]:
        return {
            "tests": [test.to_json() for test in self.tests],
            "leading": self.leading.to_json(),
            "candidates": self.candidates,
            "exact": self.exact,
        }


def next_tests(
    engine: ExactEngine,
    findings: Findings,
    targets: Iterable[str] = (),
    skip: Collection[str] = (),
    aside: Collection[str] = (),
    known: Pairs | None = None,
) -> NextTests:
    """Every observable variable by its mutual information with the targets, summed, per cost.

    The tests in `skip` and the targets that are set `aside` do not count. What is `known` is
    from `foreseen`.
    """
    network = engine.network
    names = targets_of(network, targets, "next")
    counted = [name for name in names if name not in aside]
    if aside and not is_small(engine):  # else the same plan serves, whatever is set aside
        names = counted
    tests = [name for name in open_tests(network, findings, names) if name not in skip]
    beliefs = engine.beliefs(findings, names)
    paid = paid_setups(network, findings)

    def place(name: str, bits: float) -> tuple[bool, float]:
        return _rank(bits, price_of(network, name, paid))

    if known:
        found, coupled = prospects(engine, findings, tests, names, known), None
    else:
        found, coupled = screening.weigh(engine, findings, tests, names, place)
    candidates = _Candidates(network, findings, beliefs, names, counted)
    ranked = [
        candidates.tested_by(name, found[name], price_of(network, name, paid))
        for name in network.in_declared_order(found)
    ]
    ranked.sort(key=lambda test: _rank(test.bits, test.cost))
    return NextTests(tuple(ranked), candidates.leading, len(tests), coupled)


def _rank(bits: float, cost: float) -> tuple[bool, float]:
    """Free tests that tell anything come first, by their bits."""
    return not (cost == 0 and bits > 0), -rounded(round(bits, 12) / (cost or 1))


class _Candidates:
    """The diagnoses that a test can still move, as columns of the targets' beliefs."""

    def __init__(
        self,
        network: Network,
        findings: Findings,
        beliefs: Beliefs,
        weighed: Sequence[str],
        targets: Sequence[str],
    ) -> None:
        self._network, self._targets = network, targets
        self._counts = np.isin(weighed, targets)
        widths = [network.sizes[name] for name in weighed]
        self._start = dict(zip(weighed, accumulate(widths, initial=0), strict=False))
        ranked = rank(network, beliefs, targets)
        self._likeliest = {each.variable: each for each in reversed(ranked)}
        if not all(is_marked(network.variables[name]) for name in targets):
            # The likeliest state of all would be some healthy one that no test can move.
            name = max(targets, key=lambda name: rounded(entropy(beliefs.array(name))))
            ranked = [each for each in ranked if each.variable == name]
        self._ranked = [d for d in ranked if not is_settled(findings, d.variable)] or ranked
        self.leading = self._ranked[0]
        self._before = np.array([each.total for each in self._ranked])
        grades = [[self._column(d.variable, state) for state in d.states] for d in self._ranked]
        self._columns = np.concatenate(grades)
        self._groups = np.cumsum([0, *map(len, grades[:-1])])

    def tested_by(self, name: str, prospect: Prospect, cost: float) -> Test:
        shares = prospect.bits[self._counts]
        bits, told = float(shares.sum()), self._targets[int(shares.round(12).argmax())]
        about = self._likeliest[told] if bits else self.leading
        variable, outcomes = self._network.variables[name], partial(self._outcomes, prospect, about)
        return Test(name, bits, cost, variable.ask or variable.label, about, outcomes)

    def _outcomes(self, prospect: Prospect, about: Diagnosis) -> Iterator[Outcome]:
        totals = np.add.reduceat(prospect.after[:, self._columns], self._groups, axis=1)
        rises = (totals - self._before).round(10)
        leaders, risers = totals.round(10).argmax(axis=1).tolist(), rises.argmax(axis=1).tolist()
        followed = self._column(self.leading.variable, self.leading.state)
        for at, (state, after) in enumerate(zip(prospect.outcomes, prospect.after, strict=True)):
            chance = None if prospect.chances is None else float(prospect.chances[at])
            if chance != 0:
                leader, riser = self._ranked[leaders[at]], self._ranked[risers[at]]
                # With two states, `leading` already tells all about its variable.
                is_mirror = riser.variable == self.leading.variable
                is_mirror &= self._network.sizes[riser.variable] == 2
                is_news = not is_mirror and rises[at, risers[at]] >= LEAST_RISE
                then = self._given(about, after), self._given(leader, after)
                risen = self._given(riser, after) if is_news else None
                yield Outcome(state, chance, float(after[followed]), *then, risen)

    def _column(self, name: str, state: str) -> int:
        return self._start[name] + self._network.variables[name].states.index(state)

    def _given(self, diagnosis: Diagnosis, after: Floats) -> Diagnosis:
        variable, start = (
            self._network.variables[diagnosis.variable],
            self._start[diagnosis.variable],
        )
        belief = after[start : start + len(variable.states)].tolist()
        return Diagnosis.of(variable, diagnosis.states, belief)
