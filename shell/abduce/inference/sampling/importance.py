"""Importance sampling, the one framework of Li's section 3.2: draw, weigh, and count."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from abduce.inference.beliefs import Accuracy, Beliefs, Layout, Marginals
from abduce.inference.methods import (
    Method,
    Price,
    Scope,
    Targets,
    Unreliable,
    not_applicable,
)
from abduce.inference.sampling.forward import (
    Batch,
    Step,
    batch_size,
    forward,
    generator,
)
from abduce.model.arrays import Floats
from abduce.model.findings import Findings
from abduce.model.network import Network
from abduce.support import words
from abduce.support.budget import DEFAULT, Budget

_CELLS = 2**14
"""Variables are counted together in a joint table of up to this size: one pass serves them all."""
_CELLS_TIMES_VARIABLES = 2**22
"""With many variables the tables are smaller, so that together they take a few megabytes."""
_LARGEST_BATCH = 2**16
"""Larger than that of `sample`, as each step makes more calls."""
_POWERS = 5
_LOG_HUGE = 300
SAMPLES = 100_000
_FEWEST_EFFECTIVE = 100
"""Below this, the standard errors are themselves too noisy to hold."""
_HEAVIEST = 0.03


class Tally:
    """Running sums of the weights, and of their squares, over the worlds in each state."""

    def __init__(self, network: Network, targets: Sequence[str], centres: dict[str, float]) -> None:
        self.network, self.centres = network, centres
        self.layout = Layout(network, targets)
        self.drawn = 0
        self.kept = 0
        self.log_scale = -math.inf
        """The largest log weight so far. Every sum is relative to it."""
        self.totals = np.zeros(2)
        self.groups = _grouped(network, targets)
        self.sums = [np.zeros((*(network.sizes[name] for name in each), 2)) for each in self.groups]
        self.moments = {name: np.zeros((_POWERS, 2)) for name in targets if not network.sizes[name]}

    def add(self, batch: Batch, drawn: int) -> None:
        """Counts `drawn` worlds, of which those in the batch have a weight above zero."""
        self.drawn += drawn
        if not batch.count:
            return
        self.kept += batch.count
        self._rescale(float(batch.log_weights.max()))
        scaled = np.exp(batch.log_weights - self.log_scale)
        weights = np.stack([scaled, scaled**2])
        self.totals += weights.sum(axis=1)
        # As complex numbers, each weight and its square are added in one pass.
        pairs = weights.T.copy().view(complex).ravel()
        for group, sums in zip(self.groups, self.sums, strict=True):
            np.add.at(sums.view(complex).ravel(), batch.index(group).astype(np.intp), pairs)
        for name in self.moments:
            self._add_moments(name, batch.values[name], weights)

    @property
    def effective(self) -> float:
        """How many unweighted samples these are worth."""
        return float(self.totals[0] ** 2 / self.totals[1]) if self.kept else 0.0

    @property
    def heaviest(self) -> float:
        """The share of all the weight that lies on one world."""
        return float(1 / self.totals[0])

    @property
    def grain(self) -> float:
        """The probability that one sample stands for. A missed state may lie in the heaviest."""
        return max(1 / self.effective, self.heaviest)

    @property
    def log_evidence(self) -> float:
        return self.log_scale + math.log(self.totals[0] / self.drawn) if self.kept else -math.inf

    def beliefs(self, method: str, findings: Findings) -> Beliefs:
        total, squares = self.totals
        sums = self._by_state()
        flat = sums[:, 0] / total
        # The delta method for a ratio: Σ w² (indicator - p)² / (Σ w)².
        variance = (sums[:, 1] * (1 - 2 * flat) + squares * flat**2).clip(0) / total**2
        flat, stderr = hedged(self.layout, findings, flat, variance, self.grain)
        for name, reach in self._reaches(findings).items():
            place = self.layout[name][1]
            flat[place], errors = self._mean_and_sd(name)
            # One sample's worth may have been missed at the far end of what the variable can be.
            sd = flat[place][1]
            missed = self.grain * reach, math.hypot(sd, self.grain**0.5 * reach) - sd
            stderr[place] = np.hypot(errors, missed)
        spread = Marginals(self.layout, stderr)
        accuracy = Accuracy(spread, samples=self.drawn, effective_samples=round(self.effective, 1))
        return Beliefs(self.layout, flat, method, self.log_evidence, accuracy)

    def masses(self, names: Sequence[str], log_unit: float) -> tuple[Floats, Floats]:
        """P(state, findings) for each state of `names`, and a bound on its standard error."""
        sums = self._by_state()
        own = np.concatenate([sums[:0], *(sums[self.layout[name][1]] for name in names)])
        scale = math.exp(min(self.log_scale - log_unit, _LOG_HUGE)) / self.drawn
        return scale * own[:, 0], scale * np.sqrt(own[:, 1])

    def absorb(self, stratum: "Tally") -> None:
        """Adds the worlds of another stratum, so that the probabilities of the two add up."""
        drawn = self.drawn + stratum.drawn
        for each in (self, stratum):
            each.log_scale += math.log(drawn / each.drawn)
        self._rescale(stratum.log_scale)
        stratum._rescale(self.log_scale)
        for name, moments in self.moments.items():
            moments += stratum.moments[name]
        for own, other in zip(self.sums, stratum.sums, strict=True):
            own += other
        self.totals += stratum.totals
        self.drawn, self.kept = drawn, self.kept + stratum.kept

    def _reaches(self, findings: Findings) -> dict[str, float]:
        """For each real target, how far from its mean any combination of states could put it.

        Those that are read, or above a reading, are left to the search for rare explanations.
        """
        network = self.network
        read, above = network.ancestors(findings), network.ancestors(self.moments)
        bounds: dict[str, tuple[float, float]] = {}
        for name in (each for each in network.order if each in above and not network.sizes[each]):
            if name in read and name in self.moments:
                bounds[name] = (self._mean_and_sd(name)[0][0],) * 2
            elif name in findings:
                bounds[name] = (findings[name].reading or 0.0,) * 2
            else:
                bounds[name] = network.real(name).extent(bounds)
        return {name: bounds[name][1] - bounds[name][0] for name in self.moments}

    def _by_state(self) -> Floats:
        sums = np.zeros(self.layout.size, complex)
        for group, pairs in zip(self.groups, self.sums, strict=True):
            joint = pairs.view(complex)
            for name in group:
                sums[self.layout[name][1]] = joint.reshape(len(joint), -1).sum(axis=1)
                joint = joint.sum(axis=0)
        return sums.view(float).reshape(-1, 2)

    def _rescale(self, log_scale: float) -> None:
        if log_scale > self.log_scale:
            shrink = math.exp(self.log_scale - log_scale) ** np.array([1, 2])
            for sums in (self.totals, *self.sums, *self.moments.values()):
                sums *= shrink
            self.log_scale = log_scale

    def _add_moments(self, name: str, values: Floats, weights: Floats) -> None:
        # About a typical value: raw moments would cancel for a mean far from zero.
        offsets = values - self.centres.setdefault(name, values[weights[0].argmax()])
        terms = weights.copy()
        for line in self.moments[name]:
            line += terms.sum(axis=1)
            terms *= offsets

    def _mean_and_sd(self, name: str) -> tuple[tuple[float, float], tuple[float, float]]:
        plain, squared = (self.moments[name] / self.totals[0] ** np.array([1, 2])).T
        mean = plain[1]
        variance = max(plain[2] - mean**2, 0)
        deviation = np.array([-mean, 1])
        excess = np.convolve(deviation, deviation) - [variance, 0, 0]
        mean_error, variance_error = (
            math.sqrt(max((np.convolve(each, each) * squared[: 2 * len(each) - 1]).sum(), 0))
            for each in (deviation, excess)
        )
        sd = math.sqrt(variance)
        return (self.centres[name] + mean, sd), (mean_error, sd and variance_error / (2 * sd))


def hedged(
    layout: Layout, findings: Findings, flat: Floats, variance: Floats, grain: float
) -> tuple[Floats, Floats]:
    """Estimates and standard errors that allow for states seen seldom or never.

    `grain` is the probability that one sample stands for. The plain error of an unseen state is
    zero, as if it were impossible; so each state gains the variance of a few samples, as in Agresti
    and Coull's interval, and only a finding makes an estimate exactly 0 or 1.
    """
    starts = [place.start for _, place in layout.values()]
    sizes = [len(keys) for keys, _ in layout.values()]
    allowed = np.ones(layout.size)
    for name, finding in findings.items():
        if name in layout and finding.weights:
            allowed[layout[name][1]] = np.array(finding.weights) > 0

    def per_variable(values: Floats) -> Floats:
        return np.repeat(np.add.reduceat(values, starts), sizes)

    if not starts:
        return flat, variance
    flat = np.where(flat > 0, flat, allowed * grain / 100)
    uncertain = allowed * (per_variable(allowed) > 1)
    return flat / per_variable(flat), uncertain * np.sqrt(variance + 2 * grain**2)


def _grouped(network: Network, names: Sequence[str]) -> list[list[str]]:
    groups: list[list[str]] = []
    most = min(_CELLS, _CELLS_TIMES_VARIABLES // max(len(names), 1))
    cells = most + 1
    for name in filter(network.sizes.__getitem__, names):
        cells *= max(network.sizes[name], 2)
        if cells > most:
            groups.append([])
            cells = network.sizes[name]
        groups[-1].append(name)
    return groups


class Simulation:
    """One question being sampled, with one stream of random numbers."""

    def __init__(self, network: Network, scope: Scope, seed: int, budget: Budget = DEFAULT) -> None:
        self.network, self.scope, self.budget = network, scope, budget
        self.centres: dict[str, float] = {}
        """A typical value of each real target, which all the tallies measure from."""
        self.random = generator(seed)
        self.size = batch_size(len(scope.names), _LARGEST_BATCH)

    def draw(self, steps: Sequence[Step], count: int) -> Batch:
        """Those of `count` worlds that turn out possible."""
        self.budget.check()
        batch = Batch(self.network.sizes, count, self.random)
        batch.run(steps)
        if len(possible := np.flatnonzero(batch.log_weights > -np.inf)) < count:
            batch.keep(possible)
        return batch

    def tally(
        self, steps: Sequence[Step], rest: Sequence[Step], count: int, enough: float = np.inf
    ) -> Tally:
        """Up to `count` worlds. Those that turn out impossible skip the `rest`."""
        tally = Tally(self.network, self.scope.targets, self.centres)
        done = 0.0
        with self.budget.task("Sampling", count) as advance:
            while tally.drawn < count and tally.effective < enough:
                # A little more than is still needed, going by the efficiency so far.
                needed = (
                    1.02 * (enough - tally.effective) * (tally.drawn + 1) / (tally.effective + 1)
                )
                size = math.ceil(min(self.size, count - tally.drawn, needed + _FEWEST_EFFECTIVE))
                batch = self.draw(steps, size)
                batch.run(rest if batch.count else ())
                tally.add(batch, size)
                nearer = min(count, max(done, tally.drawn, count * tally.effective / enough))
                advance(nearer - done)
                done = nearer
        return tally


class Weighted(Method):
    """What the samplers that weigh independent worlds have in common."""

    answer = "estimate"
    work_a_value: ClassVar[float] = 4
    remedy: ClassVar[str] = "`engine adaptive` copes with unlikely findings"

    def price(self, findings: Findings, targets: Targets = None) -> Price:
        scope = self.scope(findings, targets)
        count = self.samples or SAMPLES
        memory = batch_size(len(scope.names), _LARGEST_BATCH) * (len(scope.names) + 100)
        return Price(count * self._work(scope), memory, f"{count:,} samples")

    def _simulation(self, scope: Scope) -> Simulation:
        return Simulation(self.network, scope, self.seed, self.budget)

    def _rest(self, scope: Scope) -> list[Step]:
        return [forward(self.network, name) for name in scope.rest]

    def _work(self, scope: Scope) -> float:
        """For one sample."""
        network = self.network
        links = sum(len(network.parents[name]) for name in scope.names)
        return self.work_a_value * len(scope.core) + 5 * len(scope.rest) + links / 2 + 20

    def scope(self, findings: Findings, targets: Targets) -> Scope:
        scope = super().scope(findings, targets)
        for name in findings:
            if not self.network.sizes[name] and not self.network.real(name).sds.all():
                raise not_applicable(self.name, f"the reading of {name} has no noise to weigh by")
        return scope

    def _require_enough(self, tally: Tally) -> None:
        drawn = words.count(tally.drawn, "sample")
        if not tally.kept:
            reason = f"none of {drawn} fits the findings, which may be impossible"
            raise Unreliable(self.name, reason, self.remedy)
        if tally.effective < _FEWEST_EFFECTIVE or tally.heaviest > _HEAVIEST:
            reason = f"the effective sample size is only {tally.effective:,.0f}, from {drawn}"
            raise Unreliable(self.name, reason, f"take more samples; {self.remedy}")
