"""Importance sampling that fits its proposal to the findings, and then looks for what it missed.

Weights cannot show a region that was never drawn. So other proposals, and worlds forced into each
rare state, name suspects. A suspect that proves to hold more probability than the samples gave it
becomes a stratum, with a proposal of its own.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abduce.inference.beliefs import Beliefs, Layout, Marginals
from abduce.inference.methods import (
    Method,
    Price,
    Scope,
    Targets,
    Unreliable,
    is_table,
    scope_of,
    weights_of,
)
from abduce.inference.polytree import log_sum
from abduce.inference.sampling.forward import Batch, Step, batch_size, weighted
from abduce.inference.sampling.importance import SAMPLES, Simulation, Tally, Weighted
from abduce.inference.sampling.proposals import Buckets, Guide, Reduced, drawn_for_caution
from abduce.model.arrays import Floats
from abduce.model.findings import Findings, likelihood
from abduce.model.network import Network
from abduce.support.budget import Budget
from abduce.support.caching import cached_property
from abduce.support.errors import ImpossibleEvidence

_PILOT = 8192
_GOOD_ENOUGH = 0.3
_KEPT_PROMISE = 0.3
_CAPS = (2**12, 2**15, 2**17, 2**19, 2**21)
_MOST_ENTRIES = 2**22
"""Once mini-buckets hold this many entries in all, a higher cap would cost too much."""
_DOUBT = 0.5
"""The trust in loopy messages of the mini-buckets that look for what the others overlook."""
_LESSONS = 6
_WANTED_EFFECTIVE = 20_000
_LIKELY = 0.1
"""Findings this likely leave no room for a rare explanation; `adaptive` asks for twice that."""
_RARE = 30
"""A state is probed if it holds under this many samples' worth, and with this many worlds."""
_SUSPECTS = 3
"""A stratum stands once this many of its likeliest suspects are cleared."""
_MOST_STRATA = 12
_DISAGREEMENT = 5.0
"""In standard errors."""

State = tuple[str, int]


class Incomplete(Unreliable):
    """There is probability that the samples did not reach."""

    def __init__(self, method: str, help: str = "more findings may settle it") -> None:
        super().__init__(method, "its samples missed a rare explanation that matters here", help)


class Trial(NamedTuple):
    """A proposal, and how a pilot sample from it went."""

    source: Guide | Buckets
    steps: list[Step]
    batch: Batch
    weights: Floats

    @property
    def efficiency(self) -> float:
        return round(_effective(self.weights) / _PILOT, 9)


class Stratum:
    """The worlds that fit the findings and some further suppositions, with proposals for them."""

    def __init__(
        self, simulation: Simulation, guide: Guide, leanings: dict[str, Floats], cliques: float = 0
    ) -> None:
        """`leanings` are what the guide has been taught about rare states that it overlooked.

        `cliques` are the entries for a wider stratum: an order as good as that will do.
        """
        self.simulation, self.guide, self.leanings = simulation, guide, leanings
        self.network, self.findings, self._cliques = guide.network, guide.findings, cliques

    @cached_property
    def reduced(self) -> Reduced:
        return Reduced(self.guide, max(self._cliques, _CAPS[-1]))

    @cached_property
    def free(self) -> list[str]:
        """The variables that may still take several states."""
        return [name for name, size in self.reduced.sizes.items() if size > 1]

    @cached_property
    def states(self) -> list[State]:
        return [(name, at) for name in self.free for at in range(self.network.sizes[name])]

    def where(self, state: State, holds: bool) -> "Stratum | None":
        """The part in which a state holds, or does not; None if that is provably empty."""
        name, at = state
        variable = self.network.variables[name]
        weights = weights_of(self.network, self.findings, name)
        weights = weights * ((np.arange(len(weights)) == at) == holds)
        with suppress(ImpossibleEvidence):
            supposed = likelihood(variable, dict(zip(variable.states, weights, strict=True)))
            findings = {**self.findings, name: supposed}
            guide = Guide(self.network, findings, self.guide.names, like=self.guide)
            return Stratum(self.simulation, guide, self.leanings, self.reduced.cliques)
        return None

    @cached_property
    def rough(self) -> Trial | None:
        """From the smallest mini-buckets, which keep ties that the guide's messages lose.

        Where whole buckets are affordable, they cost less than a search for what others miss.
        """
        cap = _CAPS[-1] if self.reduced.cliques <= _CAPS[-1] else _CAPS[0]
        return self._try(Buckets(self.reduced, cap), {}) if self.reduced.order else None

    @cached_property
    def pilots(self) -> list[Trial]:
        """From cheap proposals that err in different ways; or from one that cannot err."""
        if self.leanings or not self.rough:
            return [self._try(self.guide, self.leanings)]
        if self.rough.source.is_exact:
            return [self.rough]
        guided = self._try(self.guide, {})
        return [self.rough, guided, self._try(Buckets(self.reduced, _CAPS[0], _DOUBT), {})]

    def sample(self, rest: Sequence[Step], count: int, enough: float) -> Tally:
        trials = self._trials()
        while trial := _next_good(trials, self.simulation.budget):
            tally = self.simulation.tally(trial.steps, rest, count, enough)
            # Far below the pilot's promise means rare, heavy weights: a stronger guide is needed.
            if tally.effective / tally.drawn >= _KEPT_PROMISE * trial.efficiency:
                break
        return tally

    def split(self, tally: Tally, log_total: float) -> "list[Stratum]":
        """Strata in place of this one, if its tally missed a share of the total that counts."""
        if not self.free or self.pilots[0].source.is_exact:
            return []
        found, error = tally.masses(self.free, log_total)
        error += tally.grain
        probed = self._probe(found < _RARE * tally.grain, log_total)
        # Among many rare states some stand out by chance, but seldom twice.
        if (again := probed > 2 * (found + error)).any():
            probed[again] = self._probe(again, log_total)[again]
        if taught := self._taught(np.where(probed > 2 * (found + error), probed, 0), tally):
            return [taught]
        guesses, is_refuted = [probed], False
        for trial in self.pilots:
            mass, noise = self._masses(trial, self.free, log_total)
            is_refuted |= bool((mass - found > _DISAGREEMENT * np.hypot(error, noise)).any())
            # Among hundreds of rare states, a good pilot draws some once or twice by chance.
            guesses.append(mass - 2 / _PILOT * (trial.efficiency >= _GOOD_ENOUGH))
        if self.rough and (batch := self.rough.batch).count:
            # Where weights are too uneven to say anything, how often a state is drawn still does.
            # Nothing else names faults that matter only together, except by luck.
            drawn = [np.bincount(batch.values[n], minlength=batch.sizes[n]) for n in self.free]
            often = np.hstack(drawn) / batch.count
            if self.rough.efficiency >= _GOOD_ENOUGH:
                often -= drawn_for_caution(found + error) + 3 * np.sqrt(often / batch.count)
            guesses.append(often * np.exp(tally.log_evidence - log_total))
        excess = np.max(guesses, axis=0) / (found + error)
        for at in np.argsort(-excess, kind="stable")[:_SUSPECTS]:
            if excess[at] > 2 and (parts := self.split_at(self.states[at], tally, log_total)):
                return parts
        if is_refuted:
            raise Incomplete(Adaptive.name)
        return []

    def split_at(self, state: State, tally: Tally, log_total: float) -> "list[Stratum]":
        """The strata with and without a state, if the first holds more than the tally says."""
        name, at = state
        found, error = (each[at] for each in tally.masses([name], log_total))
        error += tally.grain
        if inside := self.where(state, True):
            for trial in inside.pilots:
                mass, noise = (each[at] for each in self._masses(trial, [name], log_total))
                if mass - found > min(_DISAGREEMENT * np.hypot(error, noise), found + 3 * error):
                    return list(filter(None, [inside, self.where(state, False)]))
        return []

    def _taught(self, missed: Floats, tally: Tally) -> "Stratum | None":
        """The same worlds with a guide that leans to all these states, if that finds them.

        Independent suspects would each double the number of strata.
        """
        messages, leanings = self.guide.messages, dict[str, Floats]()
        for place in np.flatnonzero(missed):
            name, at = self.states[place]
            if name not in self.leanings:
                belief = messages.pi[name] + messages.likelihood(name)
                leaning = np.log(missed[place]) - belief[at] + log_sum(belief)
                leanings.setdefault(name, np.zeros(len(belief)))[at] = leaning
        if len(leanings) < _SUSPECTS:
            return None
        taught = Stratum(
            self.simulation, self.guide, self.leanings | leanings, self.reduced.cliques
        )
        (trial,) = taught.pilots
        finds_more = log_sum(trial.batch.log_weights) - np.log(_PILOT) > tally.log_evidence
        return taught if finds_more and trial.efficiency >= _GOOD_ENOUGH * _KEPT_PROMISE else None

    def _probe(self, rare: NDArray[np.bool_], log_total: float) -> Floats:
        """The probability of each rare state, from a few worlds that are forced into it."""
        masses, simulation = np.zeros(len(self.states)), self.simulation
        possible = [at in self.reduced.states[name] for name, at in self.states]
        places = np.flatnonzero(np.logical_and(rare, possible))
        each = max(_RARE, _PILOT // max(len(places), 1))
        at_once = max(1, batch_size(len(self.guide.names)) // each)
        for start in range(0, len(places), at_once):
            some = places[start : start + at_once]
            batch = Batch(self.network.sizes, each * len(some), simulation.random)
            for block, (name, at) in enumerate(self.states[place] for place in some):
                forced = batch.forced.setdefault(name, np.full(batch.count, -1, np.int32))
                forced[block * each : (block + 1) * each] = at
            batch.run(next(each.steps for each in self.pilots if each.source is self.guide))
            logs = log_sum(batch.log_weights.reshape(-1, each), axis=1)
            masses[some] = np.exp(np.minimum(logs - log_total, 300)) / each
        return masses

    def _masses(self, trial: Trial, names: list[str], log_total: float) -> tuple[Floats, Floats]:
        tally = Tally(self.network, names, {})
        tally.add(trial.batch, _PILOT)
        return tally.masses(names, log_total)

    def _try(self, source: Guide | Buckets, leanings: dict[str, Floats]) -> Trial:
        steps = source.steps(leanings)
        batch = self.simulation.draw(steps, _PILOT)
        weights = np.exp(batch.log_weights - batch.log_weights.max(initial=-np.inf))
        return Trial(source, steps, batch, weights)

    def _trials(self) -> Iterator[Trial]:
        """Proposals that take ever more work to make."""
        yield from self.pilots
        trial = max(self.pilots, key=lambda each: each.efficiency)
        buckets = self.pilots[0].source
        for cap in _CAPS[1:]:
            if not isinstance(buckets, Buckets) or not buckets.is_split:
                break
            if buckets.entries <= _MOST_ENTRIES:
                yield (latest := self._try(buckets := Buckets(self.reduced, cap), {}))
                trial = _better(trial, latest)
        leanings = {name: np.zeros(self.network.sizes[name]) for name in self.free} | self.leanings
        for _ in range(_LESSONS):
            if not trial.batch.count:
                break
            weights = trial.weights
            for _ in range(30):
                if _effective(weights) < min(200, len(weights) / 2):
                    weights = weights**0.8  # Too few worlds would carry the lesson: take part.
            leanings = {
                name: old + _lesson(trial.batch, name, weights) for name, old in leanings.items()
            }
            yield (trial := self._try(trial.source, leanings))


class Adaptive(Weighted):
    """Tries ever stronger proposals, then corrects the best from its own samples, as AIS-BN does.

    The pilot samples are thrown away, so choosing among them does not bias the answer.
    """

    name = "adaptive"
    work_a_value = 20
    remedy = "`engine gibbs` may do better"

    _latest: tuple[Findings, list[str], Tally | Unreliable] | None = None
    _guide: Guide | None = None

    def price(self, findings: Findings, targets: Targets = None) -> Price:
        price = super().price(findings, targets)
        return price if self.samples else price._replace(note="as many samples as it needs")

    def beliefs(self, findings: Findings, targets: Targets = None) -> Beliefs:
        """Counts every root and ancestor of a finding, so that one run serves the next query."""
        network, asked = self.network, self.scope(findings, targets)
        roots = {name for name, parents in network.parents.items() if not parents}
        counted = {*asked.core, *asked.targets, *roots.difference(network.unnumbered)}
        scope = scope_of(network, findings, list(counted))
        if self._latest is None or self._latest[:2] != (findings, scope.targets):
            try:
                self._latest = dict(findings), scope.targets, self._tally(findings, scope)
            except Unreliable as refusal:
                self._latest = dict(findings), scope.targets, refusal
        if isinstance(tally := self._latest[2], Unreliable):
            raise tally
        if len(asked.targets) == 1:
            tally = self._on_target(tally, findings, scope, *asked.targets)
        whole, layout = tally.beliefs(self.name, findings), Layout(network, asked.targets)
        return _with_errors(whole, layout, whole.errors.arrays(layout))

    def worlds(self, findings: Findings, targets: Targets, count: int) -> Batch:
        """Equally likely worlds that fit the findings, in no order. Rare ones are not sought."""
        scope = self.scope(findings, targets)
        simulation = self._simulation(scope)
        trial = _next_good(Stratum(simulation, self._guided(findings), {})._trials(), self.budget)
        assert trial is not None
        tally, batch = Tally(self.network, [], {}), trial.batch
        tally.add(batch, _PILOT)
        self._require_enough(tally)
        totals = trial.weights.cumsum()
        chosen = np.searchsorted(totals, (np.arange(count) + 0.5) / count * totals[-1])
        batch.keep(simulation.random.permutation(chosen))
        batch.run(self._rest(scope))
        return batch

    def require_possible(self, findings: Findings) -> None:
        """Loopy messages often prove that findings are impossible."""
        if all(self.network.sizes[name] or self.network.real(name).sds.all() for name in findings):
            self._guided(findings)

    def _guided(self, findings: Findings) -> Guide:
        if self._guide is None or self._guide.findings != findings:
            self._guide = Guide(self.network, dict(findings), self.scope(findings, ()).core)
        return self._guide

    def _quota(self, scope: Scope) -> tuple[int, float]:
        """The most samples to draw, and the effective size that is enough."""
        most = np.clip(self.budget.work / 6 / self._work(scope), SAMPLES, 20 * SAMPLES)
        return (self.samples, np.inf) if self.samples else (int(most), _WANTED_EFFECTIVE)

    def _tally(self, findings: Findings, scope: Scope) -> Tally:
        """Likely findings need no fitted proposal, and no search."""
        if all(map(self.network.sizes.__getitem__, scope.core)):
            steps = [weighted(self.network, findings, name) for name in scope.core]
            simulation = self._simulation(scope)
            if np.exp(simulation.draw(steps, 1000).log_weights).sum() / 1000 > 2 * _LIKELY:
                tally = simulation.tally(steps, self._rest(scope), *self._quota(scope))
                self._require_enough(tally)
                return tally
        return self._run([Stratum(self._simulation(scope), self._guided(findings), {})])

    def _run(self, waiting: list[Stratum]) -> Tally:
        scope = waiting[0].simulation.scope
        rest = self._rest(scope)
        done: list[Tally] = []
        while waiting:
            if len(done) + len(waiting) > _MOST_STRATA:
                raise Incomplete(self.name)
            stratum = waiting.pop(0)
            tally = stratum.sample(rest, *self._quota(scope))
            log_total = log_sum([each.log_evidence for each in (*done, tally)])
            if tally.kept and (parts := stratum.split(tally, log_total)):
                waiting += parts
                continue
            try:
                self._require_enough(tally)
            except Unreliable:
                if done or waiting:
                    raise Incomplete(self.name) from None
                raise
            done.append(tally)
        for tally in done[1:]:
            done[0].absorb(tally)
        return done[0]

    def _on_target(self, tally: Tally, findings: Findings, scope: Scope, name: str) -> Tally:
        """The rare states of the one variable asked about are suspects, whatever the probes say."""
        if name in scope.core and self.network.sizes[name]:
            found = tally.masses([name], tally.log_evidence)[0]
            allowed = weights_of(self.network, findings, name) > 0
            for at in np.flatnonzero(allowed & (found < _RARE * tally.grain))[:_SUSPECTS].tolist():
                whole = Stratum(self._simulation(scope), self._guided(findings), {})
                if parts := whole.split_at((name, at), tally, tally.log_evidence):
                    return self._run(parts)
        return tally

    def _work(self, scope: Scope) -> float:
        chains = [name for name in scope.core if not is_table(self.network, name)]
        return super()._work(scope) + 20 * sum(len(self.network.parents[name]) for name in chains)


def is_thorough(network: Network, findings: Findings, tally: Tally, log_heaviest: float) -> bool:
    """With no weight over w, what n samples miss holds only about w / n of all probability."""
    has_readings = not all(map(network.sizes.__getitem__, findings))
    log_allowed = np.log(tally.drawn * tally.grain / _LIKELY) + tally.log_evidence
    return not has_readings and log_heaviest <= log_allowed


def confirmed(method: Method, beliefs: Beliefs, findings: Findings) -> Beliefs:
    """Another sampler's estimate, unless `adaptive` finds what that one missed.

    Where the two differ by over two standard errors, the excess is added to the error.
    """
    # A run of the size that the user chose is not repeated: the check takes what it needs.
    checker = Adaptive(method.engine, seed=method.seed) if method.samples else None
    try:
        second = (checker or method.sibling("adaptive")).beliefs(findings, list(beliefs))
    except Incomplete:
        raise Incomplete(method.name) from None
    except Unreliable:
        return beliefs
    own, gaps = beliefs.errors.flat, abs(beliefs.flat - second.flat)
    spreads = np.hypot(own, second.errors.flat)
    if (gaps > _DISAGREEMENT * spreads + 1e-9).any():
        raise Incomplete(method.name, "`engine adaptive` looks for rare explanations")
    excess = (gaps**2 - (2 * spreads) ** 2).clip(0) * (own > 0)
    return _with_errors(beliefs, beliefs.layout, np.sqrt(own**2 + excess))


def _with_errors(beliefs: Beliefs, layout: Layout, errors: Floats) -> Beliefs:
    accuracy = beliefs.accuracy and beliefs.accuracy._replace(stderr=Marginals(layout, errors))
    return Beliefs(layout, beliefs.arrays(layout), beliefs.engine, beliefs.log_evidence, accuracy)


def _next_good(trials: Iterator[Trial], budget: Budget) -> Trial | None:
    """The next that is good enough, or else the best of those that are left."""
    best = None
    with budget.task("Fitting the sampler to the findings"):
        for trial in trials:
            best = _better(best or trial, trial)
            if best.efficiency >= _GOOD_ENOUGH:
                break
    return best


def _better(one: Trial, other: Trial) -> Trial:
    return other if other.efficiency > one.efficiency else one


def _effective(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum()) if len(weights) else 0.0


def _lesson(batch: Batch, name: str, weights: Floats) -> Floats:
    """Half the way, in logarithms, to drawing each state as often as its weights call for."""
    states, size = batch.values[name], batch.sizes[name]
    drawn = np.bincount(states, minlength=size) / batch.count
    deserved = np.bincount(states, weights, size) / weights.sum()
    noise = 3 / _effective(weights)
    lesson: Floats = np.log((deserved + noise) / (drawn + noise)) / 2
    return lesson
