"""Hill climbing, tabu search, K2 (Li, section 4.3) and TAN. Variables are positions."""

from collections import deque
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from abduce.learning.scores import Family, Scorer, Tally
from abduce.learning.settings import Settings
from abduce.model.arrays import Bools, Floats, Ints
from abduce.support.progress import Advance

TIE = 1e-6
"""Gains this close are equal, and the first column wins; otherwise rounding noise would decide."""
EPSILON = 0.5
"""The share of random moves while an ε-greedy restart explores."""
_PROMISING = 3
"""The new links into a variable that tabu search forces."""


class Rules(NamedTuple):
    """What the expert allows. The matrices are [parent, child]."""

    required: Bools
    forbidden: Bools
    max_parents: int
    least_gain: float


class Move(NamedTuple):
    """Adds the link, or else removes it, or with `reverses` turns it around."""

    gain: float
    parent: int
    child: int
    reverses: bool = False


class Search:
    """An acyclic graph that knows what each legal move would gain."""

    def __init__(self, scorer: Scorer, rules: Rules, advance: Advance) -> None:
        size = len(rules.required)
        self._scorer = scorer
        self.rules = rules
        self._advance = advance
        self._barriers = list(np.where(rules.required | rules.forbidden, -np.inf, 0).T)
        self.parents: list[Family] = [()] * size
        self.links = np.zeros((size, size), bool)
        self.reaches = self.links.copy()
        self.reaches.flat[:: size + 1] = True
        self._has_detour = np.zeros((size, size), bool)
        """Whether one variable reaches another by way of a third."""
        self._gains = np.empty((size, size), order="F")
        """By columns, as it is written, and as `reaches.T` masks it."""
        self._scores = [0.0] * size
        for parent, child in zip(*rules.required.nonzero(), strict=True):
            self._toggle(int(parent), int(child))
        self.rescore()

    def rescore(self) -> None:
        """Forgets the route taken. With gaps, a long one picks up sampling noise."""
        self._visited: list[dict[Family, float]] = [{} for _ in self.parents]
        for child, parents in enumerate(self.parents):
            self._visit(child, self._scorer.family(child, parents))

    @property
    def score(self) -> float:
        return sum(self._scores)

    @property
    def fresh_score(self) -> float:
        """The `score` after `rescore`."""
        return sum(self._scorer.family(*family) for family in enumerate(self.parents))

    def best_move(self, barred: Collection[Move] = (), unless_over: float = np.inf) -> Move | None:
        """The best move that leaves the `barred` pairs alone, or that gains `unless_over`."""
        toggles, links = np.where(self.reaches.T, -np.inf, self._gains), self.links
        may_turn = (links > self._has_detour).ravel().nonzero()[0]
        reversals = self._gains.take(may_turn) + self._gains.T.flat[may_turn]
        if barred:
            # The cheapest way down is always some useless new link, which leads nowhere.
            toggles[(toggles <= TIE) & ~links] = -np.inf
            pairs = np.zeros_like(links)
            ends = [move.parent for move in barred], [move.child for move in barred]
            pairs[ends] = pairs[ends[::-1]] = True
            toggles[pairs & (toggles <= unless_over)] = -np.inf
            reversals[pairs.take(may_turn) & (reversals <= unless_over)] = -np.inf
        best = toggles.item(last := toggles.argmax())
        if len(reversals) and (most := reversals.item(reversals.argmax())) > best + TIE:
            at = (reversals >= most - TIE).argmax()
            return Move(reversals[at], *divmod(may_turn.item(at), len(links)), True)
        first = (toggles.ravel()[: last + 1] >= best - TIE).argmax()
        parent, child = divmod(int(first), len(toggles))
        return Move(toggles.item(parent, child), parent, child) if best > -np.inf else None

    def additions(self, child: int | slice = slice(None)) -> Floats:
        """What each new link would gain, as [parent, child]."""
        closed = self.links[:, child] | self.reaches[child].T
        return np.where(closed, -np.inf, self._gains[:, child])

    def changes(self) -> list[Move]:
        """The reversals of links that are allowed, and then the removals."""
        gains, moves = self._gains, []
        for a, b in np.argwhere(self.links > self._has_detour).tolist():
            moves.append(Move(gains[a, b] + gains[b, a], a, b, True))
        moves += [Move(gains[a, b], a, b) for a, b in np.argwhere(self.links).tolist()]
        return [move for move in moves if move.gain > -np.inf]

    def make(self, move: Move) -> None:
        ends = move.parent, move.child
        for parent, child in [ends, ends[::-1]] if move.reverses else [ends]:
            score = self._scores[child] + self._gains.item(parent, child)
            self._toggle(parent, child)
            self._visit(child, score)
        self._advance(1)

    def return_to(self, earlier: Sequence[Family]) -> None:
        changed = [child for child, parents in enumerate(earlier) if parents != self.parents[child]]
        for child in changed:
            for parent in sorted({*self.parents[child]} - {*earlier[child]}):
                self._toggle(parent, child)
        for child in changed:
            for parent in sorted({*earlier[child]} - {*self.parents[child]}):
                self._toggle(parent, child)
            self._visit(child, self._visited[child][earlier[child]])

    def _toggle(self, parent: int, child: int) -> None:
        reaches, is_new = self.reaches, parent not in self.parents[child]
        self.links[parent, child] = is_new
        self.parents[child] = tuple(sorted({*self.parents[child]} ^ {parent}))
        if is_new:
            routes = reaches[:, parent, None] & reaches[child]
            reaches |= routes
            routes[parent, child] = False
            self._has_detour |= routes
            return
        # A variable reaches more than any of its descendants, so this order goes upwards.
        above = reaches[:, parent].nonzero()[0]
        for each in above[reaches[above].sum(axis=1).argsort()].tolist():
            routes = reaches[self.links[each]].sum(axis=0)
            reaches[each], self._has_detour[each] = routes, routes > self.links[each]
            reaches[each, each] = True

    def _visit(self, child: int, score: float) -> None:
        parents, visited = self.parents[child], self._visited[child]
        self._scores[child] = score = visited.setdefault(parents, score)
        barriers, gains, own = self._barriers[child], self._gains[:, child], set(parents)
        np.add(self._scorer.gains(child, parents), barriers, gains)
        # With gaps, two routes to one family differ a little. Holding it to its first score
        # keeps the search from climbing in circles.
        for others, known in visited.items():
            if len(difference := own.symmetric_difference(others)) == 1:
                other = difference.pop()
                gains[other] = known - score + barriers[other]
        if len(parents) >= self.rules.max_parents:
            gains[~self.links[:, child]] = -np.inf


class Problem(NamedTuple):
    """All that a search takes."""

    codes: Ints
    """A line for each variable."""
    sizes: list[int]
    weights: Floats | None
    rules: Rules
    settings: Settings

    def solve(self, advance: Advance) -> Search:
        settings = self.settings
        tally = Tally(self.codes, self.sizes, self.weights, settings.budget)
        search = Search(Scorer(tally, settings.score_name), self.rules, advance)
        _SEARCHES[settings.search_name](search)
        if restarts := 0 if settings.has_hub else settings.restarts:
            rng = np.random.default_rng(settings.seed)
            for _ in range(restarts):
                restart(search, rng)
        if restarts or settings.search == "tabu":
            search.rescore()
            climb(search)
        return search


def climb(search: Search) -> None:
    """Makes the best move until none gains enough."""
    while (move := search.best_move()) and move.gain > search.rules.least_gain + TIE:
        search.make(move)


def tabu(search: Search) -> None:
    """Climbs, then goes on downhill too, never undoing a recent move, and keeps the best."""
    climb(search)
    size = len(search.parents)
    for tenure in (max(4, size // 2), max(2, size // 4), max(8, size)):
        best, record, waited = list(search.parents), search.score, 0
        recent: deque[Move] = deque(maxlen=tenure)
        while waited < 3 * tenure + 20:
            move = search.best_move(recent, record - search.score + TIE)
            if move is None:
                break
            search.make(move)
            recent.append(move)
            waited += 1
            if search.score > record + TIE:
                best, record, waited = list(search.parents), search.score, 0
        search.return_to(best)
        climb(search)
    for child in range(size):
        while _detour(search, child):
            climb(search)


def _detour(search: Search, child: int) -> bool:
    """Forces each move at a variable, and climbs while its undoing is tabu. True if one paid.

    This finds pairs of moves that only gain together, which the gentlest way down never takes.
    """
    best, record = list(search.parents), search.score
    gains = search.additions(child)
    new = np.argsort(-gains.round(6), kind="stable")[:_PROMISING].tolist()
    moves = [each for each in search.changes() if each.child == child]
    moves += [Move(gains[parent], parent, child) for parent in new if gains[parent] > -np.inf]
    for forced in moves:
        move: Move | None = forced
        while move and (move is forced or move.gain > TIE):
            search.make(move)
            move = search.best_move([forced], record - search.score + TIE)
        if search.score > record + TIE:
            return True
        search.return_to(best)
    return False


def restart(search: Search, rng: np.random.Generator) -> None:
    """Walks away ε-greedily and searches again; comes back unless that scores better."""
    best, record = list(search.parents), search.score
    recent: list[Move] = []
    for _ in range(20):
        if rng.random() < EPSILON:  # A random new link would only be dropped again.
            move = moves[rng.choice(len(moves))] if (moves := search.changes()) else None
        else:
            move = search.best_move(recent)
        if move:
            search.make(move)
            recent.append(move)
    climb(search)
    if search.score <= record + TIE:
        search.return_to(best)


def spanning_tree(search: Search) -> None:
    """Gives each variable a second parent, by Prim's algorithm. Where no link gains, none is made.

    Beside the target, a gain in log-likelihood is the conditional mutual information.
    """
    gains = search.additions()
    waiting = search.links.sum(axis=0) == 1
    while waiting.any():
        reach = np.where(~waiting[:, None] & waiting, gains, -np.inf)
        parent, child = divmod(int(np.argmax(reach >= reach.max() - TIE)), len(reach))
        if reach[parent, child] > TIE and search.additions(child)[parent] > TIE:
            search.make(Move(reach[parent, child], parent, child))
        else:  # A new root: the first of those that the rules leave the fewest parents.
            child = int(np.argmin(np.where(waiting, np.isfinite(gains).sum(axis=0), np.inf)))
        waiting[child] = False


def k2(search: Search) -> None:
    """Cooper and Herskovits: only ever adds a parent. The rules must forbid links up the order."""
    for child in range(len(search.parents)):
        while (gains := search.additions(child)).max() > TIE:
            parent = int(np.argmax(gains >= gains.max() - TIE))
            search.make(Move(gains[parent], parent, child))


_SEARCHES: dict[str, Callable[[Search], None]] = {
    "hill-climbing": climb,
    "tabu": tabu,
    "k2": k2,
    "naive": lambda _: None,  # The rules require the target's links.
    "tan": spanning_tree,
}
