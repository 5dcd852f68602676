"""Markov sampling: many chains side by side, each redrawing one variable at a time."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from abduce.inference.beliefs import Accuracy, Beliefs, Layout, Marginals, from_logs, log, shares
from abduce.inference.methods import Method, Price, Scope, Targets, Unreliable, is_table, weights_of
from abduce.inference.polytree import ChainFamily
from abduce.inference.sampling.adaptive import confirmed
from abduce.inference.sampling.classic import likelihood_weighting, uniform
from abduce.inference.sampling.forward import Batch, forward
from abduce.inference.sampling.importance import SAMPLES, Simulation, hedged
from abduce.inference.sampling.proposals import Guide, chain_of
from abduce.model.arrays import Floats
from abduce.model.findings import Findings, is_settled
from abduce.model.network import Network
from abduce.support import progress, words

_FEWEST_CHAINS = 64
_MOST_CHAINS = 1000
_FEWEST_SWEEPS = 100
_STUCK = 0.15
"""The largest share of a state's variance that may lie between the chains, not within them."""
_DRIFT = 5.0
"""How far the two halves of the run may differ, in standard errors."""
_EXTENSIONS = 2
_WORK_A_LOOKUP = 12_000
_REMEDY = "deterministic tables trap chains; try `engine adaptive`, or more samples"


class Cursor:
    """A place along a family's chain of factors, so that redrawing each parent costs one step."""

    def __init__(self, family: ChainFamily, name: str, batch: Batch) -> None:
        self.family, self.batch = family, batch
        self.before = [family.start[:, None].repeat(batch.count, axis=1)]
        self.after = [np.eye(len(family.start)).take(batch.values[name], axis=1)]

    def likelihood(self, at: int) -> Floats:
        """Of the variable's state, for each state of the parent that is about to be redrawn."""
        family, left = self.family, len(self.family.parents) - at
        while len(self.before) <= at:
            self._extend(self.before, len(self.before) - 1, "wab,aw->bw")
        while len(self.after) < left:
            self._extend(self.after, -len(self.after), "wab,bw->aw")
        del self.before[at + 1 :], self.after[left:]
        lines: Floats = (family.steps[at] @ self.after[-1] * self.before[-1]).sum(axis=1)
        return lines[: family.sizes[at]]

    def _extend(self, messages: list[Floats], at: int, sums: str) -> None:
        steps = self.family.steps[at].take(self.batch.values[self.family.parents[at]], axis=0)
        messages.append(shares(np.einsum(sums, steps, messages[-1], order="C"), 0))


class Chains:
    """Worlds that move. Only the findings' ancestors need to: the rest are drawn afresh."""

    def __init__(self, network: Network, findings: Findings, scope: Scope, batch: Batch) -> None:
        self.network, self.findings, self.batch = network, findings, batch
        self.layout = Layout(network, scope.targets)
        self.rest = [forward(network, name) for name in scope.rest]
        self.families: dict[str, ChainFamily] = {}
        self.cursors: dict[str, Cursor] = {}
        self.blankets: dict[str, list[Callable[[], Floats]]] = {name: [] for name in scope.core}
        """For each variable, the logarithm of each factor that holds it, by state and world."""
        self.free = [n for n in scope.core if not is_settled(findings, n)]
        self.counted = set(scope.targets).difference(self.free)
        rank = {name: at for at, name in enumerate(scope.core)}
        for name in scope.core:
            self._link(name, rank)

    def _link(self, name: str, rank: Mapping[str, int]) -> None:
        network, batch, blankets = self.network, self.batch, self.blankets
        weights = log(weights_of(network, self.findings, name))
        if is_table(network, name) or not network.parents[name]:
            logs, family = log(network.table(name)) + weights, [*network.parents[name], name]
            for axis, member in enumerate(family):
                lines = np.moveaxis(logs, axis, 0).reshape(network.sizes[member], -1)
                blankets[member].append(
                    partial(self._looked_up, lines, family[:axis] + family[axis + 1 :])
                )
            return
        blankets[name].append(lambda: log(network.discrete(name).chances(batch)) + weights[:, None])
        if chain := chain_of(network, name, rank):
            self.families[name] = chain
        for at, parent in enumerate(chain.parents if chain else network.parents[name]):
            blankets[parent].append(partial(self._likelihood, name, parent, at))

    def _looked_up(self, lines: Floats, others: list[str]) -> Floats:
        return lines.take(self.batch.index(others), axis=1)

    def _likelihood(self, child: str, parent: str, at: int) -> Floats:
        if child in self.cursors:
            return log(self.cursors[child].likelihood(at))
        batch, lines = self.batch, []
        for state in range(batch.sizes[parent]):
            batch.assign(parent, state)
            lines.append(batch.entries(self.network.discrete(child).chances(batch), child))
        return log(lines)

    def run(self, sweeps: int, advance: progress.Advance) -> Floats:
        """Each chain's mean for each state of the targets."""
        batch = self.batch
        sums = np.zeros((self.layout.size, batch.count))
        for _ in range(sweeps):
            self.cursors = {name: Cursor(each, name, batch) for name, each in self.families.items()}
            for name in self.free:
                chances = shares(from_logs(np.sum([f() for f in self.blankets[name]], 0), 0), 0)
                batch.assign(name, batch.pick(chances, batch.random))
                sums[self.layout[name][1]] += chances
            batch.run(self.rest)
            for name in self.counted:
                keys, place = self.layout[name]
                sums[place] += batch.values[name] == np.arange(len(keys))[:, None]
            advance(1)
        return sums / sweeps


class Gibbs(Method):
    name = "gibbs"
    answer = "estimate"
    takes_reals = False

    def price(self, findings: Findings, targets: Targets = None) -> Price:
        scope = self.scope(findings, targets)
        chains, sweeps = self._shape()
        lookups = 3 * len(scope.names) + sum(len(self.network.parents[name]) for name in scope.core)
        states = sum(self.network.sizes[name] for name in scope.targets)
        note = f"{chains:,} chains of {sweeps:,} sweeps"
        return Price(1.5 * sweeps * lookups * _WORK_A_LOOKUP, 40 * chains * states, note)

    def beliefs(self, findings: Findings, targets: Targets = None) -> Beliefs:
        asked = self.scope(findings, targets)
        # Every moving variable is watched: a chain may be stuck on one that was not asked about.
        watched = self.network.in_declared_order({*asked.targets, *asked.core})
        scope = asked._replace(targets=watched)
        count, sweeps = self._shape()
        chains = Chains(self.network, findings, scope, self._starts(findings, scope, count))
        half = sweeps // 2
        with self.budget.task("Warming up the chains", half) as advance:
            chains.run(half, advance)
        for _ in range(1 if self.samples else 1 + _EXTENSIONS):
            with self.budget.task("Sampling", 2 * half) as advance:
                early, late = chains.run(half, advance), chains.run(half, advance)
            unsettled = _unsettled(chains.layout, early, late, 2 * half)
            if not unsettled:
                means = Marginals(chains.layout, (early + late) / 2).arrays(asked.targets)
                return confirmed(self, self._summary(asked, findings, means, 2 * half), findings)
            half *= 2
        reason = f"its chains disagree about {words.listing(self.network.shown(unsettled), most=3)}"
        raise Unreliable(self.name, reason, _REMEDY)

    def _shape(self) -> tuple[int, int]:
        samples = self.samples or SAMPLES // 2
        chains = min(max(samples // _FEWEST_SWEEPS, _FEWEST_CHAINS), _MOST_CHAINS)
        return chains, max(samples // chains, _FEWEST_SWEEPS)

    def _starts(self, findings: Findings, scope: Scope, count: int) -> Batch:
        """Possible worlds from three proposals, far enough apart for stuck chains to disagree."""
        network, core = self.network, scope.core
        simulation = Simulation(network, scope, self.seed, self.budget)
        guided = Guide(network, findings, core).steps({})
        others = (uniform(network, findings, core), likelihood_weighting(network, findings, core))
        batches = [simulation.draw(steps, count // 4) for steps in others]
        batches.append(simulation.draw(guided, 8 * count))
        if sum(batch.count for batch in batches) < count:
            reason = "too few of its starting points fit the findings, which may be impossible"
            raise Unreliable(self.name, reason, _REMEDY)
        starts = Batch(network.sizes, count, simulation.random)
        for name in core:
            starts.assign(name, np.concatenate([batch.values[name] for batch in batches])[:count])
        return starts

    def _summary(self, asked: Scope, findings: Findings, means: Floats, sweeps: int) -> Beliefs:
        layout, chains = Layout(self.network, asked.targets), means.shape[1]
        flat, variance = means.mean(axis=1), means.var(axis=1, ddof=1) / chains
        between = _between(means, sweeps).max(initial=0)
        effective = chains / max(between, 1 / sweeps)
        flat, stderr = hedged(layout, findings, flat, variance, 1 / effective)
        accuracy = Accuracy(
            Marginals(layout, stderr),
            samples=chains * sweeps,
            effective_samples=round(effective, 1),
        )
        return Beliefs(layout, flat, self.name, None, accuracy)


def _between(means: Floats, sweeps: int) -> Floats:
    """The share of each state's variance that lies between the chains: 1 if none ever moves."""
    mean = means.mean(axis=1)
    share: Floats = means.var(axis=1) / (mean * (1 - mean) + 1 / means.shape[1] / sweeps)
    return share


def _unsettled(layout: Layout, early: Floats, late: Floats, sweeps: int) -> list[str]:
    """The variables on which the chains disagree with each other, or with their own past."""
    chains = early.shape[1]
    drift = late - early
    allowance = _DRIFT * (drift.std(axis=1) / chains**0.5 + 1 / (chains * sweeps))
    doubtful = (_between((early + late) / 2, sweeps) > _STUCK) | (
        abs(drift.mean(axis=1)) > allowance
    )
    return [name for name, (_, place) in layout.items() if doubtful[place].any()]
