"""Which observation is worth most for its cost: mutual information, one step ahead."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from math import prod, sqrt, tau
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
from abduce.inference.beliefs import Beliefs
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.gaussian.components import components
from abduce.model.arrays import Floats, Ints, ratio
from abduce.model.cases import Columns
from abduce.model.findings import Findings, is_settled
from abduce.model.network import Network
from abduce.support import progress
from abduce.support.caching import cached_property
from abduce.support.errors import AbduceError, TooLarge
from abduce.support.result import Result

_NOISE_BITS = 1e-13
SMALL_VARIABLES, SMALL_WORK = 150, 5e6
"""Up to here one plan serves all cases, which makes an interview three times as fast."""
_GAUSSIAN_BYTES = 2**19
"""The arrays for one Gaussian of a mixture, on the finest grid."""
_WIDTH_IN_SDS = 8
_GRID_POINTS = (161, 1281, 10241)
_GRID_ERROR = 1e-6
_SHOWN_QUANTILES = (0.1, 0.5, 0.9)


class Prospect(NamedTuple):
    """One test, before its result is known."""

    bits: Floats
    """The mutual information with each target."""
    outcomes: Sequence[str]
    chances: Floats | None
    """Of each outcome. None for a real variable, whose outcomes are typical readings."""
    after: Floats
    """A line for each outcome, with the targets' beliefs side by side."""


Pairs = Mapping[str, Floats]
"""For some tests, P(a state of the test, a state of a target | findings), a line for each state."""


def prospects(
    engine: ExactEngine,
    findings: Findings,
    tests: Sequence[str],
    targets: Sequence[str],
    known: Pairs,
) -> dict[str, Prospect]:
    network = engine.network
    widths = [network.sizes[name] for name in targets]
    found = {}
    if reals := [name for name in tests if not network.sizes[name]]:
        with engine.budget.task("Weighing readings", len(reals)) as advance:
            for name, forecast in _forecasts(engine, findings, reals, targets):
                found[name] = _of_reading(name, forecast, widths)
                advance(1)
    if discrete := [name for name in tests if network.sizes[name]]:
        if unknown := [name for name in discrete if name not in known]:
            known = {**known, **_pairs(engine, [findings], unknown, targets)[0]}
        pairs = np.vstack([known[name] for name in discrete])
        sizes = [network.sizes[name] for name in discrete]
        chances = pairs[:, : widths[0]].sum(axis=1)
        after = _honest(ratio(pairs, chances[:, None]), widths)
        chances, starts = _honest(chances, sizes), _starts(sizes)
        terms = chances[:, None] * _divergence(after, pairs[: sizes[0]].sum(axis=0))
        bits = _by_target(np.add.reduceat(terms, starts), widths)
        for name, start, size, gain in zip(discrete, starts.tolist(), sizes, bits, strict=True):
            own = slice(start, start + size)
            found[name] = Prospect(gain, network.variables[name].states, chances[own], after[own])
    return found


def foreseen(engine: ExactEngine, cases: Sequence[Findings], targets: Sequence[str]) -> list[Pairs]:
    """What `next_tests` needs in each case. On a small network that takes half as long together.

    On any other there is no gain, and the list is empty.
    """
    network = engine.network
    tests = open_tests(network, {}, targets)
    return _pairs(engine, cases, tests, targets) if _is_small(engine) and not network.reals else []


def _pairs(
    engine: ExactEngine, cases: Sequence[Findings], tests: Sequence[str], targets: Sequence[str]
) -> list[Pairs]:
    """Supposes each state of each test; or of each target, if those are fewer. Either gives them.

    Only a small network takes several cases.
    """
    sizes = engine.network.sizes
    is_turned = sum(sizes[name] for name in targets) < sum(sizes[name] for name in tests)
    supposed, others = (targets, tests) if is_turned else (tests, targets)
    widths = [sizes[name] for name in supposed]
    shape = len(cases), sum(widths)
    possible, asked, findings, columns = np.ones(shape, bool), others, cases[0], {}
    if _is_small(engine):
        # The engine redoes impossible cases in logarithms; here it is quicker to avoid them.
        possible = np.array([engine.beliefs(each, supposed).arrays(supposed) for each in cases]) > 0
        # With the findings as weights, and still asked about, one plan serves a whole interview.
        for at, case in enumerate(cases):
            for name in filter(sizes.__getitem__, case):
                if name not in columns:
                    columns[name] = np.ones((*shape, sizes[name]))
                columns[name][at] = case[name].weights
        findings = {name: each for name, each in findings.items() if name not in columns}
        asked = engine.network.in_declared_order({*others, *columns})
    for name, start, size in zip(supposed, _starts(widths), widths, strict=True):
        own = np.s_[:, start : start + size]
        weights = columns.setdefault(name, np.ones((*shape, size)))
        weights[own] *= np.where(possible[own][..., None], np.eye(size), 1)
    batch = engine.batch({n: c.reshape(-1, sizes[n]) for n, c in columns.items()}, asked, findings)
    logs = np.where(possible, batch.log_evidence.reshape(shape), -np.inf)
    chances = np.exp(logs - np.logaddexp.reduce(logs[:, : widths[0]], axis=1, keepdims=True))
    beliefs = np.hstack([batch.beliefs[name] for name in others]).reshape(*shape, -1)
    ends = _starts([sizes[name] for name in tests])[1:]
    return [
        dict(zip(tests, np.split(each.T if is_turned else each, ends), strict=True))
        for each in chances[..., None] * beliefs
    ]


def _is_small(engine: ExactEngine) -> bool:
    """Whether planning takes longer than propagating, so that it pays to keep to one plan."""
    network = engine.network
    if len(network.variables) > SMALL_VARIABLES or network.unnumbered:
        return False
    return engine.cost({}).work <= SMALL_WORK


class _Forecast(NamedTuple):
    """What is expected of a real variable, and what its readings would mean."""

    mean: float
    sd: float
    before: Floats
    """The targets' beliefs, side by side."""
    suppose: Callable[[Floats], tuple[Floats, Floats]]
    """For each reading, its density and the targets' beliefs then."""


def _forecasts(
    engine: ExactEngine, findings: Findings, tests: Sequence[str], targets: Sequence[str]
) -> Iterator[tuple[str, _Forecast]]:
    """Given their discrete parents, linked reals are Gaussian.

    So one case for each combination of those parents serves all the tests of a chain.
    """
    network, wanted = engine.network, set(tests)
    now = engine.beliefs(findings, targets)
    before = np.concatenate([now.array(name) for name in targets])

    def propagate(columns: Columns, more: Sequence[str]) -> tuple[Floats, Floats, list[Floats]]:
        with progress.hidden():
            batch = engine.batch(columns, [*targets, *more], findings)
        after = np.hstack([batch.beliefs[name] for name in targets])
        return batch.log_evidence - (now.log_evidence or 0), after, [batch.beliefs[n] for n in more]

    def by_engine(name: str, readings: Floats) -> tuple[Floats, Floats]:
        logs, after, _ = propagate({name: readings}, ())
        return np.exp(logs), after

    for component in components(network, findings):
        names = [name for name in component.reals if name in wanted]
        shape = [network.sizes[name] for name in component.parents]
        if prod(shape) * _GAUSSIAN_BYTES > engine.budget.aside.memory:
            for name in names:
                mean, sd = engine.beliefs(findings, [name]).array(name)
                yield name, _Forecast(mean, sd, before, partial(by_engine, name))
        elif names:
            states = np.indices(shape).reshape(len(shape), prod(shape))
            logs, after, moments = propagate(
                dict(zip(component.parents, states, strict=True)), names
            )
            possible = logs > -np.inf
            for name, lines in zip(names, moments, strict=True):
                yield name, _mixture(logs[possible], after[possible], lines[possible], before)


def _mixture(log_weights: Floats, beliefs: Floats, moments: Floats, before: Floats) -> _Forecast:
    """From a line for each Gaussian: its weight, the targets' beliefs in it, its mean and sd."""
    means, sds = moments.T
    weights = np.exp(log_weights)
    mean = means[0] + weights @ (means - means[0])

    def suppose(readings: Floats) -> tuple[Floats, Floats]:
        logs = log_weights - ((readings[:, None] - means) / sds) ** 2 / 2 - np.log(sds)
        largest = logs.max(axis=1)
        shares = np.exp(logs - largest[:, None])
        sums = shares.sum(axis=1)
        return sums * np.exp(largest) / sqrt(tau), shares @ beliefs / sums[:, None]

    return _Forecast(mean, sqrt(weights @ (sds**2 + (means - mean) ** 2)), before, suppose)


def _of_reading(name: str, forecast: _Forecast, widths: Sequence[int]) -> Prospect:
    """Integrates over the reading, on finer and finer grids until the sums stand still."""
    mean, sd, before, suppose = forecast
    if sd == 0:
        return Prospect(np.zeros(len(widths)), [f"{mean:.4g}"], None, before[None])
    for points in _GRID_POINTS:
        # Dense near the mean, and reaching far: a rare fault may lie hundreds of sds out.
        stretch = np.linspace(-_WIDTH_IN_SDS, _WIDTH_IN_SDS, points)
        readings = mean + sd * np.sinh(stretch)
        density, after = suppose(readings)
        mass = density * sd * np.cosh(stretch) * (stretch[1] - stretch[0])
        gains = mass[:, None] * _divergence(after, before)
        drift = abs(gains.sum() - 2 * gains[::2].sum())
        if max(drift, np.abs(mass @ after - before).max()) < _GRID_ERROR:
            break
    else:
        raise AbduceError(
            "too-narrow",
            f"the readings of {name} fall in peaks too narrow to weigh it as a test",
            "give it states and `cuts`, or enter its reading",
        )
    typical = np.interp(_SHOWN_QUANTILES, mass.cumsum() - mass / 2, readings)
    outcomes = [f"{reading:.4g}" for reading in typical]
    _, after = suppose(np.array(outcomes, float))
    # A density far out in a tail underflows, but rules nothing out.
    after = np.where(before > 0, np.maximum(after, np.finfo(float).tiny), after)
    return Prospect(_by_target(gains.sum(axis=0), widths), outcomes, None, _honest(after, widths))


def _honest(beliefs: Floats, sizes: Sequence[int]) -> Floats:
    """Beliefs side by side, with 1 just where a variable has a single possible state."""
    possible = beliefs > 0
    counts = np.add.reduceat(possible, _starts(sizes), axis=-1, dtype=np.intp)
    is_certain = np.repeat(counts == 1, sizes, axis=-1)
    return np.where(is_certain, possible, np.minimum(beliefs, np.nextafter(1, 0)))


def _divergence(after: Floats, before: Floats) -> Floats:
    """The terms of the Kullback-Leibler divergence in bits, for each line of `after`."""
    counted = (after > 0) & (before > 0)
    logs = np.log2(np.where(counted, after, 1)) - np.log2(np.where(before > 0, before, 1))
    return np.where(counted, after * logs, 0)


def _starts(sizes: Sequence[int]) -> Ints:
    return np.cumsum([0, *sizes[:-1]])


def _by_target(terms: Floats, widths: Sequence[int]) -> Floats:
    bits = np.add.reduceat(terms, _starts(widths), axis=-1)
    return np.where(bits > _NOISE_BITS, bits, 0)


FEW_TARGETS = 8
"""With no more than these, each of their states can be supposed in turn."""
_PAIR_WORK, _LINK_WORK = 6e4, 3e5
"""What the engine does not count: for a test and a target, and to plan for a link into a test."""
SHORTLIST = 16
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
    if aside and not _is_small(engine):  # else the same plan serves, whatever is set aside
        names = counted
    tests = [name for name in open_tests(network, findings, names) if name not in skip]
    beliefs = engine.beliefs(findings, names)
    parents = {parent for name in tests for parent in network.parents[name]}
    around = [name for name in network.in_declared_order({*parents, *names}) if network.sizes[name]]
    found, coupled, paid = None, None, paid_setups(network, findings)
    with suppress(TooLarge):
        if known or _can_weigh_all(engine, findings, tests, names, around):
            found = prospects(engine, findings, tests, names, known or {})
    if found is None:
        if len(names) <= FEW_TARGETS:
            rough = screening.rough_bits_about(
                engine, findings, _beliefs(engine, findings, names), tests, around
            )
        else:
            rough = screening.rough_bits(network, _beliefs(engine, findings, around), tests)
        best = sorted(tests, key=lambda name: _rank(rough[name], price_of(network, name, paid)))
        found, coupled = _weigh_shortlist(engine, findings, best[:SHORTLIST], names)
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


def _beliefs(engine: ExactEngine, findings: Findings, names: Sequence[str]) -> dict[str, Floats]:
    beliefs = engine.beliefs(findings, names)
    return {name: beliefs.array(name) for name in names}


def _can_weigh_all(
    engine: ExactEngine,
    findings: Findings,
    tests: Sequence[str],
    targets: Sequence[str],
    around: Sequence[str],
) -> bool:
    most = engine.budget.brief.work
    if len(targets) > FEW_TARGETS and len(tests) * len(targets) * _PAIR_WORK > most:
        return False
    links = sum(len(engine.network.parents[name]) for name in tests)
    if links > max(most / _LINK_WORK, 2 * len(tests)) and len(tests) > len(around):
        return False
    work = _work(engine, findings, [*targets, *tests])
    if work * 2 * min(len(tests), len(targets)) <= most:
        return True
    # For a few targets, drawing up a shortlist may take nearly as long.
    return len(targets) <= FEW_TARGETS and work <= 10 * _work(engine, findings, around)


def _weigh_shortlist(
    engine: ExactEngine, findings: Findings, tests: Sequence[str], targets: Sequence[str]
) -> tuple[dict[str, Prospect], int | None]:
    """A test at a time; on a simpler network, if the findings make each pass slow."""
    network, budget, wanted = engine.network, engine.budget, set(targets)
    upstream = network.in_declared_order(network.ancestors(findings).difference(findings))
    rivals = [name for name in upstream if name in wanted or network.variables[name].faults]
    beliefs = _beliefs(engine, findings, [*rivals, *targets])  # On the plan that exists.
    rivals.sort(key=lambda name: (name not in wanted, -rounded(entropy(beliefs[name]))))
    coupled = len(rivals)
    # An outcome can double the work of a pass, and a test has two outcomes or more.
    while (
        coupled > FEW_TARGETS
        and 4 * len(tests) * _work(engine, findings, targets) > budget.brief.work
    ):
        coupled = max(FEW_TARGETS, min(coupled // 2, 64))
        loose = {name: beliefs[name] for name in rivals[coupled:]}
        engine = ExactEngine(
            screening.loosened(network, loose, findings, [*tests, *targets]), budget
        )
    found, pairs = {}, screening.pairs_with_gates(engine, findings, tests, targets)
    # Tests that lie above the findings add nothing to a plan, so one serves them all.
    inside = [name for name in tests if name in upstream]
    groups = [inside] * bool(inside) + [[name] for name in tests if name not in inside]
    with engine.budget.task("Weighing tests", len(tests)) as advance:
        for group in groups:
            # A second engine must not fill a second memory budget with arrays used only once.
            weigher = engine if coupled == len(rivals) else engine.replacing(engine.network)
            found |= prospects(weigher, findings, group, targets, pairs)
            advance(len(group))
    return found, coupled if coupled < len(rivals) else None


def _work(engine: ExactEngine, findings: Findings, targets: Sequence[str]) -> float:
    return engine.cost(findings, targets).work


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
