"""The classic samplers of Li's section 3.2, each a proposal over the findings' ancestors."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np

from abduce.inference.beliefs import Beliefs, log
from abduce.inference.methods import (
    Scope,
    Targets,
    is_table,
    not_applicable,
    weights_of,
)
from abduce.inference.sampling.adaptive import confirmed, is_thorough
from abduce.inference.sampling.forward import (
    Batch,
    Step,
    TableDraw,
    fix,
    forward,
    weigh,
    weighted,
)
from abduce.inference.sampling.importance import SAMPLES, Weighted
from abduce.model.findings import Finding, Findings, is_settled, known_states
from abduce.model.network import Network
from abduce.model.worlds import locate


def rejection(network: Network, findings: Findings, names: Sequence[str]) -> list[Step]:
    """Draws everything from the prior, and throws away the worlds that miss a finding."""
    steps = []
    for name in names:
        steps.append(forward(network, name))
        if name in findings:
            steps.append(_accept(findings[name]))
    return steps


def likelihood_weighting(network: Network, findings: Findings, names: Sequence[str]) -> list[Step]:
    """Holds the findings fixed, and weighs by their chance given what was drawn above them."""
    return [weighted(network, findings, name) for name in names]


def uniform(network: Network, findings: Findings, names: Sequence[str]) -> list[Step]:
    """Gives every state that the findings allow the same chance."""
    steps: list[Step] = []
    for name in names:
        if network.sizes[name]:
            allowed = np.sign(weights_of(network, findings, name))
            steps += [TableDraw(name, (), allowed, 0), weigh(network, findings, name)]
        else:
            steps.append(weighted(network, findings, name))
    return steps


def backward_forward(network: Network, findings: Findings, names: Sequence[str]) -> list[Step]:
    """Draws the parents of each finding in proportion to its likelihood, then the rest forwards."""
    hard = [name for name in names if is_settled(findings, name)]
    steps = [fix(findings[name]) for name in hard]
    assigned = set(hard)
    for name in reversed(hard):
        if not is_table(network, name):
            continue
        parents = network.parents[name]
        given = [parent for parent in parents if parent in assigned]
        free = [parent for parent in parents if parent not in assigned]
        likelihood = network.table(name)[..., findings[name].known]
        likelihood = likelihood.transpose([parents.index(parent) for parent in given + free])
        for parent in free:
            ahead = likelihood.sum(axis=tuple(range(len(given) + 1, likelihood.ndim)))
            steps.append(TableDraw(parent, tuple(given), np.moveaxis(ahead, -1, 0), 0))
            given.append(parent)
        assigned.update(free)
    return steps + [
        (weigh if name in assigned else weighted)(network, findings, name) for name in names
    ]


def systematic(network: Network, findings: Findings, names: Sequence[str]) -> list[Step]:
    """Likelihood weighting with one point in each equal part of the unit interval.

    The worlds lie along the interval in order, each as long as its chance. A draw finds the state
    that a point falls in, and stretches that state's part to the whole interval again.
    """
    points = np.empty(0)

    def spread(batch: Batch) -> None:
        nonlocal points
        points = (np.arange(batch.count) + batch.random.random(batch.count)) / batch.count

    def draw(name: str) -> Step:
        weights = weights_of(network, findings, name)[:, None]

        def step(batch: Batch) -> None:
            nonlocal points
            lines = np.multiply(network.discrete(name).chances(batch), weights, order="C")
            total = lines.sum(axis=0)
            states, start = locate(lines, (1 - points) * total)
            batch.assign(name, states)
            length = np.maximum(batch.entries(lines, name), np.finfo(float).tiny)
            # Stretching uses up a point's digits, so fresh ones are fed in at the far end.
            points = ((1 - points) * total - start) / length
            points = batch.random.random(batch.count) * 2**-30 - points
            points -= np.floor(points)
            batch.log_weights += log(total)

        return step

    hard = {name for name, finding in findings.items() if finding.is_hard}
    return [spread] + [
        draw(name)
        if network.sizes[name] and name not in hard
        else weighted(network, findings, name)
        for name in names
    ]


def _accept(finding: Finding) -> Step:
    best = max(finding.weights)
    chances = np.array(finding.weights) / best

    def step(batch: Batch) -> None:
        accepted = batch.random.random(batch.count) < chances.take(batch.values[finding.name])
        batch.log_weights += np.where(accepted, np.log(best), -np.inf)

    return step


class Blind(Weighted):
    """A proposal that does not look far ahead, and so is checked against one that does.

    Its own weights cannot show that it has never once drawn the rare fault that explains all.
    """

    proposal: ClassVar[Callable[[Network, Findings, Sequence[str]], list[Step]]]

    def beliefs(self, findings: Findings, targets: Targets = None) -> Beliefs:
        scope = self.scope(findings, targets)
        simulation = self._simulation(scope)
        self.sibling("adaptive").require_possible(findings)
        tally = simulation.tally(*self._steps(findings, scope), self.samples or SAMPLES)
        self._require_enough(tally)
        beliefs = tally.beliefs(self.name, findings)
        if is_thorough(self.network, findings, tally, self._log_heaviest(findings)):
            return beliefs
        return confirmed(self, beliefs, findings)

    def _steps(self, findings: Findings, scope: Scope) -> tuple[list[Step], list[Step]]:
        return type(self).proposal(self.network, findings, scope.core), self._rest(scope)

    def _log_heaviest(self, findings: Findings) -> float:
        """A bound on the weights, readings aside."""
        return 0


class Rejection(Blind):
    name = "rejection"
    proposal = rejection

    def scope(self, findings: Findings, targets: Targets) -> Scope:
        for name in findings:
            if not self.network.sizes[name]:
                raise not_applicable(self.name, f"no sample would hit the exact reading of {name}")
        return super().scope(findings, targets)


class Uniform(Blind):
    name = "uniform"
    proposal = uniform
    work_a_value = 8

    def _log_heaviest(self, findings: Findings) -> float:
        return np.inf


class LikelihoodWeighting(Blind):
    name = "likelihood-weighting"
    proposal = likelihood_weighting


class BackwardForward(Blind):
    name = "backward-forward"
    proposal = backward_forward

    def _log_heaviest(self, findings: Findings) -> float:
        """A finding whose parents are drawn by its likelihood weighs the sum of that at most."""
        network, known = self.network, known_states(findings)
        tables = (name for name in known if is_table(network, name))
        return float(log([network.table(name)[..., known[name]].sum() for name in tables]).sum())


class Systematic(Blind):
    name = "systematic"

    def _steps(self, findings: Findings, scope: Scope) -> tuple[list[Step], list[Step]]:
        return systematic(self.network, findings, scope.names), []

    def _work(self, scope: Scope) -> float:
        return super()._work(scope) + 40 * len(scope.names)
