"""What a test would tell about some targets: their mutual information, and the beliefs after it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from math import prod, sqrt, tau
from typing import NamedTuple

import numpy as np

from abduce.diagnosis.faults import (
    open_tests,
)
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.gaussian.components import components
from abduce.model.arrays import Floats, Ints, ratio
from abduce.model.cases import Columns
from abduce.model.findings import Findings
from abduce.support import progress
from abduce.support.errors import AbduceError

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
    return _pairs(engine, cases, tests, targets) if is_small(engine) and not network.reals else []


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
    if is_small(engine):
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


def is_small(engine: ExactEngine) -> bool:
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
