"""The likeliest explanations by search, where the tables of max-product would be too large.

Each search bounds what it has not looked at, so it either proves its answer or knows its gap.
"""

from collections.abc import Iterator, Sequence
from heapq import nsmallest
from math import inf
from typing import NamedTuple

import numpy as np

from abduce.inference.exact.arithmetic import logarithm
from abduce.inference.exact.engine import ExactEngine
from abduce.inference.exact.queries import PLANNING_WORK
from abduce.inference.methods import weights_of
from abduce.model.arrays import Bools, Floats, Ints, ratio
from abduce.model.findings import Findings
from abduce.model.network import Network
from abduce.support.budget import Budget, Cost

_WIDEST_BEAM = 4096
_TIE = 1e-9
_NEVER = 1e3
"""In place of an infinite cost, so that costs can be subtracted."""
_PRICES = 1.4 ** np.arange(9)
"""The most that a bound pays for explaining one finding. The best of these bounds counts."""


class Found(NamedTuple):
    best: list[tuple[dict[str, int], float]]
    """Best first, each with log P(combination, findings)."""
    unseen: float = -inf
    """No combination that the search passed over has a larger logarithm."""

    @property
    def is_proved(self) -> bool:
        return self.unseen == -inf


def by_beam(engine: ExactEngine, findings: Findings, names: Sequence[str], k: int) -> Found | None:
    """Gives states to one variable after another; None if there is no time for that.

    No combination is likelier than its beginning, and at most 1/p beginnings have a chance of p.
    So this proves any explanation that is not itself very unlikely.
    """
    network, budget, wanted = engine.network, engine.budget, set(names)
    order = [name for name in network.order if name in wanted]
    step = budget.work / len(order) - 3 * PLANNING_WORK * len(network.variables)
    if step < 0 or (width := min(int(step / engine.cost(findings, order).work), _WIDEST_BEAM)) < k:
        return None
    states, logs, unseen = np.zeros((1, 0), int), np.array([engine.log_evidence(findings)]), -inf
    if logs[0] == -inf:
        return Found([])
    with budget.task("Searching", len(order)) as advance:
        for at, name in enumerate(order):
            if at:
                columns = dict(zip(order, states.T, strict=False))
                chances = engine.batch(columns, [name], findings).beliefs[name]
            else:
                chances = engine.beliefs(findings, [name]).array(name)[None]
            grown = (logs[:, None] + logarithm(chances)).ravel()
            ranked = np.argsort(-grown, kind="stable")[: np.isfinite(grown).sum()]
            kept, unseen = ranked[:width], grown[ranked[width:]].max(initial=unseen)
            lines, last = np.divmod(kept, network.sizes[name])
            states, logs = np.column_stack([states[lines], last]), grown[kept]
            advance(1)
    pairs = zip(states[:k].tolist(), logs.tolist(), strict=False)
    best = [(dict(zip(order, line, strict=True)), log) for line, log in pairs]
    return Found(best, -inf if len(best) == k and unseen <= best[-1][1] + _TIE else unseen)


def has_two_layers(network: Network) -> bool:
    """Whether all that has causes is a noisy gate, and is itself the cause of nothing."""
    return not network.reals and all(
        network.distributions[name].lowest_state is not None and not network.children[name]
        for name, parents in network.parents.items()
        if parents
    )


class _Story(NamedTuple):
    cost: float
    moves: tuple[int, ...]
    changes: tuple[tuple[int, int], ...]
    """The effects that are not at their likeliest level, each with the one that it is at."""


class TwoLayers:
    """Branch and bound over the causes, with every effect at its best. Costs are -log P.

    A move takes a cause out of the state that suits it best by itself. A link is what one move
    adds to one effect's hazards, which are -log P(below a level | not above it).
    """

    def __init__(self, network: Network, findings: Findings, budget: Budget) -> None:
        self._budget = budget
        causes = [name for name, parents in network.parents.items() if not parents]
        own = {n: _cost(network.table(n) * weights_of(network, findings, n)) for n in causes}
        height = max(network.sizes.values())
        self._effects: list[tuple[str, Sequence[int]]] = []
        absent, leaks, weights, hazards = [], [], [], []
        for name in (name for name, parents in network.parents.items() if parents):
            levels = (gate := network.gate(name)).levels
            allowed = np.zeros(height)
            allowed[: len(levels)] = weights_of(network, findings, name)[list(levels)]
            draws = {each: gate.draws_of(each, network.sizes[each]) for each in gate.parents}
            if not allowed[1:].any():  # An absent effect weighs on each cause separately.
                absent.append(float(_cost(allowed[0] * gate.draws[-1, 0])))
                own |= {each: own[each] + _cost(lines[:, 0]) for each, lines in draws.items()}
                continue
            rows = _hazards(np.vstack([gate.draws[-1:], *draws.values()]), height)
            self._effects.append((name, levels))
            leaks.append(rows[0])
            hazards.append(rows[1:])
            weights.append(_cost(allowed))
        self._leaks = np.reshape(leaks, (-1, height - 1))
        self._weights = np.reshape(weights, (-1, height))
        self._constant = sum(absent) + self._weights.min(axis=1).sum()
        self._weights -= self._weights.min(axis=1, keepdims=True)

        # The states of all causes are numbered end to end, and a move is known by its state.
        counts = [len(each) for each in own.values()]
        self._causes, self._owner = causes, np.arange(len(causes)).repeat(counts)
        self._starts = np.cumsum([0, *counts[:-1]])
        self._usual = self._starts + [each.argmin() for each in own.values()]
        costs = np.concatenate(list(own.values()))
        self._constant += costs[self._usual].sum()
        self._price = np.where(costs < _NEVER, costs - costs[self._usual][self._owner], inf)
        self._price[self._usual] = inf
        self._is_impossible = max(costs[self._usual].max(), *absent, 0) >= _NEVER
        start = dict(zip(causes, self._starts.tolist(), strict=True))
        self._state = np.array(
            [
                start[parent] + state
                for name, _ in self._effects
                for parent in network.parents[name]
                for state in range(network.sizes[parent])
            ],
            int,
        )
        self._effect = np.arange(len(hazards)).repeat([len(each) for each in hazards])
        self._hazard = np.vstack([self._leaks[:0], *hazards])
        usual = np.arange(len(self._state)) - self._state + self._usual[self._owner[self._state]]
        self._added = self._hazard - self._hazard[usual]
        self._links = np.flatnonzero(self._added.any(axis=1) & (self._price[self._state] < inf))
        self._overlaps = self._find_overlaps()

    def search(self, k: int) -> Found:
        if self._is_impossible:
            return Found([])
        stories: list[_Story] = []
        waiting: list[tuple[float, tuple[int, ...], Ints, bool]] = [
            (0.0, (), np.flatnonzero(self._price < inf), True)
        ]
        work, most = 0.0, self._budget.work / 3
        with self._budget.task("Searching", most) as advance:
            while waiting and (work < most or not stories) and work < 3 * most:
                least, moves, free, is_new = waiting.pop()
                hazards = self._hazards_after(moves)
                costs = self._costs(hazards, self._weights)
                spent = self._price[list(moves)].sum()
                if is_new:
                    stories = nsmallest(k, [*stories, *_stories(spent, moves, costs, k)])
                to_beat = stories[-1].cost - _TIE if len(stories) == k else inf
                advance(effort := 3e5 + 10 * len(self._state) + 12 * len(free) * (len(free) + 300))
                work += effort
                free = free[spent + self._price[free] < to_beat]
                if least >= to_beat or not len(free):
                    continue
                bounds, gains = self._bounds(moves, free, hazards, costs, to_beat - spent)
                if (hopeful := spent + bounds < to_beat).any():
                    least, move = spent + bounds.min(), free[hopeful][gains[hopeful].argmax()]
                    free = free[hopeful & (free != move)]
                    others = free[self._owner[free] != self._owner[move]]
                    waiting += (least, moves, free, False), (least, (*moves, move), others, True)
        least = min((each[0] for each in waiting), default=inf)
        is_proved = len(stories) == k and least >= stories[-1].cost - _TIE
        best = [(self._states(each), -float(each.cost + self._constant)) for each in stories]
        return Found(best, -inf if is_proved else -float(least + self._constant))

    def _bounds(
        self, moves: tuple[int, ...], free: Ints, hazards: Floats, costs: Floats, slack: float
    ) -> tuple[Floats, Floats]:
        """For each free move: the least cost of any story with it, and what it gains alone.

        An effect that costs c now, and s after one move, costs at least 0 after several. So each
        move is charged s - c, less a refund of s - c/2 if another may reach the same effect.
        That stays a bound for any smaller c, which keeps two moves from both earning all of it.
        """
        now, size = costs.min(axis=1), len(self._price)
        move, effect, after = self._try(free, hazards)
        gains = np.bincount(move, now[effect] - after, size)[free] - self._price[free]
        # An effect that is costly, or that has changed, is refunded without asking for a partner.
        is_open = now > _PRICES[0]
        is_open[self._effect[np.isin(self._owner[self._state], self._owner[list(moves)])]] = True
        calm = ~is_open[effect]
        charges = self._price + np.bincount(move[calm], (after - now[effect])[calm], size)
        refunds = np.bincount(move[calm], np.maximum(after - now[effect] / 2, 0)[calm], size)
        most = max(1, int(np.sum(np.sort(self._price[free]).cumsum() < slack)))
        partners = np.sort(self._overlaps[np.ix_(free, free)])[:, :-most:-1].cumsum(axis=1)
        # A column for each number of moves to come.
        shared = np.minimum(np.pad(partners, ((0, 0), (1, 0))), refunds[free, None])
        bounds = np.full(shared.shape, -inf)
        move, effect, after = move[~calm], effect[~calm], after[~calm]
        for price in [0, *_PRICES[now.max(initial=0) > _PRICES], inf]:
            capped = np.where(is_open, np.minimum(now, price), now)
            extra = np.bincount(move, np.minimum(after - capped[effect], -capped[effect] / 2), size)
            each = (charges + extra)[free, None] - shared
            ranked = np.sort(each, axis=0)[:most]
            dearest = ranked.diagonal()
            total = capped.sum() + ranked.cumsum(axis=0).diagonal()
            bounds = np.maximum(bounds, total + np.maximum(each - dearest, 0))
        return bounds.min(axis=1), np.asarray(gains, float)

    def _find_overlaps(self) -> Floats:
        """The refunds that one move may owe to another, on effects that no move has changed."""
        size = len(self._price)
        self._budget.require_memory(Cost(size**2, 24 * size**2))
        hazards = self._hazards_after(())
        now = self._costs(hazards, self._weights).min(axis=1)
        move, effect, after = self._try(np.arange(size), hazards)
        refunds = np.maximum(after - now[effect] / 2, 0) * (now[effect] <= _PRICES[0])
        overlaps, ends = np.zeros((size, size)), np.flatnonzero(np.diff(effect)) + 1
        for moves, own in zip(np.split(move, ends), np.split(refunds, ends), strict=True):
            overlaps[moves[:, None], moves] += own[:, None]
        return np.where(self._owner[:, None] != self._owner, overlaps, 0)

    def _try(self, moves: Ints, hazards: Floats) -> tuple[Ints, Ints, Floats]:
        """Each link of these moves: its move, its effect, and that effect's cost after it."""
        links = self._links[self._among(moves)[self._state[self._links]]]
        effect = self._effect[links]
        raised = np.maximum(hazards[effect] + self._added[links], 0)
        return self._state[links], effect, self._costs(raised, self._weights[effect]).min(axis=1)

    def _among(self, states: Ints) -> Bools:
        return np.bincount(states, minlength=len(self._price)) > 0

    def _after(self, moves: tuple[int, ...]) -> Ints:
        states: Ints = self._usual.copy()
        states[self._owner[list(moves)]] = moves
        return states

    def _hazards_after(self, moves: tuple[int, ...]) -> Floats:
        acting = self._among(self._after(moves))[self._state]
        effect, count = self._effect[acting], len(self._leaks)
        sums = [np.bincount(effect, each, count) for each in self._hazard[acting].T]
        return self._leaks + np.transpose(sums)

    @staticmethod
    def _costs(hazards: Floats, weights: Floats) -> Floats:
        """Of each level of each effect."""
        costs, above = np.array(weights, order="F"), np.zeros(len(hazards))
        for level, hazard in reversed(list(enumerate(hazards.T, 1))):
            costs[:, level] += above + _cost(-np.expm1(-hazard))
            above += hazard
        costs[:, 0] += above
        return np.minimum(costs, _NEVER)

    def _states(self, story: _Story) -> dict[str, int]:
        levels = self._costs(self._hazards_after(story.moves), self._weights).argmin(axis=1)
        for effect, level in story.changes:
            levels[effect] = level
        states = (self._after(story.moves) - self._starts).tolist()
        effects = {name: own[at] for (name, own), at in zip(self._effects, levels, strict=True)}
        return dict(zip(self._causes, states, strict=True)) | effects


def _stories(spent: float, moves: tuple[int, ...], costs: Floats, k: int) -> Iterator[_Story]:
    """The k best with these moves. They differ only in the k - 1 effects most in doubt."""
    least, best = costs.min(axis=1), costs.argmin(axis=1)
    if least.max(initial=0) >= _NEVER:
        return
    losses = np.where(costs < _NEVER, costs - least[:, None], inf)
    losses[np.arange(len(best)), best] = inf
    stories = [_Story(spent + least.sum(), moves, ())]
    for effect in np.argsort(losses.min(axis=1), kind="stable")[: k - 1].tolist():
        worst = stories[-1].cost if len(stories) == k else inf
        changed = [
            _Story(cost + loss, moves, (*changes, (effect, level)))
            for level, loss in enumerate(losses[effect].tolist())
            for cost, _, changes in stories
            if cost + loss < worst
        ]
        if not changed:
            break
        stories = nsmallest(k, stories + changed)
    yield from stories


def _cost(chances: Floats) -> Floats:
    return np.minimum(-logarithm(chances), _NEVER)


def _hazards(draws: Floats, height: int) -> Floats:
    hazards = np.zeros((len(draws), height - 1))
    odds = ratio(draws[:, 1:], draws.cumsum(axis=1)[:, :-1], inf)
    hazards[:, : odds.shape[1]] = np.minimum(np.log1p(odds), _NEVER)
    return hazards
