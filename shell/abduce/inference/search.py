"""Methods that list worlds: all of them, or the likeliest and a limit on what the rest can add."""

from math import log10, prod
from typing import NamedTuple

import numpy as np

from abduce.inference.beliefs import (
    LOWEST,
    Accuracy,
    Beliefs,
    Layout,
    Marginals,
    log,
    shares,
    short_of_certain,
)
from abduce.inference.methods import (
    Method,
    Price,
    Scope,
    Targets,
    Unreliable,
    is_table,
    weights_of,
)
from abduce.model.arrays import Bools, Floats, Ints
from abduce.model.findings import Findings
from abduce.model.worlds import Worlds
from abduce.support.errors import ImpossibleEvidence, TooLarge

_WIDTH = 100_000
_AT_ONCE = 2**14
_USELESS = 0.999
"""When this share of the probability may lie in worlds never seen, the bounds say nothing."""
_ROUNDING = 1e-12
_REMEDY = "`samples` widens the search; `engine adaptive` estimates instead"


class Enumeration(Method):
    """The definition itself: add up the probability of every world that the findings allow."""

    name = "enumeration"
    takes_reals = False

    def price(self, findings: Findings, targets: Targets = None) -> Price:
        names = self.scope(findings, targets).names
        count = prod(
            int(np.count_nonzero(weights_of(self.network, findings, name))) for name in names
        )
        work = count * len(names) * 15
        if work > self.budget.work:
            raise TooLarge(
                f"about 10^{log10(count):.0f} combinations are too many to list",
                "`engine auto` gives the answer without listing them",
            )
        return Price(work, min(count, _AT_ONCE) * (len(names) + 40), f"{count:,} combinations")

    def beliefs(self, findings: Findings, targets: Targets = None) -> Beliefs:
        self.price(findings, targets)
        network = self.network
        scope = self.scope(findings, targets)
        weights = {name: weights_of(self.network, findings, name) for name in scope.names}
        allowed = {name: np.flatnonzero(line) for name, line in weights.items()}
        count = prod(map(len, allowed.values()))
        layout = Layout(network, scope.targets)
        sums, total = np.full(layout.size, -np.inf), -np.inf
        with self.budget.task("Enumerating", count) as advance:
            for start in range(0, count, _AT_ONCE):
                number = np.arange(start, min(start + _AT_ONCE, count))
                worlds, logs = Worlds(network.sizes, len(number)), np.zeros(len(number))
                for name, states in allowed.items():
                    number, digit = np.divmod(number, len(states))
                    worlds.assign(name, states[digit])
                    lines = network.discrete(name).chances(worlds) * weights[name][:, None]
                    logs += log(worlds.entries(lines, name))
                advance(worlds.count)
                if (peak := logs.max()) == -np.inf:
                    continue
                scaled = np.exp(logs - peak)
                total = np.logaddexp(total, peak + np.log(scaled.sum()))
                for name, (keys, place) in layout.items():
                    part = np.bincount(worlds.values[name], scaled, len(keys))
                    sums[place] = np.logaddexp(sums[place], peak + log(part))
        if total == -np.inf:
            raise ImpossibleEvidence
        for _, place in layout.values():
            sums[place] = short_of_certain(np.exp(sums[place] - np.logaddexp.reduce(sums[place])))
        return Beliefs(layout, sums, self.name, float(total) if findings else 0.0)


class Level(NamedTuple):
    """One variable's turn. Masses are logarithms."""

    name: str
    origins: Ints
    """For each world kept, the one at the level before that it extends."""
    states: Ints
    dropped_by_origin: Floats
    dropped_by_state: Floats


class MaxSearch(Method):
    """Assigns the variables one after another, keeping only the likeliest partial worlds.

    Each one that is dropped takes with it at most its probability so far, times the best that the
    findings still to come can do. That is what makes the bounds certain.
    """

    name = "max-search"
    answer = "bounds"
    takes_reals = False

    def price(self, findings: Findings, targets: Targets = None) -> Price:
        scope = self.scope(findings, targets)
        work, memory = self._price_a_world(scope)
        width = self._width(scope)
        return Price(width * work, width * memory, f"the likeliest {width:,} worlds")

    def beliefs(self, findings: Findings, targets: Targets = None) -> Beliefs:
        scope = self.scope(findings, targets)
        levels, logs = self._search(findings, scope)
        dropped = [np.logaddexp.reduce(level.dropped_by_state) for level in levels]
        if not len(logs):
            if max(dropped) == -np.inf:
                raise ImpossibleEvidence
            raise Unreliable(self.name, "it found no world that fits the findings", _REMEDY)
        scale = max([logs.max(), *dropped])
        unseen = np.exp(np.array(dropped) - scale)
        # Below the last finding, what is dropped is known exactly and not just limited.
        settled = np.exp(logs - scale)
        total = settled.sum() + unseen[len(scope.core) :].sum()
        if total < (1 - _USELESS) * (total + unseen[: len(scope.core)].sum()):
            reason = "the worlds that it found may hold almost none of the probability"
            raise Unreliable(self.name, reason, _REMEDY)

        layout = Layout(self.network, scope.targets)
        flat, low, high = np.zeros((3, layout.size))
        earlier = np.cumsum([0, *unseen])
        masses = np.stack([settled, np.zeros(len(settled))])  # What is sure, and what is at most.
        for at, level in reversed(list(enumerate(levels))):
            kind = int(at < len(scope.core))
            if level.name in layout:
                keys, place = layout[level.name]
                by_state = np.array(
                    [np.bincount(level.states, m, len(keys)) for m in masses], float
                )
                by_state[kind] += np.exp(level.dropped_by_state - scale)
                allowed = weights_of(self.network, findings, level.name) > 0
                flat[place], low[place], high[place] = _bounds(by_state, earlier[at], allowed)
            count = len(level.dropped_by_origin)
            masses = np.stack([np.bincount(level.origins, each, count) for each in masses])
            masses[kind] += np.exp(level.dropped_by_origin - scale)
        accuracy = Accuracy(
            low=Marginals(layout, low), high=Marginals(layout, high), samples=len(logs)
        )
        complete = not unseen[: len(scope.core)].any()
        log_evidence = float(scale + np.log(total)) if complete else None
        return Beliefs(layout, flat, self.name, log_evidence, accuracy)

    def _search(self, findings: Findings, scope: Scope) -> tuple[list[Level], Floats]:
        """The tree of kept worlds, and the log probabilities of its leaves."""
        network, names, width = self.network, scope.names, self._width(scope)
        best = [self._best(findings, name) for name in names]
        still_to_come = np.cumsum([0, *reversed(best)])[-2::-1]
        last_use = self._last_uses(scope)
        worlds, logs, levels = Worlds(network.sizes, 1), np.zeros(1), []
        with self.budget.task("Searching", len(names)) as advance:
            for at, name in enumerate(names):
                chances = network.discrete(name).chances(worlds)
                branches = logs + log(chances) + log(weights_of(network, findings, name))[:, None]
                kept = _likeliest(branches.ravel(), width)
                states, origins = np.divmod(kept, worlds.count)
                logs = branches.take(kept)
                branches.put(kept, -np.inf)
                by_origin, by_state = (each + still_to_come[at] for each in _margins(branches))
                for parent in network.parents[name]:
                    if last_use[parent] == at:
                        del worlds.values[parent]
                worlds.keep(origins)
                worlds.assign(name, states)
                states = worlds.values[name] if name in last_use else worlds.values.pop(name)
                levels.append(Level(name, origins.astype(np.int32), states, by_origin, by_state))
                advance(1)
                if not worlds.count:
                    break
        return levels, logs

    def _best(self, findings: Findings, name: str) -> float:
        """The logarithm of a limit on P(finding | parents), whatever the parents are."""
        if name not in findings:
            return 0.0
        weights = weights_of(self.network, findings, name)
        best = (
            self.network.table(name) @ weights if is_table(self.network, name) else weights
        ).max()
        if not best:
            raise ImpossibleEvidence
        return float(np.log(best))

    def _last_uses(self, scope: Scope) -> dict[str, int]:
        parents = self.network.parents
        return {parent: at for at, name in enumerate(scope.names) for parent in parents[name]}

    def _price_a_world(self, scope: Scope) -> tuple[float, float]:
        last_use, sizes = self._last_uses(scope), self.network.sizes
        carried = sum(last_use.get(name, at) - at for at, name in enumerate(scope.names))
        states = [sizes[name] for name in scope.names]
        memory = 14 * len(states) + 40 * max(states, default=1)
        return 1 + carried + 40 * sum(states), memory

    def _width(self, scope: Scope) -> int:
        work, memory = self._price_a_world(scope)
        wanted = self.samples or min(_WIDTH, self.budget.work / 6 / work)
        return max(1, int(min(wanted, self.budget.memory / memory)))


def _likeliest(logs: Floats, most: int) -> Ints:
    """The positions of the largest that are possible. Of equals, the first are taken."""
    possible = np.flatnonzero(logs > -np.inf)
    if len(possible) <= most:
        return possible
    rounded = logs[possible].round(9)
    threshold = np.partition(rounded, -most)[-most]
    chosen = rounded > threshold
    chosen[np.flatnonzero(rounded == threshold)[: most - chosen.sum()]] = True
    return possible.compress(chosen)


def _margins(logs: Floats) -> tuple[Floats, Floats]:
    """The sums of the columns and of the lines, in logarithms."""
    peak = max(logs.max(), LOWEST)
    masses = np.exp(logs - peak)
    return log(masses.sum(axis=0)) + peak, log(masses.sum(axis=1)) + peak


def _bounds(by_state: Floats, anywhere: float, allowed: Bools) -> tuple[Floats, Floats, Floats]:
    """An estimate and its limits, from each state's sure mass and the most that it could gain.

    `anywhere` is the mass dropped before the variable had a state, which could go to any. The
    estimate lies the same part of the way between the limits of every state.
    """
    sure, perhaps = by_state
    others_sure, others_perhaps = (by_state[:, None] * (1 - np.eye(len(sure)))).sum(axis=2)
    if allowed.sum() == 1:
        anywhere = 0
    low = sure / (sure + others_sure + others_perhaps + anywhere)
    most = sure + perhaps + anywhere * allowed
    high = most / (most + others_sure)
    low = np.where(others_sure + others_perhaps + anywhere > 0, low * (1 - _ROUNDING), 1)
    high = np.minimum(high * (1 + _ROUNDING), 1)
    return short_of_certain(low + shares(high - low) * max(1 - low.sum(), 0)), low, high
